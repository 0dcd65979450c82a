package backend

import (
	"time"

	"github.com/cellpost/cellpost/agent/retry"
)

// reminder rings, ever more rarely, for as long as something is awaited.
type reminder struct {
	backoff retry.Backoff
	rings   int
	due     time.Time // zero while nothing is awaited
}

// ring reports whether it is time to ask again.
func (r *reminder) ring(awaited bool, now time.Time) bool {
	if !awaited {
		r.rings, r.due = 0, time.Time{}
		return false
	}
	ringing := !r.due.IsZero() && !now.Before(r.due)
	if ringing {
		r.rings++
	}
	if ringing || r.due.IsZero() {
		r.due = now.Add(r.backoff.Wait(r.rings + 1))
	}
	return ringing
}
