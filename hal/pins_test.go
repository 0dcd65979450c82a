package hal

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
	"periph.io/x/conn/v3/gpio"
	"periph.io/x/conn/v3/gpio/gpiotest"

	"github.com/cellpost/cellpost/board"
)

// scope records each change of a line's level. Like periph's real lines, it
// goes low on becoming an output, whatever level is asked for.
type scope struct {
	gpiotest.Pin
	start    time.Time
	output   bool
	edges    []string
	failures int // how many of the next calls fail
}

func newScope(level gpio.Level) *scope {
	return &scope{Pin: gpiotest.Pin{L: level, P: gpio.PullUp}, start: time.Now()}
}

func (s *scope) move(level gpio.Level) {
	if s.L != level {
		s.L = level
		s.edges = append(s.edges, fmt.Sprint(level, " at ", time.Since(s.start)))
	}
}

func (s *scope) In(pull gpio.Pull, _ gpio.Edge) error {
	s.P, s.output = pull, false
	s.move(pull == gpio.PullUp)
	return nil
}

func (s *scope) Out(level gpio.Level) error {
	if s.failures > 0 {
		s.failures--
		return unix.EBUSY
	}
	if !s.output {
		s.output = true
		s.move(gpio.Low)
	}
	s.move(level)
	return nil
}

// free does what the kernel does when the process ends.
func (s *scope) free() { _ = s.In(s.P, gpio.NoEdge) }

func (s *scope) want(t *testing.T, edges ...string) {
	t.Helper()
	if !slices.Equal(s.edges, edges) {
		t.Errorf("edges %q, want %q", s.edges, edges)
	}
}

func wired(key, flight *scope) func(int) gpio.PinIO {
	return func(line int) gpio.PinIO { return map[int]*scope{6: key, 4: flight}[line] }
}

func TestOnlyAPressMovesALineFromStartToExit(t *testing.T) {
	for _, activeLow := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			b := hat()
			b.PowerKey.ActiveLow, b.FlightMode.ActiveLow = activeLow, activeLow
			rest := gpio.Level(activeLow)
			keyLine, flightLine := newScope(rest), newScope(rest)
			key, err := takePins(b, wired(keyLine, flightLine))
			must(t, err)
			time.Sleep(time.Second)
			must(t, key.Press(b.OffPress))
			keyLine.free()
			flightLine.free()
			keyLine.want(t, fmt.Sprint(!rest, " at 1s"), fmt.Sprint(rest, " at 4s"))
			flightLine.want(t)
		})
	}
}

func TestKillDuringAPressReleasesTheKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		line := newScope(gpio.High) // as the pull-up leaves it at boot
		pin := &biasedLine{PinIO: line, rest: gpio.Low}
		must(t, pin.Out(gpio.Low))
		must(t, pin.Out(gpio.High))
		line.free()
		line.want(t, "Low at 0s", "High at 0s", "Low at 0s")
	})
}

func TestPressesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		line := newScope(gpio.Low)
		key, err := NewPowerKey(line, hat())
		must(t, err)
		var presses sync.WaitGroup
		for range 2 {
			presses.Go(func() { _ = key.Press(time.Second) })
		}
		presses.Wait()
		line.want(t, "High at 0s", "Low at 1s", "High at 1s", "Low at 2s")
	})
}

func TestFailedReleaseIsRetriedAndReported(t *testing.T) {
	line := newScope(gpio.Low)
	key, err := NewPowerKey(line, hat())
	must(t, err)
	line.L, line.failures = gpio.High, releaseTries // the press fails, and all releases but the last
	if err := key.Press(time.Hour); !errors.Is(err, unix.EBUSY) || line.L != gpio.Low {
		t.Errorf("%v, line %v", err, line.L)
	}
	line.failures = releaseTries
	if key.release() == nil {
		t.Error("a key that is stuck went unreported")
	}
}

func TestOneBusyPinDoesNotCostTheOther(t *testing.T) {
	keyLine, flightLine := newScope(gpio.High), newScope(gpio.High)
	flightLine.failures = 1
	if key, err := takePins(hat(), wired(keyLine, flightLine)); key == nil || err == nil {
		t.Errorf("busy flight pin: %v, %v", key, err)
	}
	keyLine.failures = 1
	if key, err := takePins(hat(), wired(keyLine, flightLine)); key != nil || err == nil || !flightLine.output {
		t.Errorf("busy key: %v, %v, flight pin held: %t", key, err, flightLine.output)
	}
}

func TestFlightModeIsHeldOnABoardWithoutAKey(t *testing.T) {
	b, line := hat(), newScope(gpio.High)
	b.PowerKey = nil
	if key, err := takePins(b, wired(nil, line)); key != nil || err != nil || line.L != gpio.Low {
		t.Errorf("%v, %v, line %v", key, err, line.L)
	}
}

func TestOpenPinsSaysWhatIsWrong(t *testing.T) {
	fake := newTree(t, nil)
	if key, err := fake.OpenPins(board.Board{}); key != nil || err != nil {
		t.Errorf("without pins: %v, %v", key, err)
	}
	for line, want := range map[int]string{6: "no GPIO chip", 4: "both", 31: "not on the header", -2: "not on the header"} {
		b := hat()
		b.PowerKey.Line = line
		if _, err := fake.OpenPins(b); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("key on %d: %v", line, err)
		}
	}
}

func TestClosedStdinIsFilled(t *testing.T) {
	saved, err := unix.Dup(0)
	must(t, err)
	defer func() { must(t, unix.Dup3(saved, 0, 0)); unix.Close(saved) }()
	must(t, unix.Close(0))
	fillStdin()
	_, err = unix.FcntlInt(0, unix.F_GETFD, 0)
	must(t, err)
}
