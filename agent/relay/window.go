package relay

import (
	"slices"
	"time"

	"github.com/cellpost/cellpost/agent/eventlog"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/retry"
)

// window decides which events to publish and when to repeat one. It does no I/O.
type window struct {
	unacked []eventlog.Position // published, in order
	cursor  eventlog.Position   // what is next lies after it

	since   time.Time // when the oldest became the oldest
	lastTry time.Time
	repeats int
	// repeated means that a repeat has gone out and no ack has come since.
	repeated bool
}

func (w *window) room() int { return protocol.EventWindow - len(w.unacked) }

func (w *window) published(at eventlog.Position, now time.Time) {
	if len(w.unacked) == 0 && w.since.IsZero() {
		w.restartClock(now)
	}
	w.unacked, w.cursor = append(w.unacked, at), at
}

func (w *window) restartClock(now time.Time) { w.since, w.lastTry, w.repeats = now, now, 0 }

// rewind has every unacked event published again. The oldest is still the
// oldest, so its backoff goes on.
func (w *window) rewind(now time.Time) {
	w.unacked, w.cursor, w.repeated, w.lastTry = w.unacked[:0], 0, false, now
}

// settle takes the acks that have come, and the position before which nothing is left.
func (w *window) settle(acked []eventlog.Position, oldest eventlog.Position, now time.Time) {
	advanced := len(w.unacked) > 0 && w.unacked[0] < oldest
	w.unacked = slices.DeleteFunc(w.unacked, func(at eventlog.Position) bool { return at < oldest || slices.Contains(acked, at) })
	if advanced {
		w.restartClock(now)
	}
	if len(w.unacked) == 0 {
		w.since, w.repeated = time.Time{}, false
	}
	if len(acked) > 0 && w.repeated {
		w.rewind(now) // the backend is back, and may have missed the others too
	}
}

// repeatAt is when to repeat the oldest event, if there is one.
func (w *window) repeatAt() (time.Time, bool) {
	return w.lastTry.Add(retry.Events.Wait(w.repeats + 1)), len(w.unacked) > 0
}

func (w *window) repeatedOldest(now time.Time) {
	w.lastTry, w.repeated = now, true
	w.repeats++
}
