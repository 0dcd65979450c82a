package virtualtime

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

// threeParts has a part of each letter.
func threeParts(letters string) (text string) {
	for _, letter := range letters {
		text += strings.Repeat(string(letter), 153)
	}
	return text
}

func described(w *world) (all []string) {
	for _, sms := range payloads[protocol.SMSReceived](w) {
		var letters string
		for i := 0; i < len(sms.Body); i += 153 {
			letters += sms.Body[i : i+1]
		}
		all = append(all, fmt.Sprint(letters, sms.MissingParts, sms.Complete))
	}
	return all
}

func TestPartsWaitOnDiskAndAMissingOneIsNotAwaitedForEver(t *testing.T) {
	play(t, setup{}, func(w *world) {
		whole, broken := w.modem.Compose(phone, threeParts("abc")), w.modem.Compose(phone, threeParts("xyz"))
		w.modem.Deliver(whole[2], broken[0], whole[0], broken[2], whole[0])
		w.pass(time.Second)
		equal(w, "slots in use", w.modem.Stored(), 0)
		w.restart()
		w.modem.Deliver(whole[1])
		w.pass(14 * time.Minute)
		equal(w, "before the timeout", words(described(w)), "abc[] true")
		w.pass(time.Minute)
		w.modem.Deliver(append(whole, broken...)...) // the network repeats itself, and the late part comes
		w.pass(16 * time.Minute)
		equal(w, "after it", words(described(w)), "abc[] true xz[2] false y[1 3] false")
	})
}

func TestMessagesThatShareAReferenceAreNotMixed(t *testing.T) {
	play(t, setup{}, func(w *world) {
		reused := func(letters string) (parts []string) {
			for range 256 {
				parts = w.modem.Compose(phone, threeParts(letters))
			}
			return parts
		}
		w.modem.Deliver(reused("abc")[:2]...)
		w.pass(time.Minute)
		w.modem.Deliver(reused("def")...)
		w.pass(time.Second)
		w.stop()
		w.modem.Deliver(reused("ghi")[0])
		time.Sleep(2 * time.Hour)
		later := reused("jkl")
		w.modem.Deliver(later[2], later[1], later[0])
		w.start()
		equal(w, "received", words(described(w)), "ab[3] false def[] true g[2 3] false jkl[] true")
	})
}

func TestAnUndecodablePDUIsQuarantinedAndStopsNothing(t *testing.T) {
	play(t, setup{}, func(w *world) {
		good := w.modem.Compose(phone, "good")[0]
		broken := good[:len(good)-4]
		w.modem.Deliver(broken, good)
		w.traffic()(time.Second)
		report := payloads[protocol.ErrorReport](w)[0]
		equal(w, "report", fmt.Sprint(report.Error.Class, " ", report.Error.Code, " ", report.PDU), "INTERNAL undecodable_pdu "+broken)
		equal(w, "received and problems", w.bodies()[0]+" "+w.problems(), "good dead_letters")
		dropped, err := w.gateway.DropDeadLetter(0)
		w.must(err)
		equal(w, "dropped and problems", fmt.Sprint(dropped, w.problems()), "1")
	})
}

func TestNoiseAndNoticesInsideAListingCostNothing(t *testing.T) {
	for name, noise := range map[string]string{
		"a notice":             "\r\n+CMTI: ,-1\r\n\r\nRING\r\n",
		"a line of noise":      "\x00\xffq7\r\n",
		"noise within the PDU": "07",
		"a message of its own": "\r\n+CMT: ,24\r\n07915155550501F0040B915155550531F100104211203295854904F0B4FB0C\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			play(t, setup{}, func(w *world) {
				w.modem.InterleaveInListing(noise)
				w.traffic()(time.Second)
				equal(w, "errors", len(payloads[protocol.ErrorReport](w)), 0)
				// It reaches the log by another way than the listing, so either may come first.
				direct := slices.ContainsFunc(payloads[protocol.SMSReceived](w), func(sms protocol.SMSReceived) bool { return sms.Body == "ping" && sms.Flash })
				equal(w, "a direct message came", direct, strings.Contains(noise, "+CMT:"))
			})
		})
	}
}

func TestWhatNoNoticeAnnouncesIsSweptUp(t *testing.T) {
	play(t, setup{}, func(w *world) {
		w.modem.Plant("SM", w.modem.Compose(phone, "on the SIM")[0])
		w.pass(time.Minute)
		equal(w, "received", words(w.bodies()), "on the SIM")

		answerWith(w, modemsim.Outcome{NoReport: true})
		w.send("stored report", phone)
		stamp := "72301021100000"
		w.modem.Plant("SR", fmt.Sprintf("0006%02X0B915155100021F3%s%s00", w.modem.Submissions()[0].Reference, stamp, stamp))
		w.pass(time.Second)
		w.wantStates("stored report", "QUEUED SENT DELIVERED")
		equal(w, "slots in use", w.modem.Stored(), 0)
	})
}

func TestWithoutATimestampTheSameWordsTomorrowAreANewMessage(t *testing.T) {
	play(t, setup{}, func(w *world) {
		const undated = "07915155550501F0040B915155550531F200000000000000000004F0B4FB0C"
		w.modem.Deliver(undated, undated)
		w.pass(time.Hour)
		w.modem.Deliver(undated)
		w.pass(time.Second)
		equal(w, "received", words(w.bodies()), "ping ping")
	})
}

func TestADeleteNeverLandsInAnotherMemory(t *testing.T) {
	play(t, setup{}, func(w *world) {
		var once sync.Once
		w.modem.Intercept(func(step modemsim.Step) modemsim.Verdict {
			if step.Command == "AT+CMGL=4" && step.Done {
				once.Do(func() { w.modem.ForgetSettings(); w.modem.Receive(phone, "two") })
			}
			return modemsim.Verdict{}
		})
		w.modem.Receive(phone, "one")
		w.pass(time.Second)
		equal(w, "received and left in the modem", fmt.Sprint(w.bodies(), w.modem.Stored()), "[one two] 0")
	})
}
