package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cellpost/cellpost/agent/link"
	"github.com/cellpost/cellpost/agent/reach"
	"github.com/cellpost/cellpost/agent/retry"
	"github.com/cellpost/cellpost/agent/textfile"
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

// Credentials reads the files that [mqtt] names.
func (m MQTT) Credentials() (link.Credentials, error) {
	credentials, _, err := m.credentials()
	return credentials, err
}

func (m MQTT) credentials() (credentials link.Credentials, failedKey string, err error) {
	credentials = link.Credentials{Username: m.Username, Password: m.Password}
	for _, file := range []struct {
		key, path string
		content   *string
	}{
		{"mqtt.ca_file", m.CAFile, &credentials.CA},
		{"mqtt.cert_file", m.CertFile, &credentials.Certificate},
		{"mqtt.key_file", m.KeyFile, &credentials.Key},
	} {
		if file.path == "" {
			continue
		}
		content, err := textfile.Read(file.path)
		if err == nil && len(content) == 0 {
			err = fmt.Errorf("%s is empty", file.path)
		}
		if err != nil {
			return credentials, file.key, err
		}
		*file.content = string(content)
	}
	return credentials, "", nil
}

// Encrypted reports whether the broker's scheme is one with TLS.
func (m MQTT) Encrypted() bool {
	scheme, _, _ := strings.Cut(m.Broker, "://")
	return reach.Encrypted(scheme)
}

func (c *Config) files() []*string {
	paths := []*string{&c.MQTT.CAFile, &c.MQTT.CertFile, &c.MQTT.KeyFile, &c.Fallback.CAFile, &c.HTTP.CertFile, &c.HTTP.KeyFile}
	for i := range c.TwoWay {
		paths = append(paths, &c.TwoWay[i].CAFile)
	}
	return paths
}

// Files lists the certificates and keys that the settings name, each once.
func (c *Config) Files() (named []string) {
	for _, path := range c.files() {
		if *path != "" && !slices.Contains(named, *path) {
			named = append(named, *path)
		}
	}
	return named
}
