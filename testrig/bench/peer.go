package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// peer is another gateway, tuned for speed.
type peer struct {
	name     string
	packages string   // Debian's
	needs    []string // patterns for the files that they install
	start    func(context.Context, *stand) error
}

var peers = []peer{smstools, gammu}

func (p peer) installed() bool {
	for _, pattern := range p.needs {
		if found, _ := filepath.Glob(pattern); len(found) == 0 { // the patterns are well-formed
			return false
		}
	}
	return true
}

// runPeer writes the settings, and runs the program on them until the stand closes.
func (s *stand) runPeer(settings []string, program string, args ...string) error {
	path := filepath.Join(s.dir, "peer.conf")
	if err := os.WriteFile(path, []byte(strings.Join(settings, "\n")+"\n"), 0o600); err != nil {
		return err
	}
	return s.runGroup(exec.Command(program, append(args, "-c", path)...))
}

// runGroup starts a process in a group of its own, so that its children end with it.
func (s *stand) runGroup(process *exec.Cmd) error {
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	if err := process.Start(); err != nil {
		return fmt.Errorf("start %s: %w", process.Path, err)
	}
	s.atClose(func() {
		_ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL) // fails only if all have gone
		_ = process.Wait()
	})
	return nil
}
