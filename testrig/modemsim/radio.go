package modemsim

import (
	"fmt"
	"slices"
	"time"
)

// Registration states, as in +CREG.
const (
	statIdle      = 0
	statHome      = 1
	statSearching = 2
	statRoaming   = 5
)

// Levels of AT+CFUN.
const (
	functionMinimum = 0
	functionFull    = 1
	functionFlight  = 4
	functionReset   = 6
)

// The network is the one that the ITU reserves for tests, 001-01.
const (
	operatorName      = "Cellpost Test"
	operatorShortName = "Test"
	operatorCode      = "00101"
	operatorList      = `(2,"` + operatorName + `","` + operatorShortName + `","` + operatorCode + `",7),,(0,1,2,3,4,5),(0,1,2)`

	operatorAutomatic  = 0
	operatorDeregister = 2
	operatorFormatOnly = 3

	signalUnknown = 99
)

type radioPhase int

const (
	radioIdle radioPhase = iota
	radioSearching
	radioCamped
)

type radio struct {
	function     int
	flightMode   bool
	operatorMode int
	phase        radioPhase
	timers       timerSet
	coverage     int // the status that the network grants
	stat         int // the status that the modem has
	signal       int
	hasTime      bool // the network has given its time since the boot
}

// SetRegistration sets the status that the network grants from now on, through
// restarts too: 1 home, 5 roaming, 2 searching, 3 denied or 0 idle. It ends
// LoseRegistration.
func (m *Modem) SetRegistration(stat int) {
	m.update(func() { m.radio.coverage, m.faults.unregistered = stat, noFault })
}

// LoseRegistration holds the status at stat until the cure, which is a radio
// cycle at the least.
func (m *Modem) LoseRegistration(stat int, cure Cure) {
	m.update(func() { m.faults.lostStat, m.faults.unregistered = stat, max(cure, CureRadioCycle) })
}

// SetSignal sets the strength that AT+CSQ gives: 0 to 31, or 99 for unknown.
func (m *Modem) SetSignal(csq int) {
	m.update(func() { m.radio.signal = csq })
}

func (m *Modem) resetRadio() {
	r := &m.radio
	r.function, r.operatorMode, r.hasTime = functionFull, operatorAutomatic, false
}

func (r *radio) registered() bool { return r.stat == statHome || r.stat == statRoaming }

func (r *radio) level() int {
	if r.flightMode && r.function == functionFull {
		return functionFlight
	}
	return r.function
}

// reachable reports whether the network can get through to the modem.
func (m *Modem) reachable() bool { return m.radio.registered() && m.faults.hung == noFault }

// syncRegistration moves the search along, and announces a change of status.
func (m *Modem) syncRegistration() {
	r := &m.radio
	able := m.power.state == poweredOn && m.sim.state == simReady &&
		r.level() == functionFull && r.operatorMode != operatorDeregister
	if !able {
		r.timers.stop()
		r.phase = radioIdle
	} else if r.phase == radioIdle {
		r.phase = radioSearching
		m.after(&r.timers, m.options.RegisterTime, func() { r.phase = radioCamped })
	}

	previous := r.stat
	switch {
	case r.phase == radioIdle:
		r.stat = statIdle
	case r.phase == radioSearching:
		r.stat = statSearching
	case m.faults.unregistered != noFault:
		r.stat = m.faults.lostStat
	default:
		r.stat = r.coverage
	}
	if r.stat == previous {
		return
	}
	if r.registered() {
		r.hasTime = true
	} else {
		m.data.deactivate()
		m.data.detached = false
		m.call.end()
	}
	for _, name := range []string{"+CREG", "+CGREG", "+CEREG"} {
		if m.setting(name) != 0 {
			m.announce("%s: %s", name, m.registrationStatus(name))
		}
	}
}

func (m *Modem) registrationStatus(name string) string {
	const withLocation = 2
	status := fmt.Sprint(m.radio.stat)
	if m.setting(name) == withLocation && m.radio.registered() {
		status += ",1A2B,01C2D3E"
		if name == "+CEREG" {
			status += ",7"
		}
	}
	return status
}

func (m *Modem) queryRegistration(c command, r *reply) error {
	r.linef("%s: %d,%s", c.name, m.setting(c.name), m.registrationStatus(c.name))
	return nil
}

func (m *Modem) queryFunction(_ command, r *reply) error {
	r.linef("+CFUN: %d", m.radio.level())
	return nil
}

func (m *Modem) setFunction(c command, r *reply) error {
	level, reset := c.number(0), c.numberOr(1, 0)
	switch {
	case reset != 0 && reset != 1:
		return errRefused
	case level == functionReset, level == functionFull && reset == 1:
		return m.softReset(c, r)
	case level != functionMinimum && level != functionFull && level != functionFlight:
		return errRefused
	}
	previous := m.radio.function
	m.radio.function = level
	if level == functionMinimum {
		m.powerOffSIM()
	} else if previous == functionMinimum {
		m.loadSIM(m.options.SIMLoadTime)
	}
	if level == functionFull && previous != functionFull {
		m.counts.RadioCycles++
		m.applyCure(CureRadioCycle)
	}
	m.settle() // the next command on the line may undo this one
	return nil
}

// technology returns the name and the 27.007 number of what AT+CNMP allows.
func (m *Modem) technology() (name string, number int) {
	switch mode := m.setting("+CNMP"); {
	case mode == 13:
		return "GSM", 0
	case slices.Contains([]int{14, 19, 48, 63, 67}, mode):
		return "WCDMA", 2
	default:
		return "LTE", 7
	}
}

func (m *Modem) queryOperator(_ command, r *reply) error {
	if !m.radio.registered() {
		r.linef("+COPS: %d", m.radio.operatorMode)
		return nil
	}
	format := m.settings.operatorFormat
	_, technology := m.technology()
	name := [...]string{operatorName, operatorShortName, operatorCode}[format]
	r.linef(`+COPS: %d,%d,"%s",%d`, m.radio.operatorMode, format, name, technology)
	return nil
}

func (m *Modem) setOperator(c command, _ *reply) error {
	const manual, manualThenAutomatic, manualKeepingMode = 1, 4, 5
	mode, format := c.number(0), c.numberOr(1, m.settings.operatorFormat)
	if mode < operatorAutomatic || mode > manualKeepingMode || format < 0 || format > 2 {
		return errRefused
	}
	if mode == manual || mode >= manualThenAutomatic {
		if !c.has(2) {
			return errRefused
		}
		if mode != manualThenAutomatic && !slices.Contains([]string{operatorName, operatorShortName, operatorCode}, c.text(2)) {
			return errNoService
		}
	}
	m.settings.operatorFormat = format
	if mode != operatorFormatOnly {
		m.radio.operatorMode = mode
		m.settle()
	}
	return nil
}

func (m *Modem) showSignal(_ command, r *reply) error {
	signal := m.radio.signal
	if m.radio.level() != functionFull {
		signal = signalUnknown
	}
	r.linef("+CSQ: %d,99", signal)
	return nil
}

func (m *Modem) queryCell(_ command, r *reply) error {
	dBm := 2*min(m.radio.signal, 31) - 113
	switch technology, _ := m.technology(); {
	case m.radio.level() != functionFull:
		r.linef("+CPSI: NO SERVICE,Low Power Mode")
	case !m.radio.registered():
		r.linef("+CPSI: NO SERVICE,Online")
	case technology == "GSM":
		r.linef("+CPSI: GSM,Online,001-01,0x1A2B,11582,27 EGSM 900,%d,0,42-42", dBm)
	case technology == "WCDMA":
		r.linef("+CPSI: WCDMA,Online,001-01,0x1A2B,1846590,WCDMA IMT 2000,279,10663,0,1.5,%d,33,52,500", -dBm)
	default:
		const rsrpBelowRSSI = 28
		r.linef("+CPSI: LTE,Online,001-01,0x1A2B,1846590,256,EUTRAN-BAND3,1650,5,5,-94,%d,%d,15", (dBm-rsrpBelowRSSI)*10, dBm*10)
	}
	return nil
}

func (m *Modem) queryClock(_ command, r *reply) error {
	now := time.Date(1980, time.January, 6, 0, 0, 0, 0, time.UTC)
	if m.radio.hasTime && m.setting("+CTZU") == 1 {
		now = m.networkTime()
	}
	r.linef(`+CCLK: "%s%+03d"`, now.Format("06/01/02,15:04:05"), zoneQuarters(now))
	return nil
}
