package store

import (
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Badger writes through mappings, which a full disk answers with SIGBUS. So its
// current log is allocated in advance, and it may begin the next only with
// headroom. Without that, commits go to the reserve.
const (
	logBytes = memTableBytes + 256<<10  // a full log and one more commit
	headroom = logBytes + memTableBytes // the next log, and the table made of this one
)

// SpacePoll is how often to look at a full disk: nothing announces free space.
const SpacePoll = 500 * time.Millisecond

// space accounts for the disk. The Store's mutex guards it.
type space struct {
	dir        string // Badger's
	tableBytes int64  // what a compaction may have to write again
	logID      int
	logFill    int64 // an upper bound, staged changes included
	unsynced   int64 // the staged part of logFill
	primed     int64 // how far the log has been written with zeros
	lastFree   int64
	lookedAt   time.Time
	blocked    bool // a staged batch fits nowhere
}

func (s *space) free() int64 {
	var fs unix.Statfs_t
	if unix.Statfs(filepath.Dir(s.dir), &fs) != nil {
		return 0
	}
	return int64(fs.Bavail) * fs.Bsize
}

// has is asked by most transactions, so it trusts a wide margin for a moment.
func (s *space) has(bytes int64) bool {
	const margin, moment = 256 << 20, 10 * time.Millisecond
	if s.lastFree < bytes+margin || time.Since(s.lookedAt) >= moment {
		s.lastFree, s.lookedAt = s.free(), time.Now()
	}
	return s.lastFree >= bytes
}

// short keeps room to ack everything and then compact: otherwise a store that
// had filled the disk could never shrink.
func (s *space) short() bool { return !s.has((s.tableBytes + headroom) * 3 / 2) }

func (s *space) canCompact() bool { return s.free() >= s.tableBytes+headroom }

func (s *space) logTakes(cost int64) bool {
	return s.logFill+cost < memTableBytes || s.has(headroom)
}

// admit reports whether a change will fit in Badger or the reserve. The caller holds s.mu.
func (s *Store) admit(cost int64) bool {
	fits := s.reserve.empty() && s.space.logTakes(cost) || s.reserve.room() >= s.space.unsynced+cost
	if !fits || s.space.blocked {
		return false
	}
	s.space.logFill += cost
	s.space.unsynced += cost
	return true
}

// committed notices that Badger has begun a new log.
func (s *space) committed(cost int64) (rotated bool) {
	s.unsynced -= cost
	if s.logFill < memTableBytes {
		return false
	}
	if _, err := os.Stat(s.logPath(s.logID + 1)); err != nil {
		return false
	}
	s.adoptLog(s.logID+1, cost)
	return true
}

func (s *space) logPath(id int) string { return logPath(s.dir, id) }

// adoptNewestLog is for after Badger has opened, or has been made to flush.
func (s *space) adoptNewestLog() {
	if ids := fileIDs(s.dir, ".mem"); len(ids) > 0 {
		s.adoptLog(ids[len(ids)-1], 0)
	}
}

func (s *space) adoptLog(id int, written int64) {
	s.logID, s.logFill, s.primed = id, written+s.unsynced, 0
	if allocate(s.logPath(id), logBytes) != nil {
		s.logFill = memTableBytes // so every commit asks for headroom
	}
	// With read-ahead the kernel backs the log with large pages, and each commit writes a whole one.
	advise(s.logPath(id), unix.MADV_RANDOM)
}

// primeLog writes out the zeros that lie just ahead in the log. The first write
// to a block that is only allocated costs a commit of the file system's journal;
// this way sixteen blocks share one. It is for the commit loop, between commits.
func (s *Store) primeLog() {
	const page, stretch = 4 << 10, 64 << 10
	s.mu.Lock()
	path, from := s.space.logPath(s.space.logID), s.space.primed
	due := from < min(s.space.logFill+page, memTableBytes)
	if due {
		s.space.primed += stretch
	}
	s.mu.Unlock()
	if !due {
		return
	}
	log, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return // all of this only saves wear
	}
	defer log.Close()
	_ = unix.Fadvise(int(log.Fd()), 0, 0, unix.FADV_RANDOM)
	block := make([]byte, page)
	for at := from; at < from+stretch; at += page {
		if _, err := log.ReadAt(block, at); err == nil {
			_, _ = log.WriteAt(block, at) // what was there, so no entry can be harmed
		}
	}
	_ = unix.Fdatasync(int(log.Fd()))
}

func allocate(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Fallocate(int(file.Fd()), 0, 0, size)
}
