package config

import (
	"strings"
	"time"

	"github.com/cellpost/cellpost/agent/reach"
	"github.com/cellpost/cellpost/agent/retry"
	"github.com/cellpost/cellpost/board"
)

// notWired is the pin number that removes a model's pin.
const notWired = -1

func override[T any](value *T, with *T) {
	if with != nil {
		*value = *with
	}
}

func overrideDuration(value *time.Duration, with *Duration) {
	if with != nil {
		*value = with.Duration
	}
}

// SendSchedule is the default schedule, under [retry], under [modem.retry].
func (c *Config) SendSchedule() retry.Schedule { return c.schedule(c.Modem.Retry) }

// InboundSchedule is the default schedule, under [retry], under [retry.inbound].
func (c *Config) InboundSchedule() retry.Schedule { return c.schedule(c.Retry.Inbound) }

func (c *Config) schedule(own RetryScope) retry.Schedule {
	schedule := retry.Schedule{Delay: 30 * time.Second, Multiplier: 1, AfterAttempts: 2, MaxAttempts: 20}
	for _, scope := range []RetryScope{c.Retry.RetryScope, own} {
		overrideDuration(&schedule.Delay, scope.Delay)
		overrideDuration(&schedule.MaxDelay, scope.MaxDelay)
		override(&schedule.Multiplier, scope.Multiplier)
		override(&schedule.AfterAttempts, scope.AfterAttempts)
		override(&schedule.MaxAttempts, scope.MaxAttempts)
	}
	return schedule
}

// Resolve returns the model with the overrides applied.
func (b Board) Resolve() board.Board {
	model, _ := board.Lookup(b.Model)
	model.PowerKey = overridePin(model.PowerKey, b.PowerKeyPin, b.PowerKeyActiveLow)
	model.FlightMode = overridePin(model.FlightMode, b.FlightModePin, b.FlightModeActiveLow)
	overrideDuration(&model.OnPress, b.OnPress)
	overrideDuration(&model.OffPress, b.OffPress)
	overrideDuration(&model.OffWait, b.OffWait)
	overrideDuration(&model.BootWait, b.BootWait)
	return model
}

func overridePin(pin *board.Pin, line *int, activeLow *bool) *board.Pin {
	if line != nil {
		pin = &board.Pin{Line: *line}
	}
	if pin == nil || pin.Line == notWired {
		return nil
	}
	override(&pin.ActiveLow, activeLow)
	return pin
}

// Encrypted reports whether the broker's scheme is one with TLS.
func (m MQTT) Encrypted() bool {
	scheme, _, _ := strings.Cut(m.Broker, "://")
	return reach.Encrypted(scheme)
}
