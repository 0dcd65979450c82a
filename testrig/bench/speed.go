package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	slowSync = 5 * time.Millisecond
	// uartBurst takes about a second.
	uartBurst = 60
	ratesNote = "A peer's rate leaves out the wait for its next look, and is that of bursts small enough not to stall it; cellpost's runs from the offer."
)

var (
	tunedEffort = effort{delay: 3 * time.Second, rate: 3 * time.Second}
	stockEffort = effort{delay: time.Minute, rate: 20 * time.Second, doze: 30 * time.Second}
)

// entrant is one gateway's figures on one line.
type entrant struct {
	gateway
	line  line
	paces paces
}

// race is the figures of one line.
type race struct {
	line  line
	own   paces // the line's
	ours  paces
	peers []entrant
}

func entrants(gateways []gateway) (all []entrant) {
	for _, l := range []line{usb, uart} {
		for _, g := range gateways {
			all = append(all, entrant{gateway: g, line: l})
		}
	}
	return all
}

func (b *bench) clock(ctx context.Context, who *entrant, e effort) error {
	return during("on "+who.line.name, b.onGateway(ctx, who.gateway, who.line.options(), func(s *stand) (err error) {
		if s.mayDoze = who.name != ours.name; who.line.paced() {
			s.largestBurst = min(s.largestBurst, uartBurst)
		}
		if who.paces, err = b.measureBothWays(ctx, s, plain, e); err == nil && s.strace != nil && s.syncs() == 0 {
			return errors.New("strace has held back no sync")
		}
		return err
	}))
}

// timeEach times each entrant once.
func (b *bench) timeEach(ctx context.Context, all []entrant) error {
	err := sideBySide(all, func(i int, who entrant) error {
		if !who.sleeps {
			return nil
		}
		return b.clock(ctx, &all[i], tunedEffort)
	})
	for i, who := range all {
		if !who.sleeps && err == nil {
			err = b.clock(ctx, &all[i], tunedEffort)
		}
	}
	return err
}

// middleRounds gives each figure as the round in the middle had it. A machine's own speed
// drifts, and one round would set a gateway's good moment against another's bad one.
func (b *bench) middleRounds(ctx context.Context, all []entrant) error {
	rounds := make([][]entrant, b.Rounds)
	for i := range rounds {
		rounds[i] = slices.Clone(all)
		if err := b.timeEach(ctx, rounds[i]); err != nil {
			return err
		}
	}
	for i := range all {
		for way := range bothWays {
			var delays, rates []spread
			for _, one := range rounds {
				delays, rates = append(delays, one[i].paces[way].delay), append(rates, one[i].paces[way].rate)
			}
			all[i].paces[way] = pace{delay: middle(delays), rate: middle(rates)}
		}
	}
	return nil
}

func (b *bench) speed(ctx context.Context) (err error) {
	all := entrants(b.present([]gateway{ours}, tunedPeers))
	if err := b.middleRounds(ctx, all); err != nil {
		return err
	}
	for onLine := range slices.Chunk(all, len(all)/2) {
		r := race{line: onLine[0].line, ours: onLine[0].paces, peers: onLine[1:]}
		if r.own, err = r.line.ownPace(); err != nil {
			return err
		}
		b.showRace(r)
		b.races = append(b.races, r)
	}
	b.note("± is half the range of the middle half, where there was more than one sample. " + ratesNote +
		" The line itself is the time of the shortest dialogue that reads one stored message, or sends one: a burst that is listed at once, or a peer that stores nothing, can beat it.")
	b.header("Target", "Against", "Ratio", "Goal")
	for _, r := range b.races {
		for _, v := range r.verdicts() {
			b.row(v.cells()...)
		}
	}
	if b.Chart != "" {
		err = os.WriteFile(b.Chart, drawChart(b.races), 0o644)
	}
	err = errors.Join(err, b.withSlowSyncs(ctx, b.races[len(b.races)-1].own))
	b.note("Added delay is that beyond the line's own. Its rival is the best tuned peer that stores a message before it hands it on; for incoming " +
		"on USB, the best that also syncs. A rate's rival is the fastest peer and, if that stores nothing, the fastest that does.")
	return err
}

func (b *bench) showRace(r race) {
	b.header(append([]string{fmt.Sprintf("%s, %d characters", r.line.name, plain.characters)}, paceColumns...)...)
	if r.line.paced() {
		b.row(append([]string{"The line itself"}, r.own.cells()...)...)
	}
	b.row(append([]string{ours.name}, r.ours.cells()...)...)
	for _, peer := range r.peers {
		cells := peer.paces.cells()
		for way, theirs := range peer.paces {
			cells[way] = winning(cells[way], theirs.delay.typical < r.ours[way].delay.typical)
			cells[len(bothWays)+way] = winning(cells[len(bothWays)+way], theirs.rate.typical > r.ours[way].rate.typical)
		}
		b.row(append([]string{peer.name + peer.caveat()}, cells...)...)
	}
}

func (g gateway) caveat() string {
	switch {
	case !g.stores:
		return " (stores nothing)"
	case !g.syncs:
		return " (no sync)"
	}
	return ""
}

// withSlowSyncs ends the table of targets, and adds one of its own. own is the UART's pace.
func (b *bench) withSlowSyncs(ctx context.Context, own paces) error {
	slowed := entrants([]gateway{ours.traced(slowSync)})
	if err := b.timeEach(ctx, slowed); errors.Is(err, errNoStrace) {
		b.note("Skipped slow syncs: %v.", errNoStrace)
		return nil
	} else if err != nil {
		return err
	}
	for way := range bothWays {
		v := lineRateVerdict(way, slowed[len(slowed)-1].paces, own)
		v.target += fmt.Sprint(", when a sync takes ", slowSync)
		b.row(v.cells()...)
	}
	b.header(append([]string{fmt.Sprint(ours.name, ", when a sync takes ", slowSync)}, paceColumns...)...)
	for _, who := range slowed {
		b.row(append([]string{who.line.name}, who.paces.cells()...)...)
	}
	return nil
}

// stock times the peers as they are shipped, all at once, since they mostly sleep.
func (b *bench) stock(ctx context.Context) error {
	all := entrants(b.present(stockPeers))
	if err := sideBySide(all, func(i int, _ entrant) error { return b.clock(ctx, &all[i], stockEffort) }); err != nil {
		return err
	}
	b.header(append([]string{"As shipped", "Line"}, paceColumns...)...)
	for _, who := range all {
		cells := who.paces.cells()
		if i := slices.IndexFunc(b.races, func(r race) bool { return r.line == who.line }); i >= 0 {
			for way, theirs := range who.paces {
				delay, rate := theirs.delay.typical/b.races[i].ours[way].delay.typical, theirs.rate.typical/b.races[i].ours[way].rate.typical
				cells[way] = winning(fmt.Sprintf("%s (%s)", cells[way], showTimes(delay)), delay < 1)
				cells[len(bothWays)+way] = winning(fmt.Sprintf("%s (%s)", cells[len(bothWays)+way], showTimes(rate)), rate > 1)
			}
		}
		b.row(append([]string{who.name + who.caveat(), who.line.name}, cells...)...)
	}
	b.note(ratesNote + " Sections that overlap this one may add some milliseconds to a delay. " +
		"In brackets, if the speed section has run: the figure over cellpost's.")
	return nil
}
