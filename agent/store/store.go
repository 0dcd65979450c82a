// Package store keeps typed tables in Badger. It knows nothing of SMS.
//
// Transactions run one at a time, each seeing all before it. One that has been
// staged is visible to the next at once, but survives a power cut only when
// its Commit is done: wait for that before acting on the outside world.
// Transactions reach the disk whole and in order, many to a sync.
//
// On a full disk transactions go to a reserve, and when that is full too they
// fail with ErrFull; neither harms anything. A damaged store is set aside and
// what can be read is saved; see Damage.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/watchdog"
)

// Errors that say nothing against the transaction itself.
var (
	ErrFull   = errors.New("the disk is full")
	ErrClosed = errors.New("the store is closed")
)

// Fault is a transaction that panicked, met a record that it could not read,
// or grew too large. It was rolled back, and would fail again.
type Fault struct{ Cause string }

func (f *Fault) Error() string { return "internal fault: " + f.Cause }

// Soon is the delay for changes that nobody waits for, so that they share a
// sync with the next change that somebody does.
const Soon = 500 * time.Millisecond

// maxBatches makes writers wait when the disk cannot keep up.
const maxBatches = 4

// Store is an open store. It is safe for concurrent use.
type Store struct {
	dir      string
	db       *badger.DB
	log      *slog.Logger
	watchdog *watchdog.Watchdog
	witness  *os.File
	wal      wal

	opened        time.Time
	runningAtOpen clock.Instant

	wake    clock.Alarm
	stopped chan struct{}

	mu       sync.Mutex
	snapshot *badger.Txn // all that is synced; reading it never waits for a sync
	batches  []*Commit   // staged on top of it, oldest first
	fronts   map[string]front
	tx       Tx    // the one that is running; the next reuses its maps
	cache    cache // of the snapshot
	space    space
	reserve  *reserve // synced too, and newer than the snapshot
	closing  bool
	failure  error
}

// Now is the running time of this store, summed across boots.
func (s *Store) Now() clock.Instant { return s.runningAtOpen.Add(time.Since(s.opened)) }

// Stage runs change, and has its writes synced within the given time. If it
// returns an error, nothing is written. Even for a change that writes nothing,
// the Commit is done only when all that it read is synced.
func (s *Store) Stage(within time.Duration, change func(*Tx) error) (*Commit, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.batches) > maxBatches && !s.space.blocked {
		oldest := s.batches[0]
		s.mu.Unlock()
		<-oldest.done
		s.mu.Lock()
	}
	tx, err := s.run(change)
	if err != nil {
		return nil, err
	}
	if len(tx.writes) > 0 && !s.admit(tx.cost()) {
		return nil, ErrFull
	}
	tx.keepFronts()
	return s.enqueue(tx, time.Now().Add(within)), nil
}

// Update is Stage, and the wait for its sync.
func (s *Store) Update(change func(*Tx) error) error {
	commit, err := s.Stage(0, change)
	if err != nil {
		return err
	}
	return commit.Wait()
}

// Flush returns once all that has been staged is synced.
func (s *Store) Flush() error { return s.Update(func(*Tx) error { return nil }) }

// Insist is Stage for a change that cannot be refused or left where it came
// from: it waits out a full disk.
func (s *Store) Insist(ctx context.Context, within time.Duration, change func(*Tx)) (*Commit, error) {
	for {
		commit, err := s.Stage(within, func(tx *Tx) error { change(tx); return nil })
		if !errors.Is(err, ErrFull) || !clock.Sleep(ctx, SpacePoll) {
			return commit, err
		}
	}
}

// View runs read on all that is staged. Its writes are discarded.
func (s *Store) View(read func(*Tx)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	tx, err := s.run(func(tx *Tx) error { read(tx); return nil })
	if err == nil && len(tx.writes) == 0 {
		tx.keepFronts()
	}
	return err
}

// run turns a panic into an error, so that one bad message cannot stop the rest.
func (s *Store) run(change func(*Tx) error) (tx *Tx, err error) {
	if s.failure != nil {
		return nil, s.failure
	}
	if s.closing {
		return nil, ErrClosed
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case readError:
			s.fail(fmt.Errorf("read the store: %w", cause.error))
			err = s.failure
		default:
			s.log.Error("a transaction failed and was rolled back", "cause", cause, "stack", string(debug.Stack()))
			err = &Fault{Cause: fmt.Sprint(cause)}
		}
	}()
	tx = s.begin()
	return tx, change(tx)
}

// fail ends the store's work: after an I/O error nobody knows what is on disk,
// and only opening it again finds out.
func (s *Store) fail(cause error) {
	if s.failure == nil {
		s.failure = cause
	}
	s.wake.Ring()
}

// Stopped is closed once the store has been closed, or has failed.
func (s *Store) Stopped() <-chan struct{} { return s.stopped }

// Close syncs what is staged. It returns the error that the store failed
// with, if it did.
func (s *Store) Close() error {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.wake.Ring()
	<-s.stopped

	s.mu.Lock()
	defer s.mu.Unlock()
	s.snapshot.Discard()
	err := s.failure
	// Closing writes a table through a mapping, which a full disk would answer
	// with SIGBUS. The log holds everything, so it can be left as it is.
	if err == nil && s.space.free() >= headroom {
		err = s.db.Close()
	}
	return errors.Join(err, s.witness.Close(), s.wal.close(), s.reserve.file.Close())
}
