package scenario

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cellpost/cellpost/agent/protocol"
)

// fill takes every free byte, now and whenever more appears, until free is called.
func fill(t *testing.T, dir string) (free func()) {
	file, err := os.Create(filepath.Join(dir, "filler"))
	must(t, err)
	take := func() {
		for block := make([]byte, 4096); ; {
			if _, err := file.Write(block); err != nil {
				return
			}
		}
	}
	take()
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			case <-time.After(5 * time.Millisecond):
				take()
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
		must(t, file.Truncate(0))
		must(t, file.Close())
	}
}

func TestADiskThatFillsAndIsFreedLosesNothing(t *testing.T) {
	t.Parallel()
	for name, mount := range map[string]func(*testing.T) string{
		"ext4": func(t *testing.T) string { return newCard(t, "24M").dir },
		"tmpfs": func(t *testing.T) string {
			need(t, canMount(), "root")
			dir := t.TempDir()
			must(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=12m"))
			t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
			return dir
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := mount(t)
			s := newStage(t, props{dataDir: filepath.Join(dir, "data"), settings: append([]string{`mqtt.heartbeat = "500ms"`}, unlimited...)})
			s.start()
			const backlog = 8000 // its acks need more than Badger's log holds
			for range backlog {
				s.receive(1)
			}
			s.awaitStatus("a backlog", func(status protocol.Status) bool { return status.UnackedEvents == backlog })

			free := fill(t, dir)
			s.awaitProblem("disk_low")
			for range 40 {
				s.receive(1)
			}
			s.startBackend()
			s.send(phone, 2)
			s.await("the backlog, and a refusal", func() bool { return s.oracle.open(true) == 41 && s.oracle.refused(protocol.CodeOutboxFull) > 0 })
			if stored, sent := s.modem.Stored(), len(s.modem.Submissions()); stored != 23 || sent != 0 {
				t.Errorf("on a full disk, %d messages are in the modem and %d were sent", stored, sent)
			}
			free()
			s.await("it to resume", func() bool { return s.drained(true) })

			// A restart on a full disk waits, and says why.
			must(t, s.agent.Stop())
			must(t, os.Truncate(filepath.Join(s.agent.DataDir, "store", "RESERVE"), 0))
			free = fill(t, dir)
			s.receive(1)
			s.start()
			s.awaitProblem("disk_low")
			free()
			s.finish(0)
			if starts := strings.Count(s.agent.Log(), "msg=starting"); starts != 2 || !s.agent.Running() {
				t.Errorf("the agent started %d times, and runs: %v", starts, s.agent.Running())
			}
		})
	}
}

func TestAStoreThatFillsItsOwnDiskEmptiesItAgain(t *testing.T) {
	t.Parallel()
	s := newStage(t, props{dataDir: filepath.Join(newCard(t, "16M").dir, "data")})
	s.start()
	for full := false; !full; {
		for range 2000 {
			s.receive(1)
		}
		s.awaitStatus("the messages, or a short disk", func(status protocol.Status) bool {
			full = len(status.Problems) > 0 && status.Problems[0].Code == "disk_low"
			return full || s.modem.Held() == 0
		})
	}
	s.startBackend()
	t.Log(s.finish(0))
}

func TestBodiesLeaveTheDisk(t *testing.T) {
	t.Parallel()
	s := newStage(t, props{})
	onDisk := func(text string) (found bool) {
		_ = filepath.WalkDir(s.agent.DataDir, func(path string, _ fs.DirEntry, _ error) error {
			content, _ := os.ReadFile(path) // directories and the socket have none
			found = found || bytes.Contains(content, []byte(text))
			return nil
		})
		return found
	}
	s.start()
	s.startBackend()
	s.receive(1)
	s.send(phone, 1)
	s.finish(0)
	if !onDisk("<in1>") || !onDisk("<out2>") {
		t.Fatal("the test cannot see the bodies")
	}
	must(t, s.agent.Stop())
	if onDisk("<in1>") || onDisk("<out2>") {
		t.Error("a body is still in data_dir")
	}
}
