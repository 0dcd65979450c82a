// Command bench measures the real cellpost binary against its targets, and beside
// gammu-smsd, smstools and Kannel, on the simulated modem and Mosquitto. It prints
// Markdown. Compare figures only within one run, on a quiet machine.
//
// # Sections
//
// speed and wide need the machine to themselves, and run first, one after the other.
// stock, faults and idle mostly wait, and bytes only counts: they overlap each other
// and backlog, which takes each figure just beside the one that it is compared with.
// endurance runs last, alone, and only when asked for.
//
// # Method
//
// The network answers at once, so the figures are the gateway's share alone. "USB"
// is an unpaced pseudo-terminal; "UART" is paced at 115200 baud. cellpost has its
// default settings, with the rate limits lifted.
//
// Incoming delay runs from arrival at the modem to the hand-off: an event at the
// subscriber, a file, a row or a request. Outgoing delay runs from submission to the
// whole PDU at the modem. Each is the mean of the middle half of single messages, sent
// at uneven intervals. A rate is a burst's size over the time from its offer to its last
// message, likewise of up to seven bursts; a slow gateway or line gets smaller and fewer.
// A peer's clock starts only when it turns to the first message, so that its polling does not count twice.
// In the speed section the gateways take turns, and each figure is that of the middle round.
//
// The line's own time is that of the shortest dialogue that stores a message first.
// A slow card is played by strace, which holds each of the real binary's syncs back.
//
// Every message is unique. Outside the fault trials, one that is lost, altered or
// repeated fails the run. A missed target is marked, but does not change the exit status.
//
// # Needs
//
// Debian's mosquitto. What lacks one of the following is skipped, with a note. The peers:
// smstools and inotify-tools; gammu-smsd, libdbd-sqlite3 and sqlite3; kannel. Debian
// starts their daemons on installation, and none is needed: mask the units first. To see
// and slow down syncs: strace. For writes to the card: root, e2fsprogs and a loop device.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sys/unix"

	"github.com/cellpost/cellpost/agent/config"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

type flags struct {
	Sections []string      `default:"speed,wide,stock,faults,idle,bytes,backlog" enum:"speed,wide,stock,faults,idle,bytes,backlog,endurance" help:"What to measure; endurance is the other choice."`
	Rounds   int           `default:"3" help:"speed: how often each gateway takes its turn."`
	Samples  int           `default:"60" help:"Single messages for each delay; fewer where that would be slow."`
	Burst    int           `default:"500" help:"Messages for each rate; fewer where that would be slow."`
	Load     int           `default:"100000" help:"wide: messages scheduled or retrying. A tenth as many await reports, and a twentieth are half-assembled."`
	Watch    time.Duration `default:"100s" help:"faults: how long to watch after one; twice that for a lost answer."`
	Idle     int           `default:"5" help:"idle: minutes to watch. The first has the last writes."`
	Singles  int           `default:"3000" help:"bytes: messages each way."`
	Backlog  []int         `default:"1000000,100000" help:"backlog: events to queue."`
	Endure   int           `default:"1000000" help:"endurance: messages each way. A mishap comes about every 30 s, so each kind needs some 200000."`
	Chart    string        `type:"path" placeholder:"FILE" help:"Draw the speed section in this SVG file."`
	Dir      string        `default:"/var/tmp" type:"existingdir" help:"Where to work. It must be on a real disk, or syncs cost nothing."`
}

// Validate is called by kong.
func (f flags) Validate() error {
	const fewest = 20 // of which parts are taken
	switch {
	case min(f.Rounds, f.Samples, f.Burst, f.Singles, f.Idle, f.Endure) < 1 || f.Watch <= 0:
		return errors.New("counts and times must be positive")
	case slices.Min(append([]int{f.Load}, f.Backlog...)) < fewest:
		return fmt.Errorf("--load and --backlog must be at least %d", fewest)
	case len(f.Sections) == 0:
		return errors.New("--sections names none")
	case inMemory(f.Dir):
		return fmt.Errorf("%s is in memory, where syncs cost nothing; give --dir a folder on a disk", f.Dir)
	case f.Chart != "" && unix.Access(filepath.Dir(f.Chart), unix.W_OK) != nil:
		return fmt.Errorf("--chart: %s is not a folder that can be written", filepath.Dir(f.Chart))
	case f.Chart != "" && !slices.Contains(f.Sections, "speed"):
		return errors.New("--chart needs the section speed")
	}
	return nil
}

// bench is one run, as one section sees it.
type bench struct {
	flags
	page
	workDir, binary string
	defaults        *config.Config
	races           []race // the speed section's
}

type section struct {
	name    string
	measure func(*bench, context.Context) error
}

// stages come one after another. The sections of one overlap.
var stages = [][]section{
	{{"speed", (*bench).speed}},
	{{"wide", (*bench).wide}},
	{{"stock", (*bench).stock}, {"faults", (*bench).faults}, {"idle", (*bench).idle}, {"bytes", (*bench).bytes}, {"backlog", (*bench).backlog}},
	{{"endurance", (*bench).endurance}},
}

func main() {
	var f flags
	kong.Parse(&f, kong.Name("bench"), kong.Description("Measure cellpost against its targets and its peers."))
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
	b := &bench{flags: f, page: page{os.Stdout}, workDir: workDir, binary: filepath.Join(workDir, "cellpost")}
	if err := harness.Build(b.binary); err != nil {
		return err
	}
	if b.defaults, err = config.Load(os.DevNull); err != nil {
		return err
	}
	if err := b.describeMachine(workDir); err != nil {
		return err
	}
	var failures []error
	for _, stage := range stages {
		chosen := slices.DeleteFunc(slices.Clone(stage), func(s section) bool { return !slices.Contains(f.Sections, s.name) })
		if failures = append(failures, b.runStage(ctx, chosen)); ctx.Err() != nil {
			return errors.New("interrupted")
		}
	}
	return errors.Join(failures...)
}

// runStage prints as it goes if there is one section, and else when all have ended.
func (b *bench) runStage(ctx context.Context, sections []section) error {
	if len(sections) == 1 {
		return b.runSection(ctx, sections[0], "alone")
	}
	if len(sections) > 1 {
		fmt.Fprintf(os.Stderr, "bench: %d sections run at once, and print when all have ended\n", len(sections))
	}
	pages := make([]bytes.Buffer, len(sections))
	err := sideBySide(sections, func(i int, s section) error {
		own := *b
		own.page = page{&pages[i]}
		return own.runSection(ctx, s, "beside others")
	})
	for i := range pages {
		fmt.Fprint(b.page, pages[i].String())
	}
	return err
}

func (b *bench) runSection(ctx context.Context, s section, company string) error {
	b.note("## %s", s.name)
	began := time.Now()
	err := s.measure(b, ctx)
	if err != nil && ctx.Err() == nil {
		b.note("**Failed:** %v", err)
	}
	b.note("This section took %v, %s.", time.Since(began).Round(time.Second), company)
	return during(s.name, err)
}
