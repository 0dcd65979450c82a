package store

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cellpost/cellpost/agent/watchdog"
)

var (
	texts = NewTable[string]("texts")
	other = NewTable[string]("textz")
	due   = NewAgenda[int64]("due")
)

func tryOpen(dir string) (*Store, error) {
	lock, err := Acquire(dir)
	if err != nil {
		return nil, err
	}
	defer lock.Release() //nolint:errcheck // tests reopen at will
	return Open(lock, slog.New(slog.DiscardHandler), &watchdog.Watchdog{})
}

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := tryOpen(dir)
	must(t, err)
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, s *Store, key, value string) {
	t.Helper()
	must(t, s.Update(func(tx *Tx) error { texts.Put(tx, key, value); return nil }))
}

func contents(t *testing.T, s *Store) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, s.View(func(tx *Tx) {
		for _, key := range texts.Keys(tx, "", math.MaxInt) {
			all[key], _ = texts.Get(tx, key)
		}
	}))
	return all
}

// crashCopy is what kill -9 would leave of an open store.
func crashCopy(t *testing.T, dir string) string {
	t.Helper()
	to := t.TempDir()
	must(t, os.CopyFS(filepath.Join(to, storeDir), os.DirFS(filepath.Join(dir, storeDir))))
	return to
}

func TestTablesAgreeWithAMapThroughRollbacksAndReopening(t *testing.T) {
	for seed := range uint64(4) {
		random, dir, model := rand.New(rand.NewPCG(seed, 0)), t.TempDir(), map[string]string{}
		s := open(t, dir)
		for step := range 1500 {
			draft, rollBack := maps.Clone(model), random.IntN(5) == 0
			_, err := s.Stage(time.Duration(random.IntN(2))*time.Hour, func(tx *Tx) error {
				for range 4 {
					// Half of the runs grow the table far past its front, and then drain it.
					key, growing := fmt.Sprintf("%02d", random.IntN(30+int(seed%2)*970)), seed%2 == 1 && step < 300
					if got, _ := texts.Get(tx, key); got != draft[key] {
						t.Errorf("seed %d step %d: %q holds %q, want %q", seed, step, key, got, draft[key])
					}
					switch choice := random.IntN(4); {
					case choice == 0, choice == 2 && growing:
						draft[key] = fmt.Sprint(step)
						texts.Put(tx, key, draft[key])
						other.Put(tx, key, "noise")
					case choice == 1:
						if first, found := texts.First(tx); found && (step > 1000 || random.IntN(3) == 0) {
							key = first
						}
						delete(draft, key)
						texts.Delete(tx, key)
					default:
						from, limit := key[:random.IntN(3)], 1+random.IntN(5)*random.IntN(lookAhead/2)
						want := slices.DeleteFunc(slices.Sorted(maps.Keys(draft)), func(k string) bool { return k < from })
						if got := texts.Keys(tx, from, limit); !slices.Equal(got, want[:min(limit, len(want))]) {
							t.Errorf("seed %d step %d: Keys(%q, %d) = %q, of %q", seed, step, from, limit, got, want)
						}
					}
				}
				if rollBack {
					panic("rolled back")
				}
				return nil
			})
			if IsFault(err) != rollBack {
				t.Fatalf("seed %d step %d: %v", seed, step, err)
			}
			if !rollBack {
				model = draft
			}
			if step%500 == 499 {
				must(t, s.Close())
				s = open(t, dir)
			}
		}
		if got := contents(t, s); !maps.Equal(got, model) {
			t.Errorf("seed %d: holds %v, want %v", seed, got, model)
		}
		must(t, s.Close())
	}
}

func TestAReaderWaitsForTheSyncOfWhatItRead(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	defer s.Close()
	_, err := s.Stage(time.Hour, func(tx *Tx) error { texts.Put(tx, "k", "v"); return nil })
	must(t, err)
	must(t, s.Flush())
	crashed := open(t, crashCopy(t, dir))
	defer crashed.Close()
	if _, salvaged := crashed.Damage(); salvaged || contents(t, crashed)["k"] != "v" {
		t.Errorf("after a crash: %v, salvaged %v", contents(t, crashed), salvaged)
	}
}

func TestALongRunIsCompactedWithoutCompactors(t *testing.T) {
	s := open(t, t.TempDir())
	defer s.Close()
	for i := range 40000 {
		_, err := s.Stage(Soon, func(tx *Tx) error {
			texts.Put(tx, fmt.Sprint(i), strings.Repeat(fmt.Sprint(i*i), 100))
			texts.Delete(tx, fmt.Sprint(i-1000))
			return nil
		})
		must(t, err)
	}
	if tables := len(fileIDs(s.dir, ".sst")); s.space.logID < 25 || tables > 15 {
		t.Errorf("%d tables after %d logs", tables, s.space.logID)
	}
}

func TestDeletedValuesLeaveTheFilesAndRunningTimeAddsUp(t *testing.T) {
	dir := t.TempDir()
	const secret = "Zq7!xK2#vB9$mN4%"
	onDisk := func() bool {
		paths, _ := filepath.Glob(filepath.Join(dir, storeDir, "*"))
		return slices.ContainsFunc(paths, func(path string) bool {
			content, _ := os.ReadFile(path)
			return bytes.Contains(content, []byte(secret))
		})
	}
	synctest.Test(t, func(t *testing.T) {
		s := open(t, dir)
		put(t, s, "body", secret)
		time.Sleep(time.Minute)
		must(t, s.Close())
		time.Sleep(time.Hour)
		s = open(t, dir)
		defer s.Close()
		if got := time.Duration(s.Now()); got != time.Minute {
			t.Errorf("running time is %v", got)
		}
		time.Sleep(attestFor)
		synctest.Wait()
		crashed := open(t, crashCopy(t, dir))
		if got := time.Duration(crashed.Now()); got < time.Minute+attestFor-attestEvery || got > time.Minute+attestFor {
			t.Errorf("running time after a crash is %v", got)
		}
		must(t, crashed.Close())
		if !onDisk() {
			t.Fatal("the test cannot see a live value")
		}
		must(t, s.Update(func(tx *Tx) error { texts.Delete(tx, "body"); tx.Erase(); return nil }))
		time.Sleep(eraseSoonest + time.Second)
		synctest.Wait()
		if onDisk() {
			t.Error("the deleted value is still in a file")
		}
	})
}

func TestADrainIsNotInterruptedAndThenGivesItsSpaceBack(t *testing.T) {
	const steps, each = 200, 200 // a step takes Soon, so the drain outlasts eraseGrace
	dir, random := t.TempDir(), rand.NewChaCha8([32]byte{})
	synctest.Test(t, func(t *testing.T) {
		s := open(t, dir)
		defer s.Close()
		inSteps := func(change func(tx *Tx, key string), check func()) {
			for step := range steps {
				must(t, s.Update(func(tx *Tx) error {
					for i := range each {
						change(tx, NumberKey(uint64(step*each+i)))
					}
					return nil
				}))
				time.Sleep(Soon)
				check()
			}
		}
		body := make([]byte, 100)
		inSteps(func(tx *Tx, key string) { _, _ = random.Read(body); texts.Put(tx, key, fmt.Sprintf("%x", body)) }, func() {})
		var fresh int
		inSteps(func(tx *Tx, key string) { texts.Delete(tx, key); tx.Erase() }, func() {
			before := fresh
			if fresh = s.db.Levels()[0].NumTables; fresh < before {
				t.Fatal("the tables were rewritten in the middle of the drain")
			}
		})
		time.Sleep(eraseAfterQuiet)
		synctest.Wait()
		if left := s.db.Levels()[0].Size + s.db.Levels()[1].Size; left > 64<<10 {
			t.Errorf("%d bytes of tables are left", left)
		}
	})
}

func TestAnEntryThatPanicsDoesNotBlockTheAgenda(t *testing.T) {
	s := open(t, t.TempDir())
	defer s.Close()
	must(t, s.Update(func(tx *Tx) error {
		due.Add(tx, 1, "bad")
		due.Add(tx, 2, "good")
		due.Add(tx, 9, "later")
		return nil
	}))
	next, err := due.Work(s, 5, func(tx *Tx, id string) {
		texts.Put(tx, id, "handled")
		if id == "bad" {
			panic("bug")
		}
	}, func(tx *Tx, id string, _ error) { texts.Put(tx, id, "given up") })
	must(t, err)
	if got := contents(t, s); next != 9 || !maps.Equal(got, map[string]string{"bad": "given up", "good": "handled"}) {
		t.Errorf("next %d, contents %v", next, got)
	}
}

func TestASecondAgentAndANewerFormatAreRefused(t *testing.T) {
	dir := t.TempDir()
	lock, err := Acquire(dir)
	must(t, err)
	if _, err := Acquire(dir); err == nil || !strings.Contains(err.Error(), "already running") {
		t.Errorf("second lock: %v", err)
	}
	must(t, lock.Release())
	must(t, open(t, dir).Close())
	must(t, os.WriteFile(filepath.Join(dir, storeDir, formatFile), []byte("2\n"), 0o600))
	if _, err := tryOpen(dir); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("newer format: %v", err)
	}
	if aside, _ := filepath.Glob(filepath.Join(dir, storeDir+".*")); len(aside) > 0 {
		t.Errorf("a newer store was moved: %v", aside)
	}
}

// smallDisk mounts a tmpfs, and returns a function that fills it to the last byte.
func smallDisk(t *testing.T) (dir string, fill func() (free func())) {
	dir = t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=20m"); err != nil {
		t.Skip("needs the right to mount")
	}
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	filler := filepath.Join(dir, "filler")
	return dir, func() func() {
		if err := os.WriteFile(filler, make([]byte, 20<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
			t.Fatalf("the disk did not fill: %v", err)
		}
		return func() { must(t, os.Remove(filler)) }
	}
}

func TestCommitsOnAFullDiskSurviveACrashAndReturnToBadger(t *testing.T) {
	dir, fill := smallDisk(t)
	s := open(t, dir)
	put(t, s, "0", "deleted while the disk is full")
	free, model := fill(), map[string]string{}
	for i := 1; ; i++ {
		key, value := fmt.Sprint(i), strings.Repeat(fmt.Sprint(i%10), 2000)
		err := s.Update(func(tx *Tx) error { texts.Put(tx, key, value); texts.Delete(tx, fmt.Sprint(i/2)); return nil })
		if errors.Is(err, ErrFull) {
			break
		}
		must(t, err)
		model[key] = value
		delete(model, fmt.Sprint(i/2))
	}
	check := func(when string, s *Store) {
		if got := contents(t, s); !maps.Equal(got, model) || len(model) < 800 {
			t.Errorf("%s: %d records, want %d", when, len(got), len(model))
		}
	}
	check("while full", s)
	for _, damage := range []bool{false, true} {
		copied := crashCopy(t, dir)
		if damage {
			must(t, os.Remove(filepath.Join(copied, storeDir, formatFile)))
		}
		crashed := open(t, copied)
		check(fmt.Sprint("after a crash; salvaged ", damage), crashed)
		must(t, crashed.Close())
	}

	free()
	model["0"] = "newer than the reserve"
	for short := true; short; time.Sleep(time.Millisecond) {
		must(t, s.View(func(tx *Tx) { short = tx.SpaceShort() }))
	}
	put(t, s, "0", model["0"])
	must(t, s.Close())
	copied := crashCopy(t, dir)
	must(t, os.Remove(filepath.Join(copied, storeDir, reserveFile)))
	crashed := open(t, copied)
	defer crashed.Close()
	check("in Badger alone", crashed)
}

func FuzzReserve(f *testing.F) {
	f.Add([]byte{0, 0, 0, 1, 0xd2, 0x02, 0xef, 0x8d, 0})
	f.Fuzz(func(t *testing.T, content []byte) {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, reserveFile), content, 0o600))
		r, err := openReserve(dir)
		must(t, err)
		defer r.file.Close()
		if r.used > int64(len(content)) {
			t.Errorf("read %d bytes of %d", r.used, len(content))
		}
	})
}
