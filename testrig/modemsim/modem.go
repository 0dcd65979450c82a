package modemsim

import (
	"fmt"
	"sync"
	"time"
)

// Modem is one simulated SIM7600 with its SIM and its network.
type Modem struct {
	options           Options
	inbound, outbound *wire
	portChanged       chan struct{}
	key, flightPin    *outputPin
	workers           sync.WaitGroup // every goroutine but the interpreter
	interpreterDone   chan struct{}
	traceMu           sync.Mutex

	// mu guards all that follows. Unexported methods expect it to be held,
	// unless they say otherwise.
	mu      sync.Mutex
	closed  bool
	port    port // nil while the port is gone
	portErr error
	ready   bool
	readyAt time.Time
	counts  Counts

	terminal terminal
	power    power
	settings settings
	saved    map[string]int // the numeric settings that survive a restart
	sim      simSlot
	radio    radio
	network  network
	data     packetData
	call     call
	faults   faults
	hooks    hooks
	flash    *memory // "ME"
	reports  *memory // "SR"
}

// Counts says how often the modem has been disturbed since [New].
type Counts struct {
	Boots       int // boots begun, whatever the cause
	SoftResets  int // AT+CRESET and AT+CFUN=1,1
	RadioCycles int // the radio went off and on, by AT+CFUN or the flight pin
	USBResets   int
	KeyPresses  int // of any length, whether or not they had an effect
	PowerCuts   int
	PINAttempts int // right and wrong
}

// New starts a modem. It is booted and, unless its SIM has a PIN, registered,
// except where the options say Booting or Off.
func New(options Options) (*Modem, error) {
	if options.Baud < 0 {
		return nil, fmt.Errorf("modemsim: baud rate %d is negative", options.Baud)
	}
	m := &Modem{
		options:         options,
		portChanged:     make(chan struct{}, 1),
		interpreterDone: make(chan struct{}),
		settings:        factorySettings(),
		saved:           map[string]int{},
		radio:           radio{function: functionFull, coverage: statHome, signal: 22},
		data:            factoryPacketData(),
		flash:           newMemory("ME", flashSlots),
		reports:         newMemory("SR", reportSlots),
	}
	m.key = newOutputPin("PWRKEY", 6, m.setKey)
	m.flightPin = newOutputPin("FLIGHT", 4, m.setFlightMode)
	m.terminal.wake = sync.NewCond(&m.mu)
	m.terminal.interrupted = make(chan struct{})
	m.sim.inserted = m.cardWith(defaultICCID)
	m.sim.last = m.sim.inserted
	if err := m.startWires(); err != nil {
		return nil, err
	}
	go m.interpret()

	var err error
	m.update(func() {
		switch {
		case options.Off:
		case options.Booting:
			m.boot()
		default:
			m.startBooted()
		}
		m.syncPort()
		err = m.portErr
		select {
		case <-m.portChanged: // being there from the start is no change
		default:
		}
	})
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close removes the port and ends every goroutine and timer. It does not wait
// for a hook that is still running. Closing twice is harmless.
func (m *Modem) Close() {
	m.mu.Lock()
	m.closed = true
	m.halt()
	m.power.keyTimers.stop()
	m.network.timers.stop()
	m.syncPort()
	m.terminal.wake.Signal()
	inHook := m.hooks.running
	m.mu.Unlock()

	m.inbound.close()
	m.outbound.close()
	m.workers.Wait()
	if !inHook {
		<-m.interpreterDone
	}
}

// Counts returns the counters so far.
func (m *Modem) Counts() Counts {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.counts
}

// ReadyAt returns when the modem last became able to carry SMS with its port
// present, or the zero time if it never has.
func (m *Modem) ReadyAt() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.readyAt
}

// update takes the lock, makes a change, and settles its consequences.
func (m *Modem) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return
	}
	change()
	m.settle()
}

// settle derives all that follows from the current state, so that no single
// change has to know what else it affects.
func (m *Modem) settle() {
	m.syncPort()
	m.syncRegistration()
	ready := m.reachable() && m.port != nil && m.faults.failing == noFault
	if ready && !m.ready {
		m.readyAt = time.Now()
	}
	m.ready = ready
	m.releaseHeld()
}

// networkTime needs no lock.
func (m *Modem) networkTime() time.Time {
	if m.options.Now != nil {
		return m.options.Now()
	}
	return time.Now()
}
