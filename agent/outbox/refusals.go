package outbox

import (
	"slices"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/modem"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/retry"
	"github.com/cellpost/cellpost/agent/store"
)

const (
	// suspiciousRecipients refused in a row point at the SIM, not at them.
	suspiciousRecipients = 3
	rememberedRecipients = 32
)

// streak is the refusals since the last success.
type streak struct {
	SIM        string          `json:"sim,omitempty"`
	Recipients []string        `json:"recipients,omitempty"`
	Cause      *protocol.Error `json:"cause,omitempty"`
	// Pauses is not 0 while sending is paused. One message is tried at Until.
	Pauses int           `json:"pauses,omitempty"`
	Until  clock.Instant `json:"until,omitempty"`
}

var (
	refusals   = store.NewCell[streak]("refusals")
	noRefusals streak
)

// note takes a refusal whose blame is unclear, and reports whether it is now
// the SIM's.
func (s *streak) note(sim, to string, refusal modem.Outcome, now clock.Instant) (paused bool) {
	if s.SIM != sim {
		*s = streak{SIM: sim}
	}
	s.Recipients = append(slices.DeleteFunc(s.Recipients, func(r string) bool { return r == to }), to)
	s.Recipients = s.Recipients[max(0, len(s.Recipients)-rememberedRecipients):]
	if s.Pauses == 0 && refusal.Verdict.Class != protocol.Auth && len(s.Recipients) < suspiciousRecipients {
		return false
	}
	s.Pauses++
	s.Cause, s.Until = refusal.Error, now.Add(retry.Credential.Wait(s.Pauses))
	return true
}

// Resume has a paused outbox try its next message at once.
func (o *Outbox) Resume(tx *store.Tx) {
	if s := refusals.Get(tx); s.Pauses > 0 {
		s.Until = 0
		refusals.Put(tx, s)
		o.sender.Ring()
	}
}
