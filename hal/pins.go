package hal

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
	"periph.io/x/conn/v3/driver/driverreg"
	"periph.io/x/conn/v3/gpio"
	"periph.io/x/host/v3/gpioioctl"

	"github.com/cellpost/cellpost/board"
)

const (
	lastHeaderLine = 27 // higher lines run the SD card, Wi-Fi and the like
	driverLimit    = 2 * time.Second
)

// headerChips are the labels of the chips behind the header, on the Pi 3 and
// Zero 2 W, the Pi 4 and the Pi 5. Their numbers vary with model and kernel.
var headerChips = []string{"pinctrl-bcm2835", "pinctrl-bcm2711", "pinctrl-rp1"}

var loadingDriver boundedCall

// OpenPins takes the board's pins for the life of the process, with the power
// key released and flight mode off. It returns (nil, nil) for a board with no
// power key. If only the flight-mode pin fails, the key comes with the error.
//
// Call it before other goroutines open files: where one chip has two names, as
// on Raspberry Pi OS, periph closes a descriptor twice while it starts.
func (s System) OpenPins(b board.Board) (*PowerKey, error) {
	if b.PowerKey == nil && b.FlightMode == nil {
		return nil, nil
	}
	if err := checkPins(b); err != nil {
		return nil, err
	}
	chip, err := s.headerChip()
	if err != nil {
		return nil, err
	}
	return takePins(b, func(line int) gpio.PinIO { return chip.ByNumber(line) })
}

func checkPins(b board.Board) error {
	for _, pin := range []*board.Pin{b.PowerKey, b.FlightMode} {
		if pin != nil && (pin.Line < 0 || pin.Line > lastHeaderLine) {
			return fmt.Errorf("GPIO%d is not on the header; give a BCM number from 0 to %d", pin.Line, lastHeaderLine)
		}
	}
	if b.PowerKey != nil && b.FlightMode != nil && b.PowerKey.Line == b.FlightMode.Line {
		return fmt.Errorf("GPIO%d is both power_key_pin and flight_mode_pin; change one", b.PowerKey.Line)
	}
	return nil
}

// takePins tries each pin whatever became of the other: one that is not taken
// is left to its pull-up, which asserts it.
func takePins(b board.Board, line func(int) gpio.PinIO) (*PowerKey, error) {
	var key *PowerKey
	var keyErr, flightErr error
	if pin := b.PowerKey; pin != nil {
		key, keyErr = NewPowerKey(&biasedLine{PinIO: line(pin.Line), rest: restLevel(*pin)}, b)
	}
	if pin := b.FlightMode; pin != nil {
		flightErr = HoldFlightModeOff(&biasedLine{PinIO: line(pin.Line), rest: restLevel(*pin)}, b)
	}
	if err := errors.Join(keyErr, flightErr); err != nil {
		return key, fmt.Errorf("%w; `gpioinfo` shows who has the line (another cellpost, or 1-Wire on GPIO4)", err)
	}
	return key, nil
}

func (s System) headerChip() (*gpioioctl.GPIOChip, error) {
	// periph scans once in a process, so do not spend that on a sure failure.
	nodes := entries(s.path("dev"), "gpiochip")
	if len(nodes) == 0 {
		return nil, errors.New(`no GPIO chip in /dev; on a machine without one, set the board's model to "usb"`)
	}
	if !slices.ContainsFunc(nodes, func(node string) bool { return unix.Access(node, unix.R_OK) == nil }) {
		return nil, fmt.Errorf("open %s: %w; install cellpost's udev rules and add this user to the gpio group",
			nodes[0], os.ErrPermission)
	}
	if err := loadingDriver.do(driverLimit, loadDriver, nil); err != nil {
		return nil, fmt.Errorf("read the GPIO chips: %w", err)
	}
	var labels []string
	for _, chip := range gpioioctl.Chips {
		if slices.Contains(headerChips, chip.Label()) && chip.LineCount() > lastHeaderLine {
			return chip, nil
		}
		labels = append(labels, chip.Label())
	}
	return nil, fmt.Errorf("none of the GPIO chips %q is a Raspberry Pi's header; use power_cycle_command instead", labels)
}

// loadDriver starts gpioioctl, the only periph driver that is linked in.
func loadDriver() error {
	_, err := driverreg.Init()
	fillStdin()
	return err
}

// fillStdin puts /dev/null at descriptor 0 if that is free. periph closes it
// when it drops a chip's second name; a line would then be given it, and periph
// takes a line with descriptor 0 for one that it has yet to request.
func fillStdin() {
	if fd, err := unix.Open(os.DevNull, unix.O_RDONLY, 0); err == nil && fd != 0 {
		unix.Close(fd)
	}
}

// biasedLine is an output whose pull resistor points to its rest level. The
// pull outlasts the process, so the line rests when the kernel makes it an
// input again, where GPIO0-8 would otherwise be pulled up.
type biasedLine struct {
	gpio.PinIO
	rest   gpio.Level
	biased bool
}

// Out sets the level without passing through the other one.
func (l *biasedLine) Out(level gpio.Level) error {
	if l.rest == gpio.High && level == gpio.High {
		// periph starts every output low, which here would be a press. So an
		// active-low line is driven only while asserted, like an open drain.
		return l.In(gpio.PullUp, gpio.NoEdge)
	}
	if l.rest == gpio.Low && !l.biased {
		// periph sets a pull on inputs only; it stays when the direction changes.
		if err := l.In(gpio.PullDown, gpio.NoEdge); err != nil {
			return err
		}
		l.biased = true
	}
	return l.PinIO.Out(level)
}
