package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// timeForOneFigure cuts short the trials of a slow gateway or line.
	timeForOneFigure = 3 * time.Second
	fewestSamples    = 3
	// bursts are enough that one stall does not make the median.
	bursts = 3
	// restBetweenSamples lets a gateway finish with one message before the next.
	restBetweenSamples = 15 * time.Millisecond
)

// pace is how fast messages pass in one direction.
type pace struct {
	delay time.Duration
	rate  float64 // a second
}

func (b *bench) measurePace(ctx context.Context, s *stand, way direction, load workload) (pace, error) {
	delay, err := b.typicalDelay(ctx, func() (time.Duration, error) { return s.pass(ctx, way, load.messages(1)) })
	if err != nil {
		return pace{}, err
	}
	burst := min(b.Burst, s.largestBurst, max(1, int(timeForOneFigure/bursts/delay)))
	rates := make([]float64, bursts)
	for i := range rates {
		if rates[i], err = measureRate(ctx, s, way, load, burst); err != nil {
			return pace{}, err
		}
	}
	slices.Sort(rates)
	return pace{delay, rates[bursts/2]}, nil
}

func measureRate(ctx context.Context, s *stand, way direction, load workload, burst int) (float64, error) {
	took, err := s.pass(ctx, way, load.messages(burst))
	return float64(burst) / took.Seconds(), err
}

// typicalDelay rests for a random time between samples, so as not to fall into
// step with a gateway that polls.
func (b *bench) typicalDelay(ctx context.Context, sample func() (time.Duration, error)) (time.Duration, error) {
	var delays []time.Duration
	var longest time.Duration
	began := time.Now()
	for len(delays) < b.Samples && (len(delays) < fewestSamples || time.Since(began) < timeForOneFigure) {
		if err := sleep(ctx, restBetweenSamples+rand.N(max(restBetweenSamples, longest))); err != nil {
			return 0, err
		}
		delay, err := sample()
		if err != nil {
			return 0, err
		}
		delays, longest = append(delays, delay), max(longest, delay)
	}
	return midmean(delays), nil
}

// midmean is the mean of the middle half.
func midmean(times []time.Duration) time.Duration {
	quarter := len(times) / 4
	middle := slices.Sorted(slices.Values(times))[quarter : len(times)-quarter]
	var sum time.Duration
	for _, t := range middle {
		sum += t
	}
	return sum / time.Duration(len(middle))
}
