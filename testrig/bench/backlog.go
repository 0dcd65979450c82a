package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
)

const (
	goalPeakMemory = 96 * megabyte
	goalRestart    = time.Second
)

// outage is a reason for messages to pile up.
type outage struct {
	name string
	way  direction
	// start runs the gateway without the part that is out.
	start  func(ctx context.Context, c *cellpost, settings []string) error
	queued func(protocol.Status) int
}

var outages = []outage{
	{"Events, no broker", in, startWithoutBroker, func(s protocol.Status) int { return s.UnackedEvents }},
	{"Sends, no modem", out, startWithoutModem, func(s protocol.Status) int { return s.QueueDepth }},
}

func startWithoutBroker(_ context.Context, c *cellpost, settings []string) error {
	proxy, err := c.proxy()
	if err != nil {
		return err
	}
	proxy.Cut()
	return c.start(c.port, proxy.URL(), settings...)
}

func startWithoutModem(ctx context.Context, c *cellpost, settings []string) error {
	if err := c.start(filepath.Join(c.dir, "no-modem"), c.broker.URL(), settings...); err != nil {
		return err
	}
	return c.awaitLink(ctx)
}

func (b *bench) backlog(ctx context.Context) error {
	// The default ceilings are raised only for a backlog that would reach them.
	room := []string{
		fmt.Sprint("outbox.max_depth = ", max(b.defaults.Outbox.MaxDepth, b.Backlog)),
		fmt.Sprint("retention.max_events = ", max(b.defaults.Retention.MaxEvents, 2*b.Backlog)),
	}
	header(fmt.Sprint(b.Backlog, " queued"), "Fill", "Peak resident", "Start after kill -9", "Start after SIGTERM", "Drain")
	for _, o := range outages {
		err := b.onStand(ctx, usb.options(), func(s *stand) error {
			c, err := b.installCellpost(s)
			if err != nil {
				return err
			}
			return (&backlogTrial{cellpost: c, outage: o, size: b.Backlog, settings: room, drainLimit: b.Drain}).run(ctx)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", o.name, err)
		}
	}
	note("Goals: under %s, and under %v from exec to a status that shows them all. The peak is that of all four processes. "+
		"The drain runs from exec, with rate limits lifted, for as long as --drain allows.", showBytes(goalPeakMemory), goalRestart)
	return nil
}

// backlogTrial takes one backlog through its life.
type backlogTrial struct {
	*cellpost
	outage     outage
	size       int
	settings   []string
	drainLimit time.Duration
	peak       float64
}

func (t *backlogTrial) run(ctx context.Context) error {
	fill, err := t.fill(ctx)
	if err != nil {
		return err
	}
	afterKill, err := t.restart(ctx, func() error { t.agent.Kill(); return nil })
	if err != nil {
		return err
	}
	afterStop, err := t.restart(ctx, t.agent.Stop)
	if err != nil {
		return err
	}
	drained, drain, err := t.drain(ctx)
	if err != nil {
		return err
	}
	row(t.outage.name, t.showProgress(t.size, fill), judged(showBytes(t.peak), t.peak < goalPeakMemory),
		judged(showTime(afterKill), afterKill < goalRestart), judged(showTime(afterStop), afterStop < goalRestart), t.showProgress(drained, drain))
	return nil
}

func (t *backlogTrial) fill(ctx context.Context) (time.Duration, error) {
	if err := t.outage.start(ctx, t.cellpost, t.settings); err != nil {
		return 0, err
	}
	began, err := t.outage.way.offer(t.stand, ctx, plain.messages(t.size))
	if err != nil {
		return 0, err
	}
	// Asking the modem first spares the agent a stream of status requests.
	if err := t.awaitEmptyModem(ctx); err != nil {
		return 0, err
	}
	return t.untilAllShow(ctx, began)
}

func (t *backlogTrial) restart(ctx context.Context, stop func() error) (time.Duration, error) {
	if err := stop(); err != nil {
		return 0, err
	}
	began := time.Now()
	if err := t.agent.Start(); err != nil {
		return 0, err
	}
	return t.untilAllShow(ctx, began)
}

func (t *backlogTrial) untilAllShow(ctx context.Context, since time.Time) (time.Duration, error) {
	if err := t.awaitStatus(ctx, "the whole backlog to show", func(s protocol.Status) int { return t.size - t.outage.queued(s) }); err != nil {
		return 0, err
	}
	return time.Since(since), t.notePeak()
}

// drain restarts the agent, so that no backoff from the outage is counted. It
// returns how many messages came out in the time that it took.
func (t *backlogTrial) drain(ctx context.Context) (count int, took time.Duration, err error) {
	if err := t.agent.Stop(); err != nil {
		return 0, 0, err
	}
	began := time.Now()
	if err := t.start(t.port, t.broker.URL(), slices.Concat(t.settings, noRateLimits)...); err != nil {
		return 0, 0, err
	}
	limited, cancel := context.WithTimeout(ctx, t.drainLimit)
	defer cancel()
	end := t.outage.way.end(t.stand)
	if _, err := end.wait(limited); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return 0, 0, err
	}
	missing, last, _ := end.state() // settle reports a fault
	if missing > 0 {
		last = time.Now()
		end.excuse()
		t.answered.excuse()
	}
	if err := t.settle(ctx); err != nil {
		return 0, 0, err
	}
	return t.size - missing, last.Sub(began), t.notePeak()
}

func (t *backlogTrial) showProgress(count int, took time.Duration) string {
	text := showTime(took) + ", " + showRate(float64(count)/took.Seconds())
	if count < t.size {
		return fmt.Sprintf("**cut short** at %d: %s", count, text)
	}
	return text
}

func (t *backlogTrial) notePeak() error {
	peak, err := memoryOf(t.agent.PID(), "VmHWM")
	t.peak = max(t.peak, peak)
	return err
}
