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
	mu        sync.Mutex
	deadlines map[string]time.Time
}

// Working notes that the named loop is busy, until done is called.
func (w *Watchdog) Working(loop string, limit time.Duration) (done func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.deadlines == nil {
		w.deadlines = map[string]time.Time{}
	}
	w.deadlines[loop] = time.Now().Add(limit)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.deadlines, loop)
	}
}

// Stuck names a loop that has overrun its limit, if there is one.
func (w *Watchdog) Stuck() (loop string, stuck bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for loop, deadline := range w.deadlines {
		if time.Now().After(deadline) {
			return loop, true
		}
	}
	return "", false
}
