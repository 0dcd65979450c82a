package store

import (
	"errors"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cellpost/cellpost/agent/retry"
	"github.com/cellpost/cellpost/agent/watchdog"
)

// Erasing rewrites every table, so it has a budget of writes, of which some
// hours' worth can be saved up.
const (
	eraseBytesPerDay = 32 << 20
	eraseFixedBytes  = 256 << 10 // Badger's other files, and the file system's journal
	eraseSavings     = 3 * time.Hour
	eraseSoonest     = 10 * time.Second
	eraseLatest      = 24 * time.Hour
	// A busy store gets eraseGrace to fall quiet.
	eraseAfterQuiet  = 2 * time.Second
	eraseGrace       = time.Minute
	eraseAtCloseUpTo = 16 << 20 // a larger store would hold up the stop
	// Space is given back outside the budget once a quarter of it, at a guess, is dead.
	deletedKeyBytes = 128
	worthReclaiming = 1 << 20
	eraseKey        = "store/erase"
	// buffersLinger is how long Badger takes to let go of the buffers that it wrote tables with.
	buffersLinger = 20 * time.Second
)

var whileShort = retry.Backoff{First: time.Second, Cap: eraseLatest}

// upkeep compacts and erases on demand: Badger's own compactors would wake
// hundreds of times a second. It belongs to the commit loop.
type upkeep struct {
	store      *Store
	compacting atomic.Bool
	background sync.WaitGroup
	dirtySince time.Time // zero if nothing waits to be erased
	spentUntil time.Time // the budget for erasing
	deleted    int64     // keys, since the tables were last rewritten
	trimAt     time.Time // zero unless an erasure has left garbage
	inVain     int       // erasures since the disk last had room
}

func newUpkeep(s *Store) *upkeep {
	u := &upkeep{store: s, spentUntil: time.Now().Add(-eraseSavings)}
	if s.runningAtOpen > 0 {
		u.dirtySince = time.Now() // the last run may have ended with some left
	}
	u.compactIfDue()
	return u
}

func (u *upkeep) committed(batch *changes, rotated bool) {
	for _, value := range batch.writes {
		if value == nil {
			u.deleted++
		}
	}
	if batch.erasure && u.dirtySince.IsZero() {
		u.dirtySince = time.Now()
	}
	if rotated {
		shedTables(u.compactIfDue())
	}
}

// measure returns the size of the tables, how many of them are fresh from a
// log, and whether there is room to write them all again.
func (u *upkeep) measure() (bytes int64, fresh int, room bool) {
	levels := u.store.db.Levels()
	bytes = levels[0].Size + levels[1].Size
	u.store.mu.Lock()
	defer u.store.mu.Unlock()
	u.store.space.tableBytes = bytes
	return bytes, levels[0].NumTables, u.store.space.canCompact()
}

// compactIfDue lets more fresh tables gather as the store grows: each costs
// every read a little, while each compaction rewrites everything. It returns their size.
func (u *upkeep) compactIfDue() int64 {
	bytes, fresh, room := u.measure()
	if fresh < min(4+int(bytes>>20), 64) || !room || !u.compacting.CompareAndSwap(false, true) {
		return bytes
	}
	u.deleted = 0
	u.background.Go(func() {
		defer u.compacting.Store(false)
		awaitFlush(u.store.dir) // the log that has just ended
		if err := rewriting(bytes, func() error { return u.store.db.Flatten(1) }); err != nil {
			u.store.log.Error("compaction failed", "error", err)
		}
		u.measure()
	})
	return bytes
}

// beforeCommit keeps a new table from appearing during a compaction, which
// would then rewrite everything again, for as long as the writes kept coming.
func (u *upkeep) beforeCommit() {
	u.store.mu.Lock()
	mayRotate := u.store.space.logFill >= memTableBytes
	u.store.mu.Unlock()
	if mayRotate {
		u.background.Wait()
	}
}

// eraseIfDue returns how long to wait before asking again.
func (u *upkeep) eraseIfDue(lastCommit time.Time) time.Duration {
	if u.dirtySince.IsZero() {
		return eraseLatest
	}
	u.store.mu.Lock()
	bytes, short := u.store.space.tableBytes+eraseFixedBytes, u.store.space.short()
	u.store.mu.Unlock()
	cost := time.Duration(float64(bytes) / eraseBytesPerDay * float64(24*time.Hour))
	delay := min(max(u.spentUntil.Add(cost).Sub(u.dirtySince), eraseSoonest), eraseLatest)
	if short { // erasing is what gives the space of acked events back
		delay = min(delay, whileShort.Wait(u.inVain))
	} else {
		u.inVain = 0
	}
	wait, untilQuiet := time.Until(u.dirtySince.Add(delay)), time.Until(lastCommit.Add(eraseAfterQuiet))
	if wait > -eraseGrace {
		wait = max(wait, untilQuiet)
	}
	// A drain has paid for it, but must end first: all transactions wait while Badger erases.
	if u.deleted*deletedKeyBytes >= max(bytes/4, worthReclaiming) {
		wait = min(wait, max(time.Until(u.dirtySince.Add(eraseSoonest)), untilQuiet))
	}
	if wait > 0 {
		return wait
	}
	if !u.erase() {
		return eraseGrace
	}
	u.inVain++
	saved := min(time.Since(u.spentUntil), eraseSavings)
	u.spentUntil = time.Now().Add(min(cost-saved, 0))
	return eraseLatest
}

// erase drops a key written for the purpose. That is Badger's only call that
// flushes the log and merges it into the tables, which is what loses deleted values.
func (u *upkeep) erase() bool {
	defer u.store.watchdog.Working("store", watchdog.Usual)()
	u.background.Wait()
	bytes, _, room := u.measure()
	if !room || !u.store.checkpoint(map[string][]byte{eraseKey: {0}}) {
		return false
	}
	err := errors.Join(rewriting(bytes, func() error { return u.store.db.DropPrefix([]byte(eraseKey)) }), u.store.wal.close())
	u.measure()
	u.store.mu.Lock()
	defer u.store.mu.Unlock()
	if err != nil {
		u.store.fail(err)
		return false
	}
	u.store.space.adoptNewestLog()
	u.dirtySince, u.deleted, u.trimAt = time.Time{}, 0, time.Now().Add(buffersLinger)
	return true
}

// trimIfDue gives an erasure's megabytes back, which an idle agent would else keep
// for minutes. It returns how long to wait before asking again.
func (u *upkeep) trimIfDue() time.Duration {
	if u.trimAt.IsZero() {
		return eraseLatest
	}
	if wait := time.Until(u.trimAt); wait > 0 {
		return wait
	}
	u.trimAt = time.Time{}
	debug.FreeOSMemory()
	return eraseLatest
}

func (u *upkeep) finish() {
	u.background.Wait()
	if bytes, _, _ := u.measure(); u.dirtySince.IsZero() || bytes > eraseAtCloseUpTo || !u.erase() {
		u.store.checkpoint(nil)
	}
}
