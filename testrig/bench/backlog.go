package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/harness"
)

const (
	goalFirstOut = time.Second
	goalCost     = 1.5 // times that on an empty store
	goalDrain    = 0.9 // of a plain publisher's rate
	goalDiskLeft = 0.25
	// diskWait is how long the disk may take to be given back.
	diskWait = 30 * time.Second
	// referenceMessages keep a store as good as empty, yet take in some compactions.
	referenceMessages = 10000
)

func goalPeakResident(events int) float64 {
	if events <= 100000 {
		return 96 * megabyte
	}
	return 150 * megabyte
}

// pileUp is the life of one backlog of events.
type pileUp struct {
	size                          int
	fill                          time.Duration
	cost, emptyCost               cost // of one message
	peak                          float64
	firstOut                      time.Duration
	drain, plainRate              float64 // a second
	drainBusy                     float64 // the share of a core that the gateway took meanwhile
	emptyDisk, fullDisk, diskLeft float64
}

// stillTaken is the share of the backlog's disk that has not been given back.
func (p pileUp) stillTaken() float64 { return (p.diskLeft - p.emptyDisk) / (p.fullDisk - p.emptyDisk) }

func (b *bench) backlog(ctx context.Context) error {
	piles := make([]pileUp, len(b.Backlog))
	columns := []string{"Events queued"}
	for i, size := range b.Backlog {
		piles[i].size, columns = size, append(columns, fmt.Sprint(size))
		if err := b.pileUp(ctx, &piles[i]); err != nil {
			return during(columns[i+1], err)
		}
	}
	b.header(append(columns, "Goal")...)
	row := func(name, goal string, cell func(pileUp) string) {
		cells := []string{name}
		for _, p := range piles {
			cells = append(cells, cell(p))
		}
		b.row(append(cells, goal)...)
	}
	dearer := func(full, empty time.Duration) string {
		ratio := full.Seconds() / empty.Seconds()
		return judged(fmt.Sprintf("%s against %s, %s", showTime(full), showTime(empty), showTimes(ratio)), ratio <= goalCost)
	}
	row("Filled at", absent, func(p pileUp) string { return showRate(float64(p.size) / p.fill.Seconds()) })
	row("Peak resident", "96 MB up to 100000, then 150 MB", func(p pileUp) string { return judged(showBytes(p.peak), p.peak <= goalPeakResident(p.size)) })
	row("A message's CPU time, and on an empty store", "at most "+showTimes(goalCost), func(p pileUp) string { return dearer(p.cost.cpu, p.emptyCost.cpu) })
	row("A message's time, and on an empty store", "at most "+showTimes(goalCost), func(p pileUp) string { return dearer(p.cost.elapsed, p.emptyCost.elapsed) })
	row("From exec after kill -9 to the first event out", "at most "+goalFirstOut.String(), func(p pileUp) string { return judged(showTime(p.firstOut), p.firstOut <= goalFirstOut) })
	row("Drained at, and from a plain publisher", "at least "+showTimes(goalDrain), func(p pileUp) string {
		return judged(fmt.Sprintf("%s against %s, %s", showRate(p.drain), showRate(p.plainRate), showTimes(p.drain/p.plainRate)), p.drain >= goalDrain*p.plainRate)
	})
	row("The gateway's CPU meanwhile, of one core", absent, func(p pileUp) string { return fmt.Sprintf("%.0f%%", 100*p.drainBusy) })
	row("Disk when empty, full and drained", "at most "+showTimes(goalDiskLeft)+" of the growth stays", func(p pileUp) string {
		return judged(showBytes(p.emptyDisk)+", "+showBytes(p.fullDisk)+", "+showBytes(p.diskLeft), p.stillTaken() <= goalDiskLeft)
	})
	b.note("The broker is cut off while the events come. A message's cost is that of the last quarter of them. The plain publisher has its events ready "+
		"in memory, and the same subscriber acks each. The disk is read up to %v after the drain, and still holds the fingerprints that retention.ids keeps.", diskWait)
	return nil
}

func (b *bench) pileUp(ctx context.Context, p *pileUp) error {
	// The default ceiling is raised only for a backlog that would reach it.
	room := withSettings(fmt.Sprint("retention.max_events = ", max(b.defaults.Retention.MaxEvents, 2*p.size)))
	return b.onCellpost(ctx, usb.options(), and(overMQTT, withProxy, room), func(c *cellpost) (err error) {
		if err := b.fill(ctx, c, p); err != nil {
			return err
		}
		if err := c.drain(ctx, p); err != nil {
			return err
		}
		harness.Await(diskWait, func() bool {
			p.diskLeft = spaceUsedBy(c.agent.DataDir)
			return p.stillTaken() <= goalDiskLeft || ctx.Err() != nil
		})
		if err := c.notePeak(p); err != nil {
			return err
		}
		p.plainRate, err = b.plainPublisherRate(ctx, min(p.size, 10*referenceMessages))
		return err
	})
}

func (b *bench) fill(ctx context.Context, c *cellpost, p *pileUp) error {
	c.proxy.Cut()
	p.emptyDisk = spaceUsedBy(c.agent.DataDir)
	last := p.size / 4 // long enough to take in a compaction
	early, err := c.queueEvents(ctx, p.size-last, p.size-last)
	if err != nil {
		return err
	}
	late, err := c.queueEvents(ctx, last, p.size)
	if err != nil {
		return err
	}
	p.fill, p.cost, p.fullDisk = early.elapsed+late.elapsed, late.each(last), spaceUsedBy(c.agent.DataDir)
	return cmp.Or(c.notePeak(p), b.onCellpost(ctx, usb.options(), and(overMQTT, withProxy), func(empty *cellpost) error {
		empty.proxy.Cut()
		empty.relent() // they are never let out
		count := min(last, referenceMessages)
		used, err := empty.queueEvents(ctx, count, count)
		p.emptyCost = used.each(count)
		return err
	}))
}

// queueEvents adds to the backlog, up to total.
func (c *cellpost) queueEvents(ctx context.Context, count, total int) (cost, error) {
	pdus := c.expectIncoming(plain.messages(count))
	return costOf(c, func() error {
		c.modem.Deliver(pdus...)
		// Asking the modem first spares the agent a stream of status requests.
		if err := c.awaitEmptyModem(ctx); err != nil {
			return err
		}
		return c.awaitStatus(ctx, "the whole backlog to show", func(s protocol.Status) int { return total - s.UnackedEvents })
	})
}

func (c *cellpost) drain(ctx context.Context, p *pileUp) error {
	c.kill()
	c.brokerURL = c.broker.URL()
	began := time.Now()
	if err := c.launch(); err != nil {
		return err
	}
	used, err := costOf(c, func() error { return c.settle(ctx) })
	if err != nil {
		return err
	}
	p.drainBusy = used.cpu.Seconds() / used.elapsed.Seconds()
	first, last := c.handedOff.span()
	p.firstOut, p.drain = first.Sub(began), float64(p.size)/last.Sub(first).Seconds()
	return c.awaitAcks(ctx)
}

func (c *cellpost) notePeak(p *pileUp) error {
	peak, err := c.peakResident()
	p.peak = max(p.peak, peak)
	return err
}
