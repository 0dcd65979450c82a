package hal

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestCommandGetsItsArgumentsAsTheyAre(t *testing.T) {
	name := filepath.Join(t.TempDir(), "a $b; *")
	must(t, RunPowerCommand(t.Context(), []string{"touch", name}))
	if !exists(name) {
		t.Error("the argument was changed")
	}
}

func TestFailedCommandReportsItsLastWords(t *testing.T) {
	err := RunPowerCommand(t.Context(), []string{"sh", "-c", "seq 9999; echo no such hub >&2; exit 3"})
	if err == nil || !strings.Contains(err.Error(), "status 3") || !strings.HasSuffix(err.Error(), "no such hub") ||
		len(err.Error()) > 2*tailBytes {
		t.Fatal(err)
	}
}

func TestCommandThatCannotStart(t *testing.T) {
	if RunPowerCommand(t.Context(), nil) == nil {
		t.Error("ran nothing without complaint")
	}
	if err := RunPowerCommand(t.Context(), []string{"cellpost-no-such-program"}); !errors.Is(err, exec.ErrNotFound) {
		t.Error(err)
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if err := RunPowerCommand(stopped, []string{"true"}); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestEndlessCommandIsKilled(t *testing.T) {
	err := runCommand(t.Context(), []string{"sleep", "600"}, 10*time.Millisecond, time.Hour)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
}

// stopDuring runs script and cancels it once it has opened the pipe at "$0".
// It returns when every process has let go of that pipe.
func stopDuring(t *testing.T, script string, grace time.Duration) error {
	name := filepath.Join(t.TempDir(), "pipe")
	must(t, unix.Mkfifo(name, 0o600))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	gone := make(chan struct{})
	go func() {
		if pipe, err := os.Open(name); err == nil {
			stop()
			_, _ = io.Copy(io.Discard, pipe)
			pipe.Close()
			close(gone)
		}
	}()
	err := runCommand(ctx, []string{"sh", "-c", script, name}, patience, grace)
	await(t, "the command's children to end", gone)
	return err
}

func TestStopLetsACommandFinish(t *testing.T) {
	must(t, stopDuring(t, `exec 3>"$0"; sleep 0.1`, patience))
}

func TestStopKillsASlowCommandWithItsChildren(t *testing.T) {
	if err := stopDuring(t, `sleep 600 3>"$0" & wait`, time.Millisecond); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}
