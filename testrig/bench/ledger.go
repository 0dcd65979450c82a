package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"
)

// patience is how long anything may go without progress.
const patience = 30 * time.Second

// ledger checks that all that is expected arrives once, and nothing else does.
type ledger struct {
	name    string
	changed chan struct{}

	mu      sync.Mutex
	awaited map[string]bool
	latest  time.Time
	fault   error
	excused bool
}

func newLedger(name string) *ledger {
	return &ledger{name: name, changed: make(chan struct{}, 1), awaited: map[string]bool{}}
}

func (l *ledger) expect(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.awaited[key] = true
}

func (l *ledger) record(key string, at time.Time) {
	l.change(func() {
		if !l.awaited[key] {
			l.fault = cmp.Or(l.fault, fmt.Errorf("%s: repeated, altered or never expected: %.120q", l.name, key))
		}
		delete(l.awaited, key)
		l.latest = at
	})
}

func (l *ledger) fail(err error) { l.change(func() { l.fault = cmp.Or(l.fault, err) }) }

// excuse ends the wait for what is missing. What does arrive is still checked.
func (l *ledger) excuse() { l.change(func() { l.excused = true }) }

func (l *ledger) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

func (l *ledger) state() (missing int, latest time.Time, fault error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.excused {
		missing = len(l.awaited)
	}
	return missing, l.latest, l.fault
}

// wait returns when the last expected arrival came.
func (l *ledger) wait(ctx context.Context) (time.Time, error) {
	for {
		missing, latest, fault := l.state()
		if missing == 0 || fault != nil {
			return latest, fault
		}
		select {
		case <-l.changed:
		case <-ctx.Done():
			return latest, ctx.Err()
		case <-time.After(patience):
			return latest, fmt.Errorf("%s: %d still missing after %v without progress", l.name, missing, patience)
		}
	}
}

// pollDown waits until remaining gives 0, for as long as it keeps changing.
func pollDown(ctx context.Context, what string, every time.Duration, remaining func() int) error {
	var before int
	var changedAt time.Time
	for left := remaining(); left > 0; left = remaining() {
		if left != before {
			before, changedAt = left, time.Now()
		} else if time.Since(changedAt) > patience {
			return fmt.Errorf("waiting for %s: stuck at %d for %v", what, left, patience)
		}
		if err := sleep(ctx, every); err != nil {
			return err
		}
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
