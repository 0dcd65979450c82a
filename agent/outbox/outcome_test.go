package outbox

import (
	"fmt"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/modem"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/retry"
)

func queuedParts(count int) (parts []part) {
	for range count {
		parts = append(parts, part{State: protocol.StateQueued})
	}
	return parts
}

func brief(m *message) string {
	status := m.status()
	text := fmt.Sprintf("%s %v attempts=%d", status.State, status.Parts, status.Attempts)
	if status.Error != nil {
		text += " " + string(status.Error.Code)
	}
	if status.Final {
		return text + " final"
	}
	return fmt.Sprintf("%s wait=%v", text, m.WaitUntil.Sub(0))
}

func TestOutcomesInARow(t *testing.T) {
	cms := func(code int) modem.Outcome {
		return modem.Outcome{Fate: modem.Refused, Verdict: retry.CMS(code), Error: &protocol.Error{Code: protocol.Code(fmt.Sprint("cms_", code))}}
	}
	sent, silence := modem.Outcome{Fate: modem.Sent}, modem.Outcome{Fate: modem.Unanswered, Error: &protocol.Error{Code: protocol.CodeNoAnswer}}
	type row = []modem.Outcome
	for _, c := range []struct {
		parts           int
		resend, excused bool
		outcomes        row
		want            string
	}{
		{parts: 2, outcomes: row{sent, sent}, want: "SENT [{SENT} {SENT}] attempts=1 final"},
		{parts: 2, outcomes: row{sent, cms(27), sent}, want: "SENT [{SENT} {SENT}] attempts=2 final"},
		{parts: 2, outcomes: row{silence, sent}, want: "UNCONFIRMED [{UNCONFIRMED} {SENT}] attempts=1 no_answer final"},
		{parts: 2, outcomes: row{sent, cms(1)}, want: "FAILED_TERMINAL [{SENT} {FAILED_TERMINAL}] attempts=1 cms_1 final"},
		{parts: 1, outcomes: row{cms(27)}, want: "FAILED_RETRYABLE [{QUEUED}] attempts=1 cms_27 wait=0s"},
		{parts: 1, outcomes: row{cms(42)}, want: "FAILED_RETRYABLE [{QUEUED}] attempts=1 cms_42 wait=10s"},
		{parts: 1, outcomes: row{cms(500)}, want: "FAILED_RETRYABLE [{QUEUED}] attempts=1 cms_500 wait=30s"},
		{parts: 1, outcomes: row{cms(500), cms(500), cms(500)}, want: "UNCONFIRMED [{UNCONFIRMED}] attempts=3 attempts_exhausted final"},
		{parts: 1, outcomes: row{cms(500), cms(197)}, want: "UNCONFIRMED [{UNCONFIRMED}] attempts=2 cms_197 final"},
		{parts: 1, outcomes: row{cms(27), cms(27), cms(27), cms(27)}, want: "FAILED_TERMINAL [{FAILED_TERMINAL}] attempts=4 attempts_exhausted final"},
		{parts: 1, resend: true, outcomes: row{silence}, want: "FAILED_RETRYABLE [{QUEUED}] attempts=1 no_answer wait=30s"},
		{parts: 1, excused: true, outcomes: row{cms(331)}, want: "QUEUED [{QUEUED}] attempts=0 wait=0s"},
	} {
		m := &message{State: protocol.StateQueued, Parts: queuedParts(c.parts), Resend: c.resend}
		for _, outcome := range c.outcomes {
			m.conclude(m.nextPart(), outcome, c.excused, retry.Schedule{Delay: 10 * time.Second, AfterAttempts: 2, MaxAttempts: 4}, moment{})
			m.derive()
		}
		if got := brief(m); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestAgeing(t *testing.T) {
	date := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	past, future := wallTimeOf(date.Add(-time.Hour)), wallTimeOf(date.Add(time.Hour))
	const now = clock.Instant(time.Hour)
	for name, c := range map[string]struct {
		message
		clockSet, sendable, expired bool
	}{
		"its running time is up":      {message: message{Deadline: now, ExpiresAt: future}, clockSet: true, expired: true},
		"its date is up":              {message: message{Deadline: now + 1, ExpiresAt: past}, clockSet: true, expired: true},
		"a guessed date ends nothing": {message: message{Deadline: now + 1, ExpiresAt: past}, sendable: true},
		"it waits for a clock":        {message: message{NeedsClock: true, NotBefore: past}},
		"it waits for its date":       {message: message{NeedsClock: true, NotBefore: future}, clockSet: true},
		"its date has come":           {message: message{NeedsClock: true, NotBefore: past}, clockSet: true, sendable: true},
		"it waits for a retry":        {message: message{WaitUntil: now + 1}},
	} {
		c.Parts = queuedParts(1)
		if sendable := c.age(moment{now, date, c.clockSet}); sendable != c.sendable || c.has(protocol.StateFailedTerminal) != c.expired {
			t.Errorf("%s: sendable %v, %v", name, sendable, c.Parts)
		}
	}
	m := &message{State: protocol.StateSent, Report: true, ReportsDue: now, Parts: []part{{State: protocol.StateDelivered}, {State: protocol.StateSent}}}
	m.age(moment{running: now})
	if m.derive(); brief(m) != "UNDELIVERED [{DELIVERED} {UNDELIVERED}] attempts=0 delivery_unknown final" {
		t.Errorf("with a report overdue: %s", brief(m))
	}
}
