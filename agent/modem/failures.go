package modem

import (
	"errors"
	"time"

	"github.com/cellpost/cellpost/agent/at"
)

type job int

const (
	receiving job = iota
	sending
)

const (
	failuresAllowed = 3
	// failuresLapse ends the suspicion when the work that failed is no longer tried.
	failuresLapse = 30 * time.Second
)

// Failures counts each job's failures in a row: a modem may answer every probe
// and still do no work. Give the same one to each Open, so that only work that
// succeeds can show a cure. The Modem's turn guards it.
type Failures [2]struct {
	count int
	cause error
	since time.Time
}

// tally takes nil for work that succeeded. A port that vanished, or a restart,
// shows as a fault by itself.
func (m *Modem) tally(j job, cause error) {
	f := &m.failures[j]
	if cause == nil {
		f.count = 0
	} else if !errors.Is(cause, at.ErrPortGone) && !errors.Is(cause, errRestarted) {
		f.count, f.cause, f.since = f.count+1, cause, time.Now()
	}
}

// renew keeps a restart's duration from counting towards the lapse.
func (all *Failures) renew() {
	for j := range all {
		all[j].since = time.Now()
	}
}

// persistent returns the last error of a job that keeps failing.
func (all *Failures) persistent() error {
	for j := range all {
		if time.Since(all[j].since) > failuresLapse {
			all[j].count = 0
		}
		if all[j].count >= failuresAllowed {
			return all[j].cause
		}
	}
	return nil
}
