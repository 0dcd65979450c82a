package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/disk"
	"github.com/cellpost/cellpost/agent/watchdog"
)

// Format is the version of all that is stored: Badger's files, the tables'
// names and their records. A change needs a new one, and a migration, unless it
// only adds a table or a field that an older release can do without.
const Format = 1

// Within data_dir, and within storeDir beside Badger's own files.
const (
	storeDir    = "store"
	lockFile    = "lock"
	formatFile  = "FORMAT"
	witnessFile = "WITNESS"
)

const memTableBytes = 1 << 20

// ErrNewerFormat is a store that a later release wrote. It is left untouched.
var ErrNewerFormat = errors.New("the store is of a newer format")

// Lock is the sole right to a data_dir.
type Lock struct {
	dataDir string
	file    *os.File
}

// Acquire makes dataDir if it is missing, and refuses one that is in use.
func Acquire(dataDir string) (*Lock, error) {
	if err := os.MkdirAll(dataDir, 0o750); err != nil {
		return nil, fmt.Errorf("make data_dir: %w", err)
	}
	dataDir, err := filepath.Abs(dataDir)
	if err == nil {
		dataDir, err = filepath.EvalSymlinks(dataDir) // as the kernel names mappings
	}
	if err != nil {
		return nil, fmt.Errorf("resolve data_dir: %w", err)
	}
	file, err := os.OpenFile(filepath.Join(dataDir, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("lock data_dir: %w", err)
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		file.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("another cellpost agent is already running on data_dir %s; stop it, or give this one its own", dataDir)
		}
		return nil, fmt.Errorf("lock data_dir %s: %w", dataDir, err)
	}
	return &Lock{dataDir: dataDir, file: file}, nil
}

// Release gives the data_dir up. Close the Store first.
func (l *Lock) Release() error { return l.file.Close() }

// Open opens the store of a data_dir, making or salvaging it if need be. With
// ErrFull it has changed nothing, and may be called again.
func Open(lock *Lock, log *slog.Logger, dog *watchdog.Watchdog) (*Store, error) {
	s := &Store{
		log: log, watchdog: dog, space: space{dir: filepath.Join(lock.dataDir, storeDir)},
		wake: clock.NewAlarm(), stopped: make(chan struct{}), fronts: map[string]front{},
	}
	s.dir = s.space.dir
	if err := s.openBadger(); err != nil {
		if errors.Is(err, unix.ENOSPC) {
			err = ErrFull
		}
		return nil, fmt.Errorf("open the store in %s: %w", s.dir, err)
	}
	s.snapshot, s.opened = s.db.NewTransaction(false), time.Now()
	awaitFlush(s.dir) // before the reserve takes the room for it
	var err error
	if s.reserve, err = openReserve(s.dir); err == nil {
		err = s.View(func(tx *Tx) {
			if value := tx.get(runningKey); value != nil {
				s.runningAtOpen = clock.Instant(binary.BigEndian.Uint64(value))
			}
		})
	}
	if err == nil {
		s.witness, err = os.OpenFile(filepath.Join(s.dir, witnessFile), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	s.runningAtOpen = max(s.runningAtOpen, attested(s.dir).Running)
	s.space.adoptNewestLog()
	s.reserve.grow(s.space.free())
	go s.commitLoop()
	return s, nil
}

func (s *Store) openBadger() error {
	if err := finishSalvage(s.dir); err != nil {
		return err
	}
	err := s.checkFormat()
	if lack := headroom - s.space.free(); err == nil && lack > 0 && !shrinkReserve(s.dir, lack) {
		err = ErrFull
	}
	if err == nil {
		err = inspect(s.dir)
	}
	if err == nil {
		if s.db, err = badger.Open(s.badgerOptions(s.dir)); err != nil && !isEnvironment(err) {
			err = damaged("Badger cannot open it: %v", err)
		}
	}
	if found, is := errors.AsType[damage](err); is {
		if err = s.salvage(found); err == nil {
			s.db, err = badger.Open(s.badgerOptions(s.dir))
		}
	}
	return err
}

// isEnvironment tells a fault of the machine from damage. Badger flattens
// most causes into text, so this has to read it.
func isEnvironment(err error) bool {
	return slices.ContainsFunc([]error{unix.EACCES, unix.EPERM, unix.EROFS, unix.ENOSPC, unix.ENOMEM, unix.EMFILE, unix.ENFILE, unix.EWOULDBLOCK},
		func(cause error) bool { return strings.Contains(err.Error(), cause.Error()) })
}

func (s *Store) checkFormat() error {
	text, err := os.ReadFile(filepath.Join(s.dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		if len(fileIDs(s.dir, ".sst"))+len(fileIDs(s.dir, ".mem")) > 0 {
			return damaged("its %s file is missing", formatFile)
		}
		return writeFormat(s.dir)
	}
	if err != nil {
		return err
	}
	switch format, _ := strconv.Atoi(strings.TrimSpace(string(text))); {
	case format > Format:
		return fmt.Errorf("%w (%d; this release reads %d): install the newer release again", ErrNewerFormat, format, Format)
	case format != Format:
		return damaged("its %s file is unreadable", formatFile)
	}
	return nil
}

func writeFormat(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := renameio.WriteFile(filepath.Join(dir, formatFile), fmt.Appendln(nil, Format), 0o600, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	return errors.Join(disk.SyncDir(dir), disk.SyncDir(filepath.Dir(dir)))
}

// badgerOptions suit a Pi: Badger's defaults reserve gigabytes and do not sync.
func (s *Store) badgerOptions(dir string) badger.Options {
	return badger.DefaultOptions(dir).
		WithSyncWrites(false). // see wal
		WithMemTableSize(memTableBytes).
		WithNumMemtables(2).
		WithValueThreshold(maxCommitBytes). // so the value log, which is hard to erase, stays empty
		WithValueLogFileSize(1 << 20).
		WithMaxLevels(2).
		WithBaseTableSize(256 << 10). // each costs 3 MB of garbage to write, but Badger keeps eight buffers of several times this
		WithBlockCacheSize(2 << 20).
		WithBloomFalsePositive(0.001). // each new key is looked for in dozens of tables
		WithCompression(options.Snappy).
		WithChecksumVerificationMode(options.OnBlockRead).
		WithNumCompactors(0).
		WithNumLevelZeroTables(1).
		WithNumLevelZeroTablesStall(1 << 20). // a disk too short to compact must not stall acks
		WithDetectConflicts(false).
		WithMetricsEnabled(false).
		WithBypassLockGuard(true).
		WithLogger(badgerLog{s.log})
}

// awaitFlush waits until every log but the current one has become a table.
func awaitFlush(dir string) {
	const patience = 10 * time.Second
	for end := time.Now().Add(patience); len(fileIDs(dir, ".mem")) > 1 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
}

// fileIDs lists the numbers of Badger's files of one kind, in order.
func fileIDs(dir, extension string) []int {
	entries, _ := os.ReadDir(dir)
	var ids []int
	for _, entry := range entries {
		if name, is := strings.CutSuffix(entry.Name(), extension); is {
			if id, err := strconv.Atoi(name); err == nil {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return ids
}

type badgerLog struct{ log *slog.Logger }

func (l badgerLog) Errorf(format string, args ...any) {
	l.log.Error("badger", "detail", strings.TrimSpace(fmt.Sprintf(format, args...)))
}
func (badgerLog) Warningf(string, ...any) {} // advice on cache sizes
func (badgerLog) Infof(string, ...any)    {}
func (badgerLog) Debugf(string, ...any)   {}
