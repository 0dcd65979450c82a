package modemsim

import "time"

// How long each part lasts once a shutdown has begun.
const (
	uartStopsAfter   = 15 * time.Second
	moduleStopsAfter = 26 * time.Second
	usbStopsAfter    = 28 * time.Second
)

type powerState int

const (
	poweredOff powerState = iota
	poweredOn             // booting or running
	shuttingDown
)

type power struct {
	state     powerState
	awake     bool // commands are heard
	usbUp     bool
	unplugged bool
	timers    timerSet

	keyDown   bool
	press     *keyPress // nil unless the key is down and has yet to act
	keyTimers timerSet
}

// Restart reboots a modem that is on, as a firmware crash would. It forgets its
// settings, and every fault that has a [Cure] ends.
func (m *Modem) Restart() {
	m.update(func() { m.reboot(CurePower) })
}

// CutPower removes the supply and restores it at once. The modem then boots,
// even if it was off.
func (m *Modem) CutPower() {
	m.update(func() {
		m.counts.PowerCuts++
		m.coldBoot()
	})
}

// Unplug takes away both the port and the power, as pulling out a USB modem does.
func (m *Modem) Unplug() {
	m.update(func() {
		m.power.unplugged = true
		m.halt()
	})
}

// Plug undoes Unplug. The modem boots.
func (m *Modem) Plug() {
	m.update(func() {
		if m.power.unplugged {
			m.power.unplugged = false
			m.coldBoot()
		}
	})
}

// ResetUSB makes the port vanish and return at once, while the modem keeps
// running. On a UART it is counted and does nothing else.
func (m *Modem) ResetUSB() {
	m.update(func() {
		m.counts.USBResets++
		if !m.options.UART && m.port != nil {
			m.removePort()
			m.applyCure(CureUSBReset)
		}
	})
}

// halt stops the module dead.
func (m *Modem) halt() {
	p := &m.power
	p.timers.stop()
	p.state, p.usbUp = poweredOff, false
	m.fallSilent()
	m.settings = factorySettings()
	m.powerOffSIM()
	m.resetRadio()
	m.network.toldFull, m.network.unacknowledged = false, 0
	m.inbound.discard()
	m.outbound.discard()
	m.settle()
}

func (m *Modem) fallSilent() {
	m.power.awake = false
	m.interrupt()
}

func (m *Modem) coldBoot() {
	if !m.power.unplugged {
		m.halt()
		m.applyCure(CurePower)
		m.boot()
	}
}

func (m *Modem) reboot(remedy Cure) {
	if m.power.state == poweredOn {
		m.halt()
		m.applyCure(remedy)
		m.boot()
	}
}

func (m *Modem) boot() {
	p := &m.power
	m.counts.Boots++
	p.state = poweredOn
	m.after(&p.timers, m.options.BootTime*3/4, func() { p.usbUp = true })
	m.after(&p.timers, m.options.BootTime, func() {
		p.awake = true
		m.announce("RDY")
		m.loadSIM(m.options.SIMLoadTime)
	})
}

// startBooted skips every wait of a boot.
func (m *Modem) startBooted() {
	m.power.state, m.power.usbUp, m.power.awake = poweredOn, true, true
	m.loadSIM(0)
	m.radio.phase = radioCamped
}

// shutDown leaves the network at once, and stops the rest part by part.
func (m *Modem) shutDown() {
	p := &m.power
	if p.state != poweredOn {
		return
	}
	p.timers.stop()
	p.state = shuttingDown
	silentAfter := moduleStopsAfter
	if m.options.UART {
		silentAfter = uartStopsAfter
	}
	m.after(&p.timers, silentAfter, m.fallSilent)
	m.after(&p.timers, usbStopsAfter, m.halt)
}

func (m *Modem) softReset(_ command, r *reply) error {
	m.counts.SoftResets++
	m.faults.hung = noFault // so that the OK gets out
	m.rebootAfter(r)
	return nil
}

// rebootAfter restarts the modem once the host has its answer.
func (m *Modem) rebootAfter(r *reply) {
	boots := m.counts.Boots
	r.then(func() {
		m.drainOutput()
		if m.counts.Boots == boots {
			m.reboot(CureSoftReset)
		}
	})
}

func (m *Modem) powerDown(command, *reply) error {
	m.shutDown()
	return nil
}
