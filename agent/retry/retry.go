// Package retry decides whether and when to try again. It does no I/O.
//
// Every failure has one of the five protocol classes, and each class has one
// policy. The three retries are distinct: Schedule spaces the attempts at one
// message, Connection those at the broker, and Events the repeats of an event.
package retry

import (
	"math"
	"math/rand/v2"
	"time"
)

// longest keeps sums of waits far from overflow.
const longest = 10 * 365 * 24 * time.Hour

// Schedule spaces the attempts at one message.
type Schedule struct {
	Delay         time.Duration
	Multiplier    float64 // 0: a fixed delay
	AfterAttempts int     // failures before this many are retried at once
	MaxDelay      time.Duration
	MaxAttempts   int
}

// Wait returns the wait after the given number of failures, and false if no
// attempt is left.
func (s Schedule) Wait(failures int) (time.Duration, bool) {
	if failures >= s.MaxAttempts {
		return 0, false
	}
	if failures < s.AfterAttempts {
		return 0, true
	}
	wait := float64(s.Delay)
	if s.Multiplier > 0 {
		wait *= s.Multiplier * float64(failures-s.AfterAttempts+1)
	}
	if s.MaxDelay > 0 {
		wait = math.Min(wait, float64(s.MaxDelay))
	}
	return time.Duration(math.Min(wait, float64(longest))), true
}

// Backoff doubles a wait from First up to Cap.
type Backoff struct{ First, Cap time.Duration }

// The backoffs of the gateway.
var (
	// Connection is used with Jitter, between attempts at the broker.
	Connection = Backoff{time.Second, time.Minute}
	// Events spaces the repeats of the oldest unacked event.
	Events = Backoff{5 * time.Second, 5 * time.Minute}
	// Modem spaces the tries at a modem that has failed to list, delete or prompt.
	Modem = Backoff{100 * time.Millisecond, 10 * time.Second}
	// Credential spaces the rare tries of a password or SIM that was refused.
	Credential = Backoff{time.Minute, 15 * time.Minute}
)

// Wait returns the wait after the n-th failure, n counting from 1.
func (b Backoff) Wait(n int) time.Duration {
	wait := b.First
	for ; n > 1 && wait < b.Cap; n-- {
		wait *= 2
	}
	return min(wait, b.Cap)
}

// Jitter returns a wait drawn evenly from zero to Wait(n), so that a fleet
// does not return to a broker all at once.
func (b Backoff) Jitter(n int) time.Duration {
	return rand.N(b.Wait(n) + 1)
}
