// Command bench measures the real cellpost binary against its goals, and beside
// smstools and gammu-smsd, on the simulated modem and Mosquitto. It prints
// Markdown. Compare figures only within one run, on a quiet machine.
//
// # Method
//
// The network answers at once, so the figures are the gateway's share alone. "USB"
// is an unpaced pseudo-terminal; "UART" is paced at 115200 baud.
//
// Incoming delay runs from arrival at the modem to the hand-off: an event at the
// subscriber, a file, or a row. Outgoing delay runs from submission to the whole
// PDU at the modem. Each is the mean of the middle half of single messages, sent
// at uneven intervals. A rate is a burst's size over the time to its last message,
// the median of three; a slow gateway or line gets smaller bursts.
//
// The line's own time is that of the shortest dialogue that stores a message first.
//
// Every message is unique, and one that is lost, altered or repeated fails the
// run. A missed goal is marked, but does not change the exit status.
//
// # Needs
//
// Debian's mosquitto. For the peers, which are otherwise skipped: smstools and
// inotify-tools; gammu-smsd, libdbd-sqlite3 and sqlite3. For disk wear: root,
// e2fsprogs and a loop device.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/cellpost/cellpost/agent/config"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

type flags struct {
	Sections []string      `default:"speed,footprint,backlog,recovery" enum:"speed,footprint,backlog,recovery" help:"What to measure."`
	Samples  int           `default:"25" help:"Single messages for each delay."`
	Burst    int           `default:"500" help:"Messages for each rate; fewer where that would be slow."`
	Singles  int           `default:"2000" help:"Messages each way for disk wear and mobile data."`
	Idle     time.Duration `default:"30s" help:"How long to watch an idle gateway."`
	Backlog  int           `default:"100000" help:"Messages to queue each way."`
	Drain    time.Duration `default:"20s" help:"Cut short a drain that takes longer, and check only what it has brought."`
	Dir      string        `default:"/var/tmp" type:"existingdir" help:"Where to work. It must be on a real disk, or syncs cost nothing."`
}

// Validate is called by kong.
func (f flags) Validate() error {
	if min(f.Samples, f.Burst, f.Singles, f.Backlog) < 1 || f.Drain <= 0 || f.Idle < 2*hurriedHeartbeat {
		return fmt.Errorf("counts and --drain must be positive, and --idle at least %v", 2*hurriedHeartbeat)
	}
	return nil
}

// bench is one run.
type bench struct {
	flags
	workDir, binary string
	defaults        *config.Config
	saySkippedDisk  sync.Once
}

var sections = map[string]func(*bench, context.Context) error{
	"speed":     (*bench).speed,
	"footprint": (*bench).footprint,
	"backlog":   (*bench).backlog,
	"recovery":  (*bench).recovery,
}

func main() {
	var f flags
	kong.Parse(&f, kong.Name("bench"), kong.Description("Measure cellpost against its goals and its peers."))
	if err := run(f); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(f flags) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // a closed output must not skip the clean-up of mounts and peers
	if !broker.HaveMosquitto() {
		return errors.New("mosquitto is not installed")
	}
	workDir, err := os.MkdirTemp(f.Dir, "cellpost-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(workDir)
	b := &bench{flags: f, workDir: workDir, binary: filepath.Join(workDir, "cellpost")}
	if err := harness.Build(b.binary); err != nil {
		return err
	}
	if b.defaults, err = config.Load(os.DevNull); err != nil {
		return err
	}
	if err := describeMachine(workDir); err != nil {
		return err
	}
	var failures []error
	for _, name := range f.Sections {
		fmt.Printf("\n## %s\n", name)
		began := time.Now()
		err := sections[name](b, ctx)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		if err != nil {
			note("**Failed:** %v", err)
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
		note("This section took %v.", time.Since(began).Round(time.Second))
	}
	return errors.Join(failures...)
}
