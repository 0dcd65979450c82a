package hal

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	commandLimit = 2 * time.Minute
	commandGrace = 10 * time.Second
	tailBytes    = 512
)

// RunPowerCommand runs argv, without a shell, and kills it with its children
// after 2 minutes. When ctx ends first, the command gets 10 s more, so that a
// stop between its "off" and its "on" does not leave the modem without power.
// The error ends with the last of what the command printed.
func RunPowerCommand(ctx context.Context, argv []string) error {
	return runCommand(ctx, argv, commandLimit, commandGrace)
}

func runCommand(ctx context.Context, argv []string, limit, grace time.Duration) error {
	if len(argv) == 0 {
		return errors.New("power_cycle_command is empty")
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("power_cycle_command %s: %w", argv[0], err)
	}
	running, kill := context.WithCancelCause(context.WithoutCancel(ctx))
	defer kill(nil)
	defer time.AfterFunc(limit, func() {
		kill(fmt.Errorf("killed after %s: %w", limit, context.DeadlineExceeded))
	}).Stop()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(grace):
			kill(ctx.Err())
		case <-running.Done():
		}
	})()

	var output tail
	cmd := exec.CommandContext(running, argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // a child left in the background keeps the pipe open
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if cause := context.Cause(running); cause != nil {
		err = cause
	}
	if said := strings.TrimSpace(strings.ToValidUTF8(string(output), "")); said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return fmt.Errorf("power_cycle_command %s: %w", argv[0], err)
}

// tail keeps the last tailBytes written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-tailBytes):]
	return len(p), nil
}
