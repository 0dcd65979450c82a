// Package watchdog tells a stuck agent from one that waits. A loop says when
// it starts a piece of work and how long that may take; one that is asleep, or
// waiting for a dead modem or broker within its own timeouts, is healthy.
package watchdog

import (
	"sync"
	"time"
)

// Usual bounds work that waits on nothing but the disk.
const Usual = 5 * time.Minute

// Watchdog is a set of loops. The zero value is ready for use.
type Watchdog struct {
	mu   sync.Mutex
	busy map[*work]bool
}

type work struct {
	loop     string
	deadline time.Time
}

// Working notes that the named loop is busy, until done is called. Each call
// counts by itself, so work that ends cannot hide stuck work of the same name.
func (w *Watchdog) Working(loop string, limit time.Duration) (done func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.busy == nil {
		w.busy = map[*work]bool{}
	}
	piece := &work{loop, time.Now().Add(limit)}
	w.busy[piece] = true
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.busy, piece)
	}
}

// Stuck names a loop that has overrun its limit, if there is one.
func (w *Watchdog) Stuck() (loop string, stuck bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for piece := range w.busy {
		if time.Now().After(piece.deadline) {
			return piece.loop, true
		}
	}
	return "", false
}
