package store

import (
	"encoding/binary"
	"fmt"
	"maps"
	"runtime"
	"time"

	"github.com/cellpost/cellpost/agent/watchdog"
)

// Badger refuses a transaction of over 15% of its memtable, by bytes or entries.
const (
	maxCommitBytes  = 150 << 10
	maxCommitWrites = 1500
)

// runningKey goes into every commit. It carries the running time to the next
// boot, and keeps the newest version in every table that Badger writes.
const runningKey = "store/running"

// checkpointEvery bounds the running time that a crash of an idle agent forgets.
const checkpointEvery = 10 * time.Minute

// Commit is a batch of transactions on its way to the disk.
type Commit struct {
	changes
	due      time.Time
	admitted int64 // the sum of its transactions' costs
	sealed   bool  // takes no further transaction
	done     chan struct{}
	err      error
}

// Wait returns nil once the batch is synced.
func (c *Commit) Wait() error {
	<-c.done
	return c.err
}

// changes are the writes of a transaction or of a batch.
type changes struct {
	writes  map[string][]byte // nil deletes
	bytes   int
	after   []func()
	later   []func()
	erasure bool
}

// entryOverhead is more than Badger adds to an entry, in its log or its memtable.
const entryOverhead = 128

func (c *changes) cost() int64 { return int64(c.bytes + (len(c.writes)+2)*entryOverhead) }

func fitsCommit(writes, bytes int) bool {
	const perWrite = 12 // what Badger counts beside key and value
	return writes <= maxCommitWrites && bytes+writes*perWrite <= maxCommitBytes
}

// enqueue adds a transaction to the newest batch. The caller holds s.mu.
func (s *Store) enqueue(tx *Tx, due time.Time) *Commit {
	var batch *Commit
	if n := len(s.batches); n > 0 {
		batch = s.batches[n-1]
	}
	empty := len(tx.writes) == 0
	switch {
	case empty && batch == nil:
		batch = &Commit{done: make(chan struct{})}
		close(batch.done)
		return batch
	case empty:
	case batch == nil || batch.sealed || !fitsCommit(len(batch.writes)+len(tx.writes), batch.bytes+tx.bytes):
		if batch != nil {
			batch.sealed = true
		}
		batch = s.newBatch(due)
		fallthrough
	default:
		maps.Copy(batch.writes, tx.writes)
		batch.bytes += tx.bytes
		batch.admitted += tx.cost()
		batch.after = append(batch.after, tx.after...)
		batch.later = append(batch.later, tx.later...)
		batch.erasure = batch.erasure || tx.erasure
	}
	if due.Before(batch.due) {
		batch.due = due
		s.wake.Ring()
	}
	return batch
}

func (s *Store) newBatch(due time.Time) *Commit {
	batch := &Commit{changes: changes{writes: map[string][]byte{}}, due: due, done: make(chan struct{})}
	s.batches = append(s.batches, batch)
	s.wake.Ring()
	return batch
}

// commitLoop is the only writer of Badger.
func (s *Store) commitLoop() {
	defer close(s.stopped)
	upkeep := newUpkeep(s)
	defer upkeep.finish()
	timer := time.NewTimer(0)
	defer timer.Stop()
	lastCommit := time.Now()
	lastCheckpoint := lastCommit
	for {
		s.leaveReserve(upkeep)
		batch, toReserve, wait, stop := s.nextBatch()
		if stop {
			return
		}
		if batch != nil {
			done := s.watchdog.Working("store", watchdog.Usual)
			upkeep.beforeCommit()
			upkeep.committed(&batch.changes, s.commit(batch, toReserve))
			s.primeLog()
			done()
			lastCommit, lastCheckpoint = time.Now(), time.Now()
			continue
		}
		if time.Since(lastCheckpoint) >= checkpointEvery {
			s.checkpoint(nil)
			lastCheckpoint = time.Now()
		}
		if time.Since(lastCommit) < attestFor {
			wait = min(wait, attestEvery)
		}
		timer.Reset(min(wait, upkeep.eraseIfDue(lastCommit), upkeep.trimIfDue()))
		select {
		case <-s.wake:
		case <-timer.C:
			s.attest()
		}
	}
}

// nextBatch seals and returns the oldest batch if it is due, and otherwise
// says how long to wait.
func (s *Store) nextBatch() (batch *Commit, toReserve bool, wait time.Duration, stop bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if wait = checkpointEvery; !s.reserve.empty() {
		wait = SpacePoll
	}
	if s.failure == nil && len(s.batches) > 0 {
		batch = s.batches[0]
		if wait := time.Until(batch.due); wait > 0 && !batch.sealed && !s.closing {
			return nil, false, wait, false
		}
		// Others write to the disk too, so what was admitted may no longer fit.
		toReserve = !s.reserve.empty() || !s.space.logTakes(0)
		if s.space.blocked = toReserve && s.reserve.room() < batch.admitted; !s.space.blocked {
			batch.sealed = true
			return batch, toReserve, 0, false
		}
		if !s.closing {
			return nil, false, SpacePoll, false
		}
		s.failure = ErrFull
	}
	if s.failure == nil {
		return nil, false, wait, s.closing
	}
	for _, lost := range s.batches {
		lost.err = s.failure
		close(lost.done)
	}
	s.batches = nil
	return nil, false, 0, true
}

// commit writes the oldest batch, and reports whether that began a new log.
func (s *Store) commit(batch *Commit, toReserve bool) (rotated bool) {
	write := s.write
	if toReserve {
		write = s.writeToReserve
	}
	err := write(batch.writes)
	s.mu.Lock()
	if err != nil {
		s.fail(err)
		s.mu.Unlock()
		return false
	}
	s.batches = s.batches[1:]
	rotated = s.space.committed(batch.admitted)
	s.mu.Unlock()
	for _, notify := range batch.after {
		notify()
	}
	close(batch.done)
	runtime.Gosched() // whoever waited goes before what nobody waits for
	for _, notify := range batch.later {
		notify()
	}
	s.attest()
	return rotated
}

func (s *Store) runningTime() []byte { return binary.BigEndian.AppendUint64(nil, uint64(s.Now())) }

// write syncs one Badger transaction and moves the snapshot up to it.
func (s *Store) write(writes map[string][]byte) error {
	txn := s.db.NewTransaction(true)
	defer txn.Discard()
	err := txn.Set([]byte(runningKey), s.runningTime())
	for key, value := range writes {
		switch {
		case err != nil:
		case value == nil:
			err = txn.Delete([]byte(key))
		default:
			err = txn.Set([]byte(key), value)
		}
	}
	if err == nil {
		err = txn.Commit()
	}
	if err == nil {
		err = s.wal.sync(s.dir)
	}
	if err != nil {
		return fmt.Errorf("write to the store in %s: %w", s.dir, err)
	}
	snapshot := s.db.NewTransaction(false)
	s.mu.Lock()
	s.snapshot.Discard()
	s.snapshot = snapshot
	for key, value := range writes {
		s.cache.put(key, value)
	}
	s.mu.Unlock()
	return nil
}

// checkpoint writes to Badger outside any batch, if there is room. It is for
// the commit loop alone.
func (s *Store) checkpoint(writes map[string][]byte) bool {
	all := changes{writes: writes}
	for key, value := range writes {
		all.bytes += len(key) + len(value)
	}
	cost := all.cost()
	s.mu.Lock()
	if s.failure != nil || !s.space.logTakes(cost) {
		s.mu.Unlock()
		return false
	}
	s.space.logFill += cost
	s.space.unsynced += cost
	s.mu.Unlock()
	err := s.write(writes)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.fail(err)
		return false
	}
	s.space.committed(cost)
	s.attest()
	return true
}
