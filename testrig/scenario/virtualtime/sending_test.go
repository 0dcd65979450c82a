package virtualtime

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

// answerWith gives each submission the next outcome, and then the usual one.
func answerWith(w *world, outcomes ...modemsim.Outcome) {
	w.modem.OnSubmit(func(modemsim.Submission) (next modemsim.Outcome) {
		if len(outcomes) > 0 {
			next, outcomes = outcomes[0], outcomes[1:]
		}
		return next
	})
}

func TestEachOutcomeOfASend(t *testing.T) {
	type outcomes = []modemsim.Outcome
	hidden := modemsim.Outcome{Error: 500, TakenAnyway: true, NoReport: true}
	const retried = "QUEUED FAILED_RETRYABLE:cms_500 "
	for name, c := range map[string]struct {
		outcomes outcomes
		extra    string
		states   string
		copies   int
		marked   bool
	}{
		"no report is asked for":      {nil, `"deliveryReport":false`, "QUEUED SENT", 1, false},
		"the report comes first":      {outcomes{{ReportFirst: true}}, "", "QUEUED SENT DELIVERED", 1, false},
		"the report comes twice":      {outcomes{{ReportTwice: true}}, "", "QUEUED SENT DELIVERED", 1, false},
		"the report says it failed":   {outcomes{{ReportStatus: 0x46}}, "", "QUEUED SENT UNDELIVERED:status_70", 1, false},
		"the centre keeps trying":     {outcomes{{ReportStatus: 0x22}}, "", "QUEUED SENT UNDELIVERED:delivery_unknown", 1, false},
		"the report comes too late":   {outcomes{{ReportDelay: 70 * time.Minute}}, "", "QUEUED SENT UNDELIVERED:delivery_unknown DELIVERED", 1, false},
		"a terminal refusal":          {outcomes{{Error: 1}}, "", "QUEUED FAILED_TERMINAL:cms_1", 0, false},
		"an internal refusal":         {outcomes{{Error: 304}}, "", "QUEUED FAILED_TERMINAL:cms_304", 0, false},
		"congestion":                  {outcomes{{Error: 42}}, "", "QUEUED FAILED_RETRYABLE:cms_42 SENT DELIVERED", 1, false},
		"no service for a moment":     {outcomes{{Error: 331}, {Error: 331}}, "", "QUEUED SENT DELIVERED", 1, false},
		"the answer is lost":          {outcomes{{LoseAnswer: true, NoReport: true}}, "", "QUEUED UNCONFIRMED:no_answer", 1, false},
		"and a report settles it":     {outcomes{{LoseAnswer: true}}, "", "QUEUED UNCONFIRMED:no_answer DELIVERED", 1, false},
		"the answer is late":          {outcomes{{Delay: 180500 * time.Millisecond, ReportDelay: time.Minute}}, "", "QUEUED UNCONFIRMED:no_answer SENT DELIVERED", 1, false},
		"a bare OK":                   {outcomes{{BareOK: true, NoReport: true}}, "", "QUEUED UNCONFIRMED:no_answer", 1, false},
		"resendIfUnconfirmed":         {outcomes{{LoseAnswer: true, NoReport: true}}, `"resendIfUnconfirmed":true`, "QUEUED FAILED_RETRYABLE:no_answer SENT DELIVERED", 2, true},
		"an error hides a success":    {outcomes{{Error: 500, TakenAnyway: true, ReportDelay: 29 * time.Second}}, "", retried + "DELIVERED", 1, false},
		"and no report comes":         {outcomes{hidden}, "", retried + "SENT DELIVERED", 2, true},
		"and it does so every time":   {outcomes{hidden, hidden, hidden, hidden}, "", retried + "FAILED_RETRYABLE:cms_500 UNCONFIRMED:attempts_exhausted", 3, true},
		"and the message then lapses": {outcomes{hidden}, `"ttlSec":10`, retried + "UNCONFIRMED:expired", 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, setup{modem: modemsim.Options{WordedErrors: true, StickyEcho: true}, settings: []string{`outbox.delivery_timeout = "1h"`}}, func(w *world) {
				answerWith(w, c.outcomes...)
				w.send("m", phone, strings.Fields(c.extra)...)
				w.pass(80 * time.Minute)
				w.wantStates("m", c.states)
				last := w.last("m")
				equal(w, "copies, final and possibleDuplicate", fmt.Sprint(len(w.submitted()), last.Final, last.PossibleDuplicate), fmt.Sprint(c.copies, true, c.marked))
				equal(w, "dead letters", w.status().DeadLetters > 0, name == "an internal refusal")
				w.modem.OnSubmit(nil)
				w.traffic()(time.Second)
			})
		})
	}
}

func TestRetriesKeepTheScheduleThroughARestartAndOthersGoFirst(t *testing.T) {
	play(t, setup{}, func(w *world) {
		var tries []time.Time
		w.modem.OnSubmit(func(s modemsim.Submission) modemsim.Outcome {
			if s.Text != "stubborn" {
				return modemsim.Outcome{}
			}
			tries = append(tries, s.At)
			return modemsim.Outcome{Error: 27}
		})
		w.send("stubborn", "+15550100999")
		w.traffic()(time.Second)
		w.restart()
		w.pass(90 * time.Minute)
		last := w.last("stubborn")
		equal(w, "the end", fmt.Sprint(len(tries), last.Attempts, last.State, last.Error.Code), fmt.Sprint(20, 20, protocol.StateFailedTerminal, protocol.CodeAttemptsExhausted))
		for i := 1; i < len(tries); i++ {
			equal(w, fmt.Sprint("wait ", i), tries[i].Sub(tries[i-1]).Round(time.Second), time.Duration(i-1)*30*time.Second)
		}
		second := w.statuses("stubborn")[2]
		equal(w, "nextAttemptAt", second.NextAttemptAt.Sub(tries[2].Add(today)).Round(time.Second), 0)
	})
}

func TestOnlyThePartsThatDidNotLeaveAreSentAgain(t *testing.T) {
	play(t, setup{}, func(w *world) {
		answerWith(w, modemsim.Outcome{}, modemsim.Outcome{Error: 27}, modemsim.Outcome{LoseAnswer: true, NoReport: true})
		w.sendText("long", strings.Repeat("x", 400))
		w.pass(10 * time.Minute)
		var parts []int
		for _, s := range w.modem.Submissions() {
			parts = append(parts, s.Part)
		}
		equal(w, "parts submitted", fmt.Sprint(parts), "[1 2 3]")
		equal(w, "parts", fmt.Sprint(w.last("long").State, w.last("long").Parts), "UNCONFIRMED[{DELIVERED} {UNCONFIRMED} {SENT}]")
		w.modem.Report(w.modem.Submissions()[0], 0) // a repeat settles nothing
		w.pass(time.Second)
		equal(w, "state", w.last("long").State, protocol.StateUnconfirmed)
		w.modem.Report(w.modem.Submissions()[1], 0)
		w.pass(time.Second)
		equal(w, "state", w.last("long").State, protocol.StateDelivered)
	})
}

func TestAReportFindsItsMessageAfterTheReferenceHasWrapped(t *testing.T) {
	play(t, setup{modem: modemsim.Options{SendDelay: time.Second}, settings: []string{"outbox.max_per_minute = 0"}}, func(w *world) {
		w.modem.OnSubmit(func(modemsim.Submission) modemsim.Outcome { return modemsim.Outcome{NoReport: true} })
		for i := range 257 {
			w.send(fmt.Sprint(i), phone)
		}
		w.pass(5 * time.Minute)
		w.restart()
		sent := w.modem.Submissions()
		equal(w, "references", sent[0].Reference, sent[256].Reference)
		w.modem.Report(sent[256], 0)
		w.modem.Report(sent[256], 0)
		w.pass(time.Second)
		w.wantStates("0", "QUEUED SENT")
		w.modem.Report(sent[0], 0x43)
		w.pass(time.Second)
		w.wantStates("0", "QUEUED SENT UNDELIVERED:status_67")
		w.wantStates("256", "QUEUED SENT DELIVERED")
	})
}

func at(d time.Duration) string { return trueTime().Add(d).Format(time.RFC3339) }

func TestPriorityScheduleExpiryAndCancel(t *testing.T) {
	play(t, setup{before: func(w *world) { w.modem.Unplug() }}, func(w *world) {
		w.send("low", phone, `"priority":"low"`)
		w.send("later", phone, `"priority":"high"`, `"notBefore":"`+at(time.Hour)+`"`)
		w.send("first", phone, `"ttlSec":3600`, `"flash":true`, `"ref":"<r&1>"`)
		w.send("second", phone)
		w.send("high", phone, `"priority":"high"`)
		w.send("ttl", phone, `"ttlSec":5`)
		w.send("date", phone, `"expiresAt":"`+at(5*time.Second)+`"`)
		w.send("past", phone, `"expiresAt":"`+at(-time.Second)+`"`)
		w.send("withdrawn", phone)
		w.command(`{"id":"c1","type":"cancel_sms","payload":{"commandId":"withdrawn"}}`)
		w.pass(10 * time.Second)
		w.wantStates("ttl", "QUEUED FAILED_TERMINAL:expired")
		w.wantStates("date", "QUEUED FAILED_TERMINAL:expired")
		w.wantStates("past", "FAILED_TERMINAL:expired")
		w.wantStates("withdrawn", "QUEUED CANCELLED")
		w.modem.Plug()
		w.pass(59 * time.Minute)
		equal(w, "order", words(w.submitted()), "high first second low")
		w.pass(time.Minute)
		w.wantStates("later", "QUEUED SENT DELIVERED")
		first := w.modem.Submissions()[1]
		equal(w, "flash, validity and ref", fmt.Sprint(first.Flash, first.Validity, " ", w.last("first").Ref), "true 1h0m0s <r&1>")

		w.command(`{"id":"c2","type":"cancel_sms","payload":{"commandId":"first"}}`)
		w.command(`{"id":"c3","type":"cancel_sms","payload":{"commandId":"nobody"}}`)
		w.command(`{"id":"g1","type":"get_sms","payload":{"commandId":"first"}}`)
		w.command(`{"id":"g2","type":"get_status"}`)
		w.wantAnswer("c2", `"too_late"`)
		w.wantAnswer("c3", `"not_found"`)
		w.wantAnswer("g1", `"state":"DELIVERED"`, `"smsCommandId":"first"`)
		w.wantAnswer("g2", `"deviceId":"gw1"`, `"link":"READY"`, `"state":"ready"`, `"problems":[]`)
	})
}

func TestRateLimitsHoldThroughARestart(t *testing.T) {
	play(t, setup{settings: []string{"outbox.max_per_minute = 3", "outbox.max_per_day = 8"}}, func(w *world) {
		for i := range 7 {
			w.send(fmt.Sprint(i), phone)
		}
		w.restart()
		equal(w, "sent at once", len(w.submitted()), 3)
		equal(w, "problems", w.problems(), "rate_limited")
		w.wantStates("4", "QUEUED")
		w.wantStates("6", "QUEUED:rate_limited")
		w.pass(3 * time.Minute)
		if late := w.modem.Submissions()[6].At.Add(today).Sub(w.statuses("6")[0].NextAttemptAt); late.Abs() > 2*time.Second {
			t.Errorf("it went %v after its nextAttemptAt", late)
		}
		w.sendText("two parts", strings.Repeat("x", 200))
		w.send("one part", phone)
		w.pass(time.Hour)
		equal(w, "within the day's limit", words(w.submitted()), "0 1 2 3 4 5 6 one part")
	})
}

func TestPolicies(t *testing.T) {
	settings := []string{`outbox.allow = ["+1 555", "112"]`, `outbox.deny = ["+15559"]`, "outbox.max_depth = 2", "outbox.max_parts = 2"}
	play(t, setup{settings: settings, before: func(w *world) { w.modem.Unplug() }}, func(w *world) {
		for _, to := range []string{"+4917100000", "+15559000000", "0015559000000"} {
			w.send(to, to)
			w.wantStates(to, "FAILED_TERMINAL:policy_reject")
		}
		w.sendText("long", strings.Repeat("x", 307))
		w.wantStates("long", "FAILED_TERMINAL:too_long")
		w.send("a", "+1 (555) 010-0123")
		w.send("b", "112")
		w.send("c", phone)
		w.wantAnswer("c", `"outbox_full"`, `"THROTTLED"`)
		w.send("a", "+1 (555) 010-0123")
		w.wantAnswer("a", `"duplicate":true`, `"state":"QUEUED"`)
		w.modem.Plug()
		w.pass(time.Minute)
		w.send("c", phone)
		equal(w, "submitted", words(w.submitted()), "a b c")
		w.send("d", phone, `"notBefore":"`+at(time.Minute)+`"`)
		w.configure(`outbox.deny = ["+1"]`)
		w.restart()
		w.pass(time.Minute)
		w.wantStates("d", "QUEUED FAILED_TERMINAL:policy_reject")
		equal(w, "number", w.modem.Submissions()[0].To, phone)
	})
}

func TestClockJumpsMoveOnlyWhatHasADate(t *testing.T) {
	play(t, setup{}, func(w *world) {
		answerWith(w, modemsim.Outcome{Error: 42})
		w.send("retry", phone)
		w.send("dated", phone, `"notBefore":"`+at(24*time.Hour)+`"`)
		w.send("ttl", phone, `"notBefore":"`+at(48*time.Hour)+`"`, `"ttlSec":7200`)
		w.clockOffset.Store(int64(25 * time.Hour))
		w.pass(3 * time.Second)
		equal(w, "after a jump forward", words(w.submitted()), "dated")
		w.wantStates("ttl", "QUEUED FAILED_TERMINAL:expired")
		w.send("short", phone, `"notBefore":"`+at(30*time.Hour)+`"`, `"ttlSec":20`)
		w.clockOffset.Store(int64(-100 * time.Hour))
		w.pass(30 * time.Second)
		equal(w, "after a jump back", words(w.submitted()), "dated retry")
		w.wantStates("short", "QUEUED FAILED_TERMINAL:expired")
	})
}

func TestAnUnsetClockHoldsDatedMessagesUntilTheNetworkSetsIt(t *testing.T) {
	unset := func(w *world) {
		w.clockUnset.Store(true)
		w.clockOffset.Store(int64(-1000 * time.Hour))
		w.modem.Intercept(func(s modemsim.Step) modemsim.Verdict {
			if s.Command == "AT+CCLK?" {
				return modemsim.Verdict{Answer: "ERROR"}
			}
			return modemsim.Verdict{}
		})
	}
	play(t, setup{before: unset}, func(w *world) {
		w.send("dated", phone, `"expiresAt":"`+at(time.Hour)+`"`)
		w.send("stale", phone, `"expiresAt":"`+at(time.Minute)+`"`)
		w.send("plain", phone, `"ttlSec":60`)
		w.pass(5 * time.Minute)
		equal(w, "while unset", words(w.submitted())+", "+w.problems(), "plain, clock_unset")
		w.modem.Intercept(nil)
		w.pass(15 * time.Second)
		equal(w, "once set", words(w.submitted())+", "+w.problems(), "plain dated, ")
		w.wantStates("stale", "QUEUED FAILED_TERMINAL:expired")
		events := w.broker.on(protocol.ChannelEvents)
		if off := events[len(events)-1].TS.Sub(trueTime()); off.Abs() > 20*time.Second {
			t.Errorf("events are stamped %v off", off)
		}
	})
}
