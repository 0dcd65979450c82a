package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

// programs are a peer's processes. Each has a group of its own, so that its
// children end with it.
type programs struct {
	// launch starts them, by run.
	launch  func(context.Context) error
	stand   *stand
	running []*exec.Cmd
}

// installPeer writes the settings, and returns their path.
func (s *stand) installPeer(settings []string) (*programs, string, error) {
	p, path := &programs{stand: s}, s.path("peer.conf")
	s.daemon = p
	s.atClose(p.kill)
	return p, path, os.WriteFile(path, []byte(strings.Join(settings, "\n")+"\n"), 0o600)
}

func (p *programs) start(ctx context.Context) error { return p.launch(ctx) }

func (p *programs) run(program string, args ...string) error {
	launcher, err := p.stand.launcher(program)
	if err != nil {
		return err
	}
	return p.adopt(exec.Command(launcher, args...))
}

func (p *programs) adopt(process *exec.Cmd) error {
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	if err := process.Start(); err != nil {
		return fmt.Errorf("start %s: %w", process.Path, err)
	}
	p.running = append(p.running, process)
	return nil
}

func (p *programs) kill() {
	for _, process := range p.running {
		_ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL) // fails only if all have gone
	}
	for _, process := range p.running {
		_ = process.Wait()
		sweepAfter(process.Process.Pid)
	}
	p.running = nil
}

// sweepAfter removes what a killed gammu or smstools leaves outside its folder.
func sweepAfter(pid int) {
	_ = os.Remove(fmt.Sprintf("/tmp/mm_smsd_%d.sem", pid))
	segments, _ := os.ReadFile("/proc/sysvipc/shm") // a kernel without it has none
	for line := range strings.Lines(string(segments)) {
		var key, id, mode, size, creator int
		if _, err := fmt.Sscan(line, &key, &id, &mode, &size, &creator); err == nil && creator == pid {
			_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil)
		}
	}
}

func (p *programs) pids() (all []int) {
	for _, process := range p.running {
		all = append(all, membersOf(process.Process.Pid)...)
	}
	return all
}

func (s *stand) makeFolders(names ...string) error {
	for _, name := range names {
		if err := os.Mkdir(s.path(name), 0o700); err != nil {
			return err
		}
	}
	return nil
}

// submitBySpool renames each file into place, so that none is read half-written.
func (s *stand) submitBySpool(folder string, file func(message) (name, content string)) {
	s.submit = func(_ context.Context, messages []message) error {
		for _, m := range messages {
			name, content := file(m)
			draft := s.path(rand.Text())
			if err := os.WriteFile(draft, []byte(content), 0o600); err != nil {
				return err
			}
			if err := os.Rename(draft, filepath.Join(s.path(folder), name)); err != nil {
				return err
			}
		}
		return nil
	}
}

// watchSpool takes a file for handed off as soon as read finds a text in it.
func (s *stand) watchSpool(folder string, read func(name, content string) message) error {
	taken := map[string]bool{}
	return s.watchWrites(folder, func(path string) {
		if at := time.Now(); !taken[path] {
			content, _ := os.ReadFile(path) // a lock file may be gone already
			if m := read(filepath.Base(path), string(content)); m.text != "" {
				taken[path] = true
				s.handedOff.record(m.key(), at)
			}
		}
	})
}

func (s *stand) watchWrites(folder string, written func(path string)) error {
	watcher, err := fsnotify.NewBufferedWatcher(1000)
	if err != nil {
		return err
	}
	s.atClose(func() { watcher.Close() })
	go func() {
		for event := range watcher.Events {
			if event.Has(fsnotify.Write) {
				written(event.Name)
			}
		}
	}()
	return watcher.Add(s.path(folder))
}
