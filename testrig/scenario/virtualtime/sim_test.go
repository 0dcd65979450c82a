package virtualtime

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

func TestAWrongPINCostsOneAttempt(t *testing.T) {
	for name, lostAnswer := range map[string]bool{"answered": false, "the answer is lost": true} {
		t.Run(name, func(t *testing.T) {
			loseAnswers := func(w *world) {
				w.modem.Intercept(func(s modemsim.Step) modemsim.Verdict {
					return modemsim.Verdict{Drop: lostAnswer && s.Done && strings.HasPrefix(s.Command, "AT+CPIN=")}
				})
			}
			play(t, setup{modem: modemsim.Options{PIN: "4321"}, settings: []string{`modem.pin = "9876"`}, before: loseAnswers}, func(w *world) {
				for range 5 {
					w.restart()
					w.modem.Restart()
					w.pass(10 * time.Minute)
				}
				equal(w, "attempts", w.modem.Counts().PINAttempts, 1)
				equal(w, "problems", w.problems(), "sim_pin_rejected")

				w.configure(`modem.pin = "4321"`)
				w.restart()
				w.traffic()(time.Minute)
				w.modem.Restart()
				w.traffic()(2 * time.Minute)
				if log := w.logged(); strings.Contains(log, "4321") || strings.Contains(log, "9876") {
					t.Error("a PIN is in the log")
				}
			})
		})
	}
}

func TestTheLastPINAttemptIsNeverSpent(t *testing.T) {
	play(t, setup{modem: modemsim.Options{PIN: "4321"}}, func(w *world) {
		equal(w, "problems without a PIN", w.problems(), "sim_pin_required")
		for _, pin := range []string{"1111", "2222", "3333", "4321"} {
			w.configure(fmt.Sprintf("modem.pin = %q", pin))
			w.restart()
			w.pass(time.Minute)
		}
		equal(w, "attempts", w.modem.Counts().PINAttempts, 2)
		equal(w, "problems", w.problems(), "sim_pin_required")
	})
}

func TestACallIsHungUpAndReportedOnce(t *testing.T) {
	play(t, setup{modem: modemsim.Options{SendDelay: 20 * time.Second}}, func(w *world) {
		w.modem.Call(phone)
		w.pass(2 * time.Second)
		w.modem.Call(phone)
		w.pass(2 * time.Second)
		w.send("busy", phone) // so that this one rings several times
		w.modem.Call("")
		w.pass(time.Minute)
		equal(w, "calls", fmt.Sprint(payloads[protocol.CallReceived](w)), "[{"+phone+"} {"+phone+"} {}]")
		equal(w, "hung up", w.modem.HungUp(), 3)
	})
}

func TestUSSD(t *testing.T) {
	play(t, setup{}, func(w *world) {
		w.modem.OnUSSD(func(code string) modemsim.USSDAnswer {
			return map[string]modemsim.USSDAnswer{
				"*100#": {Text: "1 Balance\r\nOK\r\n2 \"Bundles\"", Open: true},
				"1":     {Text: "Баланс: 5 €", UCS2: true},
				"*9#":   {Status: 4},
				"*8#":   {Silent: true},
			}[code]
		})
		for _, code := range []string{"*100#", "1", "*9#", "*8#", `1";+CFUN=0`} {
			w.command(fmt.Sprintf(`{"id":%q,"type":"send_ussd","payload":{"code":%[1]q}}`, code))
		}
		w.traffic()(time.Second)
		w.wantAnswer("*100#", `"text":"1 Balance\nOK\n2 \"Bundles\""`, `"sessionOpen":true`)
		w.wantAnswer("1", `"text":"Баланс: 5 €"`, `"sessionOpen":false`)
		w.wantAnswer("*9#", "ussd_failed", "does not support")
		w.wantAnswer("*8#", "ussd_failed", "did not answer")
		w.wantAnswer(`1";+CFUN=0`, "bad_command")
		w.modem.PushUSSD("Top-up received")
		w.pass(time.Second)
		equal(w, "unasked", fmt.Sprint(payloads[protocol.USSDReceived](w)), "[{Top-up received}]")
	})
}

func TestTheHeartbeatCarriesSignalAndProblemsAndIsNeverQueued(t *testing.T) {
	play(t, setup{}, func(w *world) {
		w.modem.SetSignal(20)
		w.modem.SetRegistration(5)
		w.undervoltage.Store(true)
		w.pass(2 * time.Minute)
		beats := w.broker.on(protocol.ChannelHeartbeat)
		var beat protocol.Heartbeat
		w.must(json.Unmarshal(beats[len(beats)-1].Payload, &beat))
		signal := beat.Signals[0]
		equal(w, "heartbeat", fmt.Sprintln(len(beats), *signal.DBm, signal.Technology, signal.Registered, signal.Roaming, signal.Operator != "", beat.Problems, beat.Transports, beat.IntervalSec, beat.UptimeSec),
			"3 -73 lte true true true [undervoltage] [{mqtt READY}] 60 120\n")

		w.broker.set(func(s *script) { s.down = true })
		w.pass(time.Hour)
		w.broker.set(func(s *script) { s.down = false })
		w.until(time.Minute+time.Second, "READY", func() bool { return w.status().Link == protocol.LinkReady })
		equal(w, "heartbeats after an hour offline", len(w.broker.on(protocol.ChannelHeartbeat)), 4)
	})
}

func TestRefusalsToSeveralRecipientsPauseSending(t *testing.T) {
	play(t, setup{}, func(w *world) {
		w.modem.OnSubmit(func(modemsim.Submission) modemsim.Outcome { return modemsim.Outcome{Error: 21} })
		for i := range 8 {
			w.send(fmt.Sprint(i), fmt.Sprint("+1555010020", i))
		}
		w.pass(3 * time.Hour)
		w.restart()
		equal(w, "problems", w.problems(), "sending_refused")
		equal(w, "kept", w.status().QueueDepth, 6)
		w.wantStates("1", "QUEUED FAILED_TERMINAL:cms_21")

		w.modem.OnSubmit(nil)
		w.until(16*time.Minute, "sending", func() bool { return w.status().QueueDepth == 0 })
		w.pass(time.Second)
		w.wantStates("2", "QUEUED FAILED_RETRYABLE:cms_21 SENT DELIVERED")
		equal(w, "submitted, attempts", [2]int{len(w.submitted()), w.last("2").Attempts}, [2]int{6, 1})
		equal(w, "problems", w.problems(), "")
	})
}

func TestThreeBadNumbersDoNotPauseForGood(t *testing.T) {
	play(t, setup{}, func(w *world) {
		w.modem.OnSubmit(func(s modemsim.Submission) modemsim.Outcome {
			if s.To != phone {
				return modemsim.Outcome{Error: 21}
			}
			return modemsim.Outcome{}
		})
		for i := range 3 {
			w.send(fmt.Sprint(i), fmt.Sprint("+1555010020", i))
		}
		w.traffic()(time.Minute + time.Second)
		w.wantStates("2", "QUEUED FAILED_RETRYABLE:cms_21 FAILED_TERMINAL:cms_21")
	})
}

func TestABarredSIMPausesAtOnceUntilItIsChanged(t *testing.T) {
	play(t, setup{}, func(w *world) {
		tries := 0
		w.modem.OnSubmit(func(modemsim.Submission) modemsim.Outcome { tries++; return modemsim.Outcome{Error: 8} })
		w.send("kept", phone)
		w.pass(time.Hour)
		equal(w, "tries in an hour", tries, 8)
		w.modem.OnSubmit(nil)
		w.modem.RemoveSIM()
		w.modem.InsertSIM("8900000000000000002")
		w.modem.Restart()
		w.pass(25 * time.Second)
		w.wantStates("kept", "QUEUED FAILED_RETRYABLE:cms_8 SENT DELIVERED")
	})
}

func TestOneBarredRecipientDoesNotKeepPausingTheRest(t *testing.T) {
	play(t, setup{}, func(w *world) {
		w.modem.OnSubmit(func(s modemsim.Submission) modemsim.Outcome {
			if s.To != phone {
				return modemsim.Outcome{Error: 10}
			}
			return modemsim.Outcome{}
		})
		w.send("barred", "+15550100999")
		for i := range 20 {
			w.send(fmt.Sprint(i), phone)
		}
		w.pass(time.Minute)
		w.wantStates("barred", "QUEUED FAILED_RETRYABLE:cms_10 FAILED_TERMINAL:cms_10")
		equal(w, "sent and problems", fmt.Sprint(len(w.submitted()), w.problems()), "20")
	})
}

func TestErrorsThatReportsDisproveDoNotPauseSending(t *testing.T) {
	play(t, setup{}, func(w *world) {
		hidden := modemsim.Outcome{Error: 500, TakenAnyway: true, ReportDelay: time.Second}
		answerWith(w, hidden, hidden, hidden)
		for i := range 3 {
			w.send(fmt.Sprint(i), fmt.Sprint("+1555010020", i))
		}
		w.traffic()(2 * time.Second)
	})
}
