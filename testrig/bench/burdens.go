package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

// burden is a crowd of unfinished messages, which should not slow the others down.
type burden struct {
	name string
	// share is how many there are for each of --load.
	share float64
	// lay puts it on the gateway. The lift that it returns, if any, has them all finish.
	lay func(c *cellpost, ctx context.Context, count int) (lift func() error, err error)
}

var allBurdens = []burden{
	{"scheduled", 1, (*cellpost).schedule},
	{"retrying", 1, (*cellpost).refuseOnce},
	{"awaiting reports", 0.1, (*cellpost).withholdReports},
	{"half-assembled", 0.05, (*cellpost).withholdParts},
	{"unfinished", 0, func(*cellpost, context.Context, int) (func() error, error) { return nil, nil }}, // to compare with
}

// borne is how a gateway did under a burden.
type borne struct {
	count          int
	laying, lifted cost // of one message
	paces          paces
	idle, peak     float64
	restart        time.Duration
	requests       requestTable
}

// burdens lays them all at once, for which only CPU time is shown, and then times one gateway at a time.
func (b *bench) burdens(ctx context.Context) error {
	results := make([]borne, len(allBurdens))
	var laying sync.WaitGroup
	var turn sync.Mutex
	laying.Add(len(allBurdens))
	attachments := and(fullyAttached, withSettings(`retry.after_attempts = 1`, `retry.delay = "24h"`, `inbox.reassembly_timeout = "24h"`,
		fmt.Sprint("outbox.max_depth = ", max(b.defaults.Outbox.MaxDepth, 2*b.Load))))
	err := sideBySide(allBurdens, func(i int, load burden) error {
		result, laid := &results[i], sync.OnceFunc(laying.Done)
		defer laid()
		result.count = int(load.share * float64(b.Load))
		return during(load.name, b.onCellpost(ctx, usb.options(), attachments, func(c *cellpost) error {
			var lift func() error
			used, err := costOf(c, func() (err error) {
				lift, err = load.lay(c, ctx, result.count)
				return err
			})
			if laid(); err != nil {
				return err
			}
			result.laying = used.each(max(result.count, 1))
			laying.Wait()
			turn.Lock()
			defer turn.Unlock()
			return b.bear(ctx, c, result, lift, i == 0)
		}))
	})
	b.showBurdens(results)
	return err
}

func (b *bench) bear(ctx context.Context, c *cellpost, result *borne, lift func() error, withRequests bool) (err error) {
	const idleWatch = 2 * time.Second
	if result.paces, err = b.measureBothWays(ctx, c.stand, plain, wideEffort); err != nil {
		return err
	}
	if err := c.awaitAcks(ctx); err != nil {
		return err
	}
	var unread, unanswered error
	result.idle, err = idleShare(ctx, c, idleWatch)
	if withRequests {
		unanswered = b.timeRequests(ctx, c, atTheGateway, &result.requests)
	}
	result.peak, unread = c.peakResident()
	if err := cmp.Or(err, unanswered, unread); err != nil {
		return err
	}
	c.kill()
	began := time.Now()
	if err := c.start(ctx); err != nil {
		return err
	}
	if err := c.warmUp(ctx); err != nil {
		return err
	}
	if result.restart = time.Since(began); lift == nil {
		return nil
	}
	used, err := costOf(c, lift)
	result.lifted = used.each(result.count)
	return err
}

func (b *bench) showBurdens(results []borne) {
	name := func(i int) string { return fmt.Sprint(results[i].count, " ", allBurdens[i].name) }
	b.header(append([]string{"Messages over MQTT, beside"}, costColumns...)...)
	for i, r := range results {
		b.row(append([]string{name(i)}, r.paces.cellsWithCPU()...)...)
	}
	b.header("The crowd itself", "CPU to take each", "Time to finish each", "Idle CPU", "Peak resident", "From kill -9 to a message each way")
	for i, r := range results[:len(results)-1] {
		b.row(name(i), showTime(r.laying.cpu), exactly(r.lifted.elapsed.Seconds()).show(showSeconds), showShare(r.idle), showBytes(r.peak), exactly(r.restart.Seconds()).show(showSeconds))
	}
	b.showRequests("Requests, beside "+name(0), results[0].requests)
}

func (c *cellpost) submitAndSettle(ctx context.Context, messages []message) error {
	if err := c.submit(ctx, messages); err != nil {
		return err
	}
	return c.settle(ctx)
}

func (c *cellpost) schedule(ctx context.Context, count int) (func() error, error) {
	return nil, c.submitAndSettle(ctx, plain.but(message{later: true, awaited: protocol.StateQueued}).messages(count))
}

func (c *cellpost) refuseOnce(ctx context.Context, count int) (func() error, error) {
	const congestion = 42
	c.recordSubmissions(func(modemsim.Submission) modemsim.Outcome { return modemsim.Outcome{Error: congestion} })
	defer c.recordSubmissions(takeAll)
	return nil, c.submitAndSettle(ctx, plain.but(message{awaited: protocol.StateFailedRetryable}).messages(count))
}

func (c *cellpost) withholdReports(ctx context.Context, count int) (func() error, error) {
	c.recordSubmissions(func(modemsim.Submission) modemsim.Outcome { return modemsim.Outcome{NoReport: true} })
	defer c.recordSubmissions(takeAll)
	ids := map[string]string{} // by recipient
	for _, m := range plain.but(message{report: true}).messages(count) {
		command := m.command()
		ids[m.number] = command.ID
		c.sent.expect(m.key())
		if err := c.backend.command(ctx, command, expectation{state: protocol.StateSent}); err != nil {
			return nil, err
		}
	}
	return func() error {
		// Nothing holds reports back on an unpaced line, and the agent keeps only a few thousand in memory.
		const delivered, atOnce = 0, 1000
		for i, sent := range c.modem.Submissions()[:count] {
			c.backend.expect(ids[sent.To], expectation{state: protocol.StateDelivered, answered: true})
			if c.modem.Report(sent, delivered); i%atOnce == 0 {
				if err := c.settle(ctx); err != nil {
					return err
				}
			}
		}
		return c.settle(ctx)
	}, c.settle(ctx)
}

func (c *cellpost) withholdParts(ctx context.Context, count int) (func() error, error) {
	messages, withheld := tenParts.messages(count), []string(nil)
	for _, m := range messages {
		pdus := c.modem.Compose(m.number, m.text)
		c.modem.Deliver(pdus[:len(pdus)/2]...)
		withheld = append(withheld, pdus[len(pdus)/2:]...)
	}
	return func() error {
		for _, m := range messages {
			c.handedOff.expect(m.key())
		}
		c.modem.Deliver(withheld...)
		return c.settle(ctx)
	}, c.settle(ctx)
}
