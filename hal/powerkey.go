package hal

import (
	"errors"
	"fmt"
	"time"

	"periph.io/x/conn/v3/gpio"

	"github.com/cellpost/cellpost/board"
)

const (
	releaseTries = 3
	releasePause = 10 * time.Millisecond
)

// PowerKey is the modem's PWRKEY. It toggles, and the length of a press
// matters; whether a press had any effect is for the caller to find out.
type PowerKey struct {
	pin      gpio.PinOut
	released gpio.Level
	turn     chan struct{} // not a mutex, on which virtual time would stand still
}

// NewPowerKey takes pin as the board's power key and holds it released.
func NewPowerKey(pin gpio.PinOut, b board.Board) (*PowerKey, error) {
	if b.PowerKey == nil {
		return nil, fmt.Errorf("board %q has no power key", b.Model)
	}
	k := &PowerKey{pin: pin, released: restLevel(*b.PowerKey), turn: make(chan struct{}, 1)}
	if err := pin.Out(k.released); err != nil {
		return nil, fmt.Errorf("release the power key on GPIO%d: %w", b.PowerKey.Line, err)
	}
	return k, nil
}

// Press holds the key down for d and releases it, even after an error. Presses
// take turns. None can be cut short, since a shortened off-press is an
// on-press: wait for Press to return before the process exits.
func (k *PowerKey) Press(d time.Duration) error {
	k.turn <- struct{}{}
	defer func() { <-k.turn }()
	if err := k.pin.Out(!k.released); err != nil {
		return errors.Join(fmt.Errorf("press the power key: %w", err), k.release())
	}
	time.Sleep(d)
	return k.release()
}

func (k *PowerKey) release() error {
	var err error
	for range releaseTries {
		if err = k.pin.Out(k.released); err == nil {
			return nil
		}
		time.Sleep(releasePause)
	}
	return fmt.Errorf("release the power key: %w", err)
}

// HoldFlightModeOff takes pin as the board's flight-mode line and keeps the
// radio on. It leaves pin alone if the board has no such line.
func HoldFlightModeOff(pin gpio.PinOut, b board.Board) error {
	if b.FlightMode == nil {
		return nil
	}
	if err := pin.Out(restLevel(*b.FlightMode)); err != nil {
		return fmt.Errorf("hold flight mode off on GPIO%d: %w", b.FlightMode.Line, err)
	}
	return nil
}

// restLevel is the level at which a pin asks nothing of the modem.
func restLevel(pin board.Pin) gpio.Level { return gpio.Level(pin.ActiveLow) }
