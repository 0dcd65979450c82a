package modemsim

import (
	"time"

	"periph.io/x/conn/v3/gpio"
	"periph.io/x/conn/v3/gpio/gpiotest"
)

// How long the power key must be held.
const (
	holdToTurnOn  = 500 * time.Millisecond
	holdToTurnOff = 2500 * time.Millisecond
)

// PowerKey returns the PWRKEY line; high is pressed. It toggles: 500 ms turns an
// off modem on, and 2.5 s begins to shut down one that is on, even if hung. From
// then the UART answers for 15 s and the USB port for 26 s; at 28 s the USB port
// vanishes, and until then presses are ignored. One press acts once at most.
func (m *Modem) PowerKey() gpio.PinOut { return m.key }

// FlightPin returns the flight-mode line; high turns the radio off.
func (m *Modem) FlightPin() gpio.PinOut { return m.flightPin }

// outputPin is a test pin that tells the modem when it is driven.
type outputPin struct {
	gpiotest.Pin
	driven func(high bool)
}

func newOutputPin(name string, number int, driven func(high bool)) *outputPin {
	return &outputPin{Pin: gpiotest.Pin{N: name, Num: number, Fn: "Out"}, driven: driven}
}

func (p *outputPin) Out(level gpio.Level) error {
	err := p.Pin.Out(level)
	p.driven(level == gpio.High)
	return err
}

type keyPress struct {
	actsAt time.Time
	act    func()
}

// setKey is called without the lock.
func (m *Modem) setKey(down bool) {
	m.update(func() {
		p := &m.power
		if down == p.keyDown {
			return
		}
		p.keyDown = down
		if down {
			m.beginPress()
			return
		}
		// A release at the very threshold counts, even if it beat the timer.
		if p.press != nil && !time.Now().Before(p.press.actsAt) {
			m.completePress()
		}
		p.press = nil
		p.keyTimers.stop()
	})
}

func (m *Modem) beginPress() {
	p := &m.power
	m.counts.KeyPresses++
	if m.options.KeyInert || p.state == shuttingDown {
		return
	}
	hold, act := holdToTurnOff, m.shutDown
	if p.state == poweredOff {
		hold, act = holdToTurnOn, m.coldBoot
	}
	p.press = &keyPress{time.Now().Add(hold), act}
	m.after(&p.keyTimers, hold, m.completePress)
}

func (m *Modem) completePress() {
	press := m.power.press
	m.power.press = nil
	press.act()
}

// setFlightMode is called without the lock.
func (m *Modem) setFlightMode(on bool) {
	m.update(func() {
		wasOn := m.radio.flightMode
		m.radio.flightMode = on
		if wasOn && !on && m.power.awake && m.radio.function == functionFull {
			m.counts.RadioCycles++
			// The pin works on a hung modem too, but must not wake it.
			hung, failing := m.faults.hung, m.faults.failing
			m.applyCure(CureRadioCycle)
			m.faults.hung, m.faults.failing = hung, failing
		}
	})
}
