package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cellpost/cellpost/testrig/modemsim"
)

const (
	fewestSamples = 3
	// A pilot burst shows how large the real ones can be.
	pilotBurst = 3
	mostBursts = 7
	// restBetweenSamples lets a gateway finish with one message before the next.
	restBetweenSamples = 15 * time.Millisecond
)

// effort is how long a delay's samples and a rate's bursts are repeated.
type effort struct {
	delay, rate time.Duration
	// doze is the longest that the gateways go without looking for work, if that is seconds.
	doze time.Duration
}

// spread is the mean of the middle half of some figures, and that half's range.
type spread struct{ typical, low, high float64 }

func exactly(figure float64) spread { return spread{figure, figure, figure} }

func spreadOf(figures []float64) spread {
	quarter := len(figures) / 4
	middle := slices.Sorted(slices.Values(figures))[quarter : len(figures)-quarter]
	var sum float64
	for _, figure := range middle {
		sum += figure
	}
	return spread{sum / float64(len(middle)), middle[0], middle[len(middle)-1]}
}

func middle(spreads []spread) spread {
	return slices.SortedFunc(slices.Values(spreads), func(a, b spread) int { return cmp.Compare(a.typical, b.typical) })[len(spreads)/2]
}

func (s spread) show(unit func(float64) string) string {
	switch {
	case s.typical == 0:
		return absent
	case s.low == s.high:
		return unit(s.typical)
	}
	return fmt.Sprintf("%s ±%.0f%%", unit(s.typical), 100*(s.high-s.low)/2/s.typical)
}

// pace is how fast messages pass in one direction.
type pace struct {
	delay spread        // in seconds
	rate  spread        // a second
	cpu   time.Duration // the gateway's, for each message of a burst
}

// paces are in the order of bothWays.
type paces [len(bothWays)]pace

var paceColumns = []string{"In delay", "Out delay", "In rate", "Out rate"}

func (p paces) cells() []string {
	return []string{
		p[inward].delay.show(showSeconds), p[outward].delay.show(showSeconds),
		p[inward].rate.show(showRate), p[outward].rate.show(showRate),
	}
}

func (b *bench) measureBothWays(ctx context.Context, s *stand, load workload, e effort) (both paces, err error) {
	for i, way := range bothWays {
		if both[i], err = b.measurePace(ctx, s, way, load, e); err != nil {
			break
		}
	}
	return both, err
}

func (b *bench) measurePace(ctx context.Context, s *stand, way direction, load workload, e effort) (p pace, err error) {
	p.delay, err = b.typicalDelay(ctx, e, func() (time.Duration, error) { return s.pass(ctx, way, load.messages(1)) })
	if err != nil {
		return p, err
	}
	var rates []float64
	var passed int
	used, err := costOf(s.daemon, func() (err error) {
		rates, passed, err = b.bursts(ctx, s, way, load, e.rate)
		return err
	})
	if err == nil {
		p.rate, p.cpu = spreadOf(rates), used.each(passed).cpu
	}
	return p, err
}

// bursts are sized by the gaps between the pilot's arrivals, not by its time, so
// that a gateway that is slow to notice work but quick at it gets large ones.
func (b *bench) bursts(ctx context.Context, s *stand, way direction, load workload, allowed time.Duration) (rates []float64, passed int, err error) {
	began := time.Now()
	took, err := s.passBurst(ctx, way, load.messages(pilotBurst))
	if err != nil {
		return nil, 0, err
	}
	first, last := way.end(s).span()
	gap := max(time.Microsecond, last.Sub(first)/(pilotBurst-1))
	size := min(b.Burst, s.largestBurst, int(allowed/fewestSamples/gap))
	if size <= pilotBurst {
		size, rates = pilotBurst, []float64{pilotBurst / took.Seconds()}
	}
	for passed = pilotBurst; len(rates) == 0 || len(rates) < mostBursts && time.Since(began) < allowed; passed += size {
		if took, err = s.passBurst(ctx, way, load.messages(size)); err != nil {
			return nil, 0, err
		}
		rates = append(rates, float64(size)/took.Seconds())
	}
	return rates, passed, nil
}

// passBurst is pass. For a gateway that may doze, the clock starts when it first turns to a
// message at the modem: the doze is in its delay, and would swamp a small burst's rate.
func (s *stand) passBurst(ctx context.Context, way direction, messages []message) (time.Duration, error) {
	if !s.mayDoze {
		return s.pass(ctx, way, messages)
	}
	var woke atomic.Pointer[time.Time]
	s.modem.Intercept(func(step modemsim.Step) modemsim.Verdict {
		if now := time.Now(); strings.Contains(step.Command, "+CMG") && (s.modem.Stored() > 0 || strings.Contains(step.Command, sendCommand)) {
			woke.CompareAndSwap(nil, &now)
		}
		return modemsim.Verdict{}
	})
	defer s.modem.Intercept(nil)
	took, err := s.pass(ctx, way, messages)
	if _, last := way.end(s).span(); woke.Load() != nil {
		took = min(took, last.Sub(*woke.Load()))
	}
	return took, err
}

// typicalDelay rests for a random time between samples, so as not to fall into
// step with a gateway that polls.
func (b *bench) typicalDelay(ctx context.Context, e effort, sample func() (time.Duration, error)) (spread, error) {
	var delays []float64
	var longest time.Duration
	began := time.Now()
	for len(delays) < b.Samples && (len(delays) < fewestSamples || time.Since(began) < e.delay) {
		if err := sleep(ctx, restBetweenSamples+rand.N(max(restBetweenSamples, e.doze, min(longest, e.delay/fewestSamples)))); err != nil {
			return spread{}, err
		}
		delay, err := sample()
		if err != nil {
			return spread{}, err
		}
		delays, longest = append(delays, delay.Seconds()), max(longest, delay)
	}
	return spreadOf(delays), nil
}
