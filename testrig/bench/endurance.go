package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
)

const (
	// round is how many messages are under way in each direction.
	round = 1000
	// killsUntil is the share of the messages after which one process must carry on to the end.
	killsUntil = 0.4
)

// mishap is one kind of chaos.
type mishap struct {
	name    string
	kills   bool
	doubts  bool // it may leave one send UNCONFIRMED
	inflict func(*cellpost, context.Context) error
}

var mishaps = []mishap{
	{"agent kills", true, true, func(c *cellpost, ctx context.Context) error {
		c.kill()
		return c.start(ctx)
	}},
	{"broker cuts", false, false, func(c *cellpost, ctx context.Context) error {
		c.proxy.Cut()
		defer c.proxy.Restore()
		return sleep(ctx, rand.N(time.Second))
	}},
	{"modem restarts", false, true, func(c *cellpost, _ context.Context) error {
		c.modem.Restart()
		return nil
	}},
	{"broker restarts that lose its state", false, false, func(c *cellpost, _ context.Context) error { return c.broker.Restart(false) }},
}

// ordeal is the state of the endurance section.
type ordeal struct {
	*cellpost
	total     int
	passed    atomic.Int64 // each way
	inflicted []int        // by mishap
	readings  []reading    // of the last process
}

func (b *bench) endurance(ctx context.Context) error {
	modem := usb.options()
	modem.BootTime = 200 * time.Millisecond
	// A report that comes as the modem restarts is lost, and must not hold up a round for long.
	forgetful := withSettings(`retention.ids = "30s"`, `outbox.delivery_timeout = "5s"`)
	return b.onCellpost(ctx, modem, and(viaLibrary, withProxy, withAPI, forgetful), func(c *cellpost) error {
		c.backend.forgive(protocol.StateUnconfirmed, protocol.StateUndelivered)
		o := &ordeal{cellpost: c, total: b.Endure, inflicted: make([]int, len(mishaps))}
		running, stop := context.WithCancelCause(ctx)
		chaosEnded := make(chan struct{})
		go func() {
			defer close(chaosEnded)
			stop(o.chaos(running))
		}()
		err := o.traffic(running)
		if running.Err() != nil {
			err = context.Cause(running)
		}
		stop(nil)
		if <-chaosEnded; err != nil {
			return fmt.Errorf("after %d each way: %w; its log ends %q", o.passed.Load(), err, lastLines(c.agent.Log()))
		}
		if err := c.awaitAcks(ctx); err != nil { // a repeat would show meanwhile
			return err
		}
		return errors.Join(c.settle(ctx), o.show(b.page))
	})
}

// traffic has one incoming message in fifty in three parts, and a report for one outgoing in ten.
func (o *ordeal) traffic(ctx context.Context) error {
	threeParts := workload{characters: 190, alphabet: cyrillic}
	for left := o.total; left > 0; left -= round {
		count := min(left, round)
		incoming := slices.Concat(threeParts.messages(count/50), plain.messages(count-count/50))
		outgoing := slices.Concat(plain.but(message{report: true}).messages(count/10), plain.messages(count-count/10))
		if _, err := o.offerIncoming(ctx, incoming); err != nil {
			return err
		}
		if _, err := o.pass(ctx, outAndReported, outgoing); err != nil {
			return err
		}
		o.passed.Add(int64(count))
	}
	return nil
}

// chaos also takes the readings, since it alone knows which process is running.
func (o *ordeal) chaos(ctx context.Context) error {
	// Any closer, and the link's backoff would grow to a minute, and the run take hours.
	const readingsBetween, readEvery = 30, time.Second
	for turn := 0; ; turn++ {
		for range readingsBetween/2 + rand.N(readingsBetween) {
			if err := sleep(ctx, readEvery/2+rand.N(readEvery)); err != nil {
				return err
			}
			now, err := o.read(ctx)
			if err != nil {
				return err
			}
			o.readings = append(o.readings, now)
		}
		kind := turn % len(mishaps)
		if mishaps[kind].kills {
			if float64(o.passed.Load()) > killsUntil*float64(o.total) {
				continue
			}
			o.readings = nil
		}
		o.inflicted[kind]++
		if err := mishaps[kind].inflict(o.cellpost, ctx); err != nil {
			return during(mishaps[kind].name, err)
		}
	}
}

func (o *ordeal) show(p page) error {
	p.header(fmt.Sprint(o.total, " messages each way"), "")
	var doubts int
	for kind, m := range mishaps {
		if o.inflicted[kind] > 0 {
			p.row(m.name, fmt.Sprint(o.inflicted[kind]))
		} else {
			p.row(m.name, "**none: the run was too short**")
		}
		if m.doubts {
			doubts += o.inflicted[kind]
		}
	}
	unconfirmed := o.backend.timesForgiven(protocol.StateUnconfirmed)
	p.row("sends that ended UNCONFIRMED, and left at most once", judged(fmt.Sprint(unconfirmed), unconfirmed <= doubts))
	p.row("sends whose report did not come in time", fmt.Sprint(o.backend.timesForgiven(protocol.StateUndelivered)))
	p.note("The books closed after every %d: any other message that was lost, altered or doubled would have failed the section. "+
		"A kill or a modem restart may leave one send UNCONFIRMED. Kills stop after %.0f%% of the messages; the other mishaps go on.", round, 100*killsUntil)
	return showFlatness(p, o.readings)
}
