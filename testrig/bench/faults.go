package main

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cellpost/cellpost/testrig/modemsim"
)

// peersTimers is longer than any peer waits before it retries, or gives up on a part.
const peersTimers = 100 * time.Second

// fault is one row of the table.
type fault struct {
	name   string
	line   line
	traced bool
	// try returns what came of it.
	try func(*trial, context.Context) (string, error)
}

// trial is one fault on one gateway.
type trial struct {
	*stand
	gateway gateway
	watch   time.Duration
	// onRead, if set, sees what the modem says.
	onRead atomic.Pointer[func(string)]
}

// faults runs every trial at once, since they mostly wait.
func (b *bench) faults(ctx context.Context) error {
	gateways := b.present([]gateway{ours}, stockPeers, []gateway{kannelWithStore})
	table := make([][]string, len(faults))
	err := sideBySide(faults, func(row int, f fault) error {
		table[row] = make([]string, len(gateways))
		return during(f.name, sideBySide(gateways, func(column int, g gateway) (err error) {
			if table[row][column], err = b.try(ctx, f, g); errors.Is(err, errNoStrace) {
				table[row][column], err = "needs strace", nil
			} else if err != nil {
				table[row][column] = "not observed"
			}
			return err
		}))
	})
	if b.Watch < peersTimers {
		b.note("**A watch under %v is too short to judge the peers:** \"lost\" may be late, and \"ok\" may yet be doubled.", peersTimers)
	}
	columns := []string{"One trial each"}
	for _, g := range gateways {
		columns = append(columns, g.name)
	}
	b.header(columns...)
	for row, f := range faults {
		b.row(append([]string{f.name}, table[row]...)...)
	}
	b.note("A kill is kill -9 of all its processes, and a new start. The outcome is counted %v after messages pass again, and %v after "+
		"a lost answer. Time to traffic runs from the modem being ready until a message has gone each way; cellpost's goal is %v. "+
		"A kill can race a peer's own write, so a cell may differ between runs.", b.Watch, 2*b.Watch, goalRecovery)
	return err
}

func (b *bench) try(ctx context.Context, f fault, g gateway) (outcome string, err error) {
	t := &trial{gateway: g, watch: b.Watch}
	// Uneven stages keep the modem out of step with a gateway's polling.
	modem := f.line.options()
	modem.BootTime = 2*time.Second + rand.N(time.Second)
	modem.SIMLoadTime = time.Second/2 + rand.N(time.Second/2)
	modem.RegisterTime = time.Second/2 + rand.N(time.Second/2)
	modem.Trace = func(fromHost bool, data []byte) {
		if see := t.onRead.Load(); see != nil && !fromHost {
			(*see)(string(data))
		}
	}
	if f.traced {
		g = g.traced(0)
	}
	if err := sleep(ctx, rand.N(b.Watch/10+1)); err != nil { // or all would start in one moment
		return "", err
	}
	err = b.onGateway(ctx, g, modem, func(s *stand) error {
		const finishWarmUp = 3 * time.Second // so that no kill repeats its messages
		if err := sleep(ctx, finishWarmUp); err != nil {
			return err
		}
		t.stand = s
		s.relent()
		outcome, err = f.try(t, ctx)
		_, _, unwatched := s.handedOff.state()
		return cmp.Or(err, unwatched)
	})
	return outcome, err
}

// moment is something that happens once.
type moment struct{ atomic.Bool }

func (m *moment) await(ctx context.Context, what string) error { return await(ctx, what, m.Load) }

// whenRead calls act as the modem first hands the gateway a PDU. act must not block.
func (t *trial) whenRead(pdu string, act func()) *moment {
	var came moment
	see := func(said string) {
		if !came.Load() && strings.Contains(said, pdu) {
			act()
			came.Store(true)
		}
	}
	t.onRead.Store(&see)
	return &came
}

// atStep calls act at the first command of a kind, before it is carried out or once it is done.
func (t *trial) atStep(command string, done bool, act func() modemsim.Verdict) *moment {
	var came moment
	t.modem.Intercept(func(step modemsim.Step) modemsim.Verdict {
		if came.Load() || step.Done != done || !strings.Contains(step.Command, command) || strings.HasSuffix(step.Command, "?") {
			return modemsim.Verdict{}
		}
		defer came.Store(true)
		return act()
	})
	return &came
}

// killer returns a kill that is quick enough for the modem's hooks.
func (t *trial) killer() func() {
	pids := t.daemon.pids()
	return func() {
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL) // revive makes sure
		}
	}
}

// revive starts the gateway again, and waits until it works, so that what is then
// missing is not just late.
func (t *trial) revive(ctx context.Context) error {
	t.daemon.kill()
	if err := sleep(ctx, time.Second); err != nil {
		return err
	}
	if err := t.daemon.start(ctx); err != nil {
		return err
	}
	for _, way := range []direction{out, in} {
		probe := plain.messages(1)
		if _, err := way.offer(t.stand, ctx, probe); err != nil {
			return err
		}
		if err := await(ctx, "traffic after the kill", func() bool { return fateOf(probe[0], way.end(t.stand).listed()) != lost }); err != nil {
			return err
		}
	}
	return nil
}

// The fates of a message, from the best to the worst.
const (
	whole    = "ok"
	inParts  = "ok, in parts"
	twice    = "**twice**"
	fragment = "**a fragment**"
	lost     = "**lost**"
)

// outcome is the worst fate of the messages, after a watch.
func (t *trial) outcome(ctx context.Context, watch time.Duration, way direction, messages ...message) (string, error) {
	err := sleep(ctx, watch)
	fates, worst := []string{whole, inParts, twice, fragment, lost}, 0
	for _, m := range messages {
		worst = max(worst, slices.Index(fates, fateOf(m, way.end(t.stand).listed())))
	}
	return fates[worst], err
}

// fateOf joins all that came from or to a message's number, since some peers hand on each part alone.
func fateOf(m message, arrivals []arrival) string {
	var text string
	var pieces int
	for _, a := range arrivals {
		if piece, its := strings.CutPrefix(a.key, message{number: m.number}.key()); its && piece != "" {
			text, pieces = text+piece, pieces+1
		}
	}
	switch {
	case text == m.text && pieces == 1:
		return whole
	case text == m.text:
		return inParts
	case text == "":
		return lost
	case len(text) > len(m.text):
		return twice
	}
	return fragment
}
