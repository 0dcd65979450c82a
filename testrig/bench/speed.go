package main

import (
	"context"
	"fmt"
	"math"
	"time"
)

const (
	goalAddedDelay   = 0.5 // of what the best peer adds
	goalUSBRate      = 2.0 // of the best peer's
	goalUARTFraction = 0.9 // of the line's own rate
)

var paceColumns = []string{"In delay", "Out delay", "In rate", "Out rate"}

func (b *bench) speed(ctx context.Context) error {
	var present []peer
	for _, p := range peers {
		if p.installed() {
			present = append(present, p)
		} else {
			note("Skipped %s: it needs the packages %s.", p.name, p.packages)
		}
	}
	for _, l := range []line{usb, uart} {
		if err := b.compare(ctx, l, present); err != nil {
			return fmt.Errorf("on %s: %w", l.name, err)
		}
	}
	if err := b.otherInputs(ctx); err != nil {
		return err
	}
	return b.statusDelays(ctx)
}

func (b *bench) compare(ctx context.Context, l line, rivals []peer) error {
	own, err := l.ownPace()
	if err != nil {
		return err
	}
	header(append([]string{fmt.Sprintf("%s, %d characters", l.name, plain.characters)}, paceColumns...)...)
	if l.paced() {
		paceRow("The line itself", own)
	}
	ours, err := b.paceOf(ctx, l, func(ctx context.Context, s *stand) error {
		_, err := b.startCellpost(ctx, s)
		return err
	})
	if err != nil {
		return err
	}
	paceRow("cellpost", ours)

	var theirs [][]pace
	for _, p := range rivals {
		paces, err := b.paceOf(ctx, l, p.start)
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		paceRow(p.name, paces)
		theirs = append(theirs, paces)
	}

	var delays, rates []string
	for way := range bothWays {
		best := pace{delay: math.MaxInt64}
		for _, paces := range theirs {
			best = pace{min(best.delay, paces[way].delay), max(best.rate, paces[way].rate)}
		}
		delay, rate := absent, absent
		if len(theirs) > 0 {
			delay, rate = addedDelayRatio(ours[way].delay, best.delay, own[way].delay), rateRatio(ours[way].rate/best.rate, goalUSBRate)
		}
		if l.paced() {
			rate = rateRatio(ours[way].rate/own[way].rate, goalUARTFraction)
		}
		delays, rates = append(delays, delay), append(rates, rate)
	}
	row(append(append([]string{"Ratio"}, delays...), rates...)...)
	if l.paced() {
		note("Goals: at most %v of the delay that the best peer adds to the line's, and %v of the line's rate.", goalAddedDelay, goalUARTFraction)
	} else {
		note("Goals: at most %v of the best peer's delay, and %v times its rate.", goalAddedDelay, goalUSBRate)
	}
	return nil
}

func addedDelayRatio(ours, theirs, lines time.Duration) string {
	added, allowed := float64(ours-lines), float64(theirs-lines)
	return judged(fmt.Sprintf("%.2f", added/allowed), added <= goalAddedDelay*allowed)
}

func rateRatio(ratio, goal float64) string { return judged(fmt.Sprintf("%.2f", ratio), ratio >= goal) }

// paceOf measures one gateway with plain messages, in the order of bothWays.
func (b *bench) paceOf(ctx context.Context, l line, start func(context.Context, *stand) error) (paces []pace, err error) {
	err = b.onStand(ctx, l.options(), func(s *stand) error {
		if err := start(ctx, s); err != nil {
			return err
		}
		if err := s.warmUp(ctx); err != nil {
			return err
		}
		for _, way := range bothWays {
			measured, err := b.measurePace(ctx, s, way, plain)
			if err != nil {
				return err
			}
			paces = append(paces, measured)
		}
		return nil
	})
	return paces, err
}

// paceRow leaves out the figures that are zero.
func paceRow(name string, paces []pace) {
	var delays, rates []string
	for _, p := range paces {
		delay, rate := absent, absent
		if p.delay != 0 {
			delay = showTime(p.delay)
		}
		if p.rate != 0 {
			rate = showRate(p.rate)
		}
		delays, rates = append(delays, delay), append(rates, rate)
	}
	row(append(append([]string{name}, delays...), rates...)...)
}
