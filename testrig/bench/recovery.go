package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/cellpost/cellpost/testrig/modemsim"
)

const (
	goalRecovery   = 400 * time.Millisecond
	recoveryTrials = 3
	unpluggedFor   = 10 * time.Second
)

// mishap takes the modem away for a while.
type mishap struct {
	name  string
	line  line
	begin func(*modemsim.Modem)
	lasts time.Duration
	end   func(*modemsim.Modem) // nil if the modem returns by itself
}

var mishaps = []mishap{
	{name: "Restart, USB", line: usb, begin: (*modemsim.Modem).Restart},
	{name: "Restart, UART", line: uart, begin: (*modemsim.Modem).Restart},
	{fmt.Sprint("Unplugged for ", unpluggedFor), usb, (*modemsim.Modem).Unplug, unpluggedFor, (*modemsim.Modem).Plug},
}

// recovery runs its trials side by side, since they mostly wait.
func (b *bench) recovery(ctx context.Context) error {
	times, failures := make([][recoveryTrials]time.Duration, len(mishaps)), make([][recoveryTrials]error, len(mishaps))
	var trials sync.WaitGroup
	for i, m := range mishaps {
		for trial := range recoveryTrials {
			trials.Go(func() { times[i][trial], failures[i][trial] = b.recoverFrom(ctx, m) })
		}
	}
	trials.Wait()
	header("From a ready modem to a message each way", "Best", fmt.Sprint("Worst of ", recoveryTrials))
	for i, m := range mishaps {
		if err := errors.Join(failures[i][:]...); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		worst := slices.Max(times[i][:])
		row(m.name, showTime(slices.Min(times[i][:])), judged(showTime(worst), worst <= goalRecovery))
	}
	note("Goal: %v. Both messages are offered while the modem is away.", goalRecovery)
	return nil
}

func (b *bench) recoverFrom(ctx context.Context, m mishap) (took time.Duration, err error) {
	// Uneven stages keep the modem out of step with the gateway's polling.
	options := m.line.options()
	options.BootTime = 2*time.Second + rand.N(time.Second)
	options.SIMLoadTime = time.Second/2 + rand.N(time.Second/2)
	options.RegisterTime = time.Second/2 + rand.N(time.Second/2)
	err = b.onStand(ctx, options, func(s *stand) error {
		if _, err := b.startCellpost(ctx, s); err != nil {
			return err
		}
		if err := m.inflict(ctx, s); err != nil {
			return err
		}
		for _, way := range bothWays {
			arrived, err := way.end(s).wait(ctx)
			if err != nil {
				return err
			}
			took = max(took, arrived.Sub(s.modem.ReadyAt()))
		}
		return nil
	})
	return took, err
}

func (m mishap) inflict(ctx context.Context, s *stand) error {
	m.begin(s.modem)
	for _, way := range bothWays {
		if _, err := way.offer(s, ctx, plain.messages(1)); err != nil {
			return err
		}
	}
	err := sleep(ctx, m.lasts)
	if m.end != nil {
		m.end(s.modem)
	}
	return err
}
