package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
)

// onCellpost gives use a fresh gateway on USB, where no line hides its share.
func (b *bench) onCellpost(ctx context.Context, use func(*cellpost) error) error {
	return b.onStand(ctx, usb.options(), func(s *stand) error {
		c, err := b.startCellpost(ctx, s)
		if err != nil {
			return err
		}
		return use(c)
	})
}

// otherInputs shows whether the speed holds beyond the plain message.
func (b *bench) otherInputs(ctx context.Context) error {
	header(append([]string{"cellpost on USB"}, paceColumns...)...)
	for _, input := range []struct {
		name string
		workload
	}{
		{"3 parts, UCS-2", workload{characters: 190, alphabet: cyrillic}},
		{"10 parts", workload{characters: 1500, alphabet: latin}},
		{"One number", workload{characters: plain.characters, alphabet: latin, oneNumber: true}},
		{"Reports, many numbers", workload{characters: plain.characters, alphabet: latin, report: true}},
		{"Reports, one number", workload{characters: plain.characters, alphabet: latin, report: true, oneNumber: true}},
	} {
		err := b.inputRow(ctx, input.name, func(s *stand, way direction) (pace, error) {
			switch {
			case !input.report:
				return b.measurePace(ctx, s, way, input.workload)
			case way.name == out.name:
				return b.measurePace(ctx, s, outAndReported, input.workload)
			}
			return pace{}, nil
		})
		if err != nil {
			return err
		}
	}
	burst := 10 * b.Burst
	err := b.inputRow(ctx, fmt.Sprint("A burst of ", burst), func(s *stand, way direction) (pace, error) {
		rate, err := measureRate(ctx, s, way, plain, burst)
		return pace{rate: rate}, err
	})
	note("Rates count whole messages. With reports, the time runs on to DELIVERED at the subscriber.")
	return err
}

func (b *bench) inputRow(ctx context.Context, name string, measure func(*stand, direction) (pace, error)) error {
	paces := make([]pace, len(bothWays))
	err := b.onCellpost(ctx, func(c *cellpost) (err error) {
		for i, way := range bothWays {
			if paces[i], err = measure(c.stand, way); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	paceRow(name, paces)
	return nil
}

func (b *bench) statusDelays(ctx context.Context) error {
	return b.onCellpost(ctx, func(c *cellpost) error {
		overMQTT, err := b.typicalDelay(ctx, func() (time.Duration, error) { return c.timeGetStatus(ctx) })
		if err != nil {
			return err
		}
		fromShell, err := b.typicalDelay(ctx, c.timeStatusVerb)
		if err != nil {
			return err
		}
		header("Status", "Delay")
		row("`get_status` over MQTT", showTime(overMQTT))
		row("`cellpost status`, from exec to exit", showTime(fromShell))
		return nil
	})
}

func (c *cellpost) timeGetStatus(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	if err := c.backend.command(ctx, protocol.Command{Type: protocol.CommandGetStatus}, ""); err != nil {
		return 0, err
	}
	answered, err := c.answered.wait(ctx)
	return answered.Sub(began), err
}

func (c *cellpost) timeStatusVerb() (time.Duration, error) {
	began := time.Now()
	output, exit := exec.Command(c.agent.Binary, "status", "--json", "--config", c.agent.ConfigPath()).Output()
	took := time.Since(began)
	// It also exits 1 for a problem of this machine's, such as a short disk.
	var status protocol.Status
	if err := json.Unmarshal(output, &status); err != nil || status.Link != protocol.LinkReady {
		return 0, errors.Join(fmt.Errorf("cellpost status printed %q", output), exit)
	}
	return took, nil
}
