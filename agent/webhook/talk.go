package webhook

import (
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/store"
)

// Two auto-responders keep each other going until one reply is left out. A quick
// pair never pauses for shortPause, and a slow one never for longPause.
const (
	shortPause = 10 * time.Minute
	longPause  = 24 * time.Hour
	// slowFactor times as many replies are allowed where there are short pauses.
	slowFactor = 10
	// loopBreak outlasts the messages of a loop that are still under way.
	loopBreak = time.Hour
)

// talk counts the replies to one sender since each kind of pause.
type talk struct {
	Last      clock.Instant `json:"last"`
	Quick     int           `json:"quick"`
	Slow      int           `json:"slow"`
	MuteUntil clock.Instant `json:"muteUntil,omitempty"`
}

var (
	talks      = store.NewTable[talk]("hook-talk") // by sender
	forgetting = store.NewAgenda[clock.Instant]("hook-talk-until")
)

// allow counts a reply, unless it must be left out. cutNow marks the first that is.
func (t *talk) allow(now clock.Instant, most int) (allowed, cutNow bool) {
	quiet := now.Sub(t.Last)
	if quiet >= shortPause {
		t.Quick = 0
	}
	if quiet >= longPause {
		t.Slow = 0
	}
	switch {
	case most == 0:
	case now < t.MuteUntil:
		return false, false
	case t.Quick >= most || t.Slow >= slowFactor*most:
		*t = talk{Last: now, MuteUntil: now.Add(loopBreak)}
		return false, true
	}
	t.Last, t.Quick, t.Slow = now, t.Quick+1, t.Slow+1
	return true, false
}

func (r *Router) forgetSender(tx *store.Tx, sender string) {
	if talk, _ := talks.Get(tx, sender); tx.Now().Sub(talk.Last) < longPause {
		forgetting.Add(tx, talk.Last.Add(longPause), sender)
	} else {
		talks.Delete(tx, sender)
	}
}
