package outbox

import (
	"time"

	"github.com/cellpost/cellpost/agent/modem"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/retry"
)

const (
	// maxDoubts is how many copies of a part may leave.
	maxDoubts = 3
	// reportWait gives a delivery report the time to make a second copy needless.
	reportWait = 30 * time.Second
)

// conclude applies the outcome of sending one part. An excused refusal is not
// the message's fault, and uses up no attempt. It reports whether this copy is
// in doubt.
func (m *message) conclude(index int, outcome modem.Outcome, excused bool, schedule retry.Schedule, now moment) (doubt bool) {
	p := &m.Parts[index]
	doubt = outcome.Fate == modem.Unanswered || outcome.Verdict.MaybeSent
	if excused && !doubt {
		if outcome.Verdict.Blame != retry.BlameService {
			m.State, m.Error, m.NextAttemptAt = protocol.StateFailedRetryable, outcome.Error, 0
		}
		return false
	}
	if !m.Trying {
		m.Attempts++
	}
	if doubt {
		p.Doubts++
	}
	m.Trying = true
	switch class := outcome.Verdict.Class; {
	case outcome.Fate == modem.Sent:
		p.State, m.NextAttemptAt = protocol.StateSent, 0
	case outcome.Fate == modem.Unanswered && !m.Resend:
		p.State, m.Error = protocol.StateUnconfirmed, outcome.Error
	case class == protocol.Terminal, class == protocol.Internal:
		m.giveUp(protocol.StateFailedTerminal, outcome.Error)
	default:
		m.retryLater(p, outcome, doubt, schedule, now)
	}
	return doubt
}

func (m *message) retryLater(p *part, outcome modem.Outcome, doubt bool, schedule retry.Schedule, now moment) {
	wait, allowed := schedule.Wait(m.Attempts)
	exhausted := protocol.Errorf(protocol.Terminal, protocol.CodeAttemptsExhausted, "after %d attempts: %s", m.Attempts, outcome.Error.Message)
	switch {
	case !allowed:
		m.giveUp(protocol.StateFailedTerminal, exhausted)
		return
	case p.Doubts >= maxDoubts:
		p.State, m.Error = protocol.StateUnconfirmed, exhausted
		return
	case doubt:
		wait = max(wait, reportWait)
	case outcome.Verdict.Class == protocol.Throttled:
		wait = max(wait, schedule.Delay)
	}
	m.State, m.Error, m.Trying, m.news = protocol.StateFailedRetryable, outcome.Error, false, true
	m.wait(now, wait)
}
