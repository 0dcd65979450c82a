package modemsim

import (
	"hash/crc32"
	"time"
)

const (
	// OwnNumber is the subscriber's number, as AT+CNUM gives it.
	OwnNumber = "+15550100000"
	// PUK unblocks a SIM whose PIN tries are used up.
	PUK = "12345678"

	defaultICCID = "89001010000000000017"
	defaultSMSC  = "+15550109999"
	maxPINTries  = 3
	maxPUKTries  = 10
)

// simState is what the modem believes about its SIM.
type simState int

const (
	simUnpowered simState = iota
	simMissing
	simLoading
	simWantsPIN
	simWantsPUK
	simReady
)

var simErrors = map[simState]struct{ cme, cms int }{
	simUnpowered: {13, 313},
	simMissing:   {10, 310},
	simLoading:   {14, 314},
	simWantsPIN:  {11, 311},
	simWantsPUK:  {12, 316},
}

// card is what a SIM keeps without power.
type card struct {
	iccid, pin, smsc   string
	pinTries, pukTries int
	messages           *memory
}

type simSlot struct {
	state    simState
	inserted *card // nil if the slot is empty
	last     *card // the inserted card, or the one that was there before
	cards    map[string]*card
	timers   timerSet
}

// RemoveSIM takes the SIM out. Registration is lost and SIM commands fail.
func (m *Modem) RemoveSIM() {
	m.update(m.ejectSIM)
}

// InsertSIM puts in the SIM with the given ICCID, or the last one if iccid is
// empty. Each has its own messages, PIN tries and service centre. The HAT has no
// SIM detect, so the modem sees it only after an AT+CFUN cycle or a restart.
func (m *Modem) InsertSIM(iccid string) {
	m.update(func() {
		next := m.sim.last
		if iccid != "" {
			next = m.cardWith(iccid)
		}
		if next != m.sim.inserted {
			m.ejectSIM()
			m.sim.inserted, m.sim.last = next, next
		}
	})
}

// SetSMSC changes the service centre address on the SIM. With none, a PDU that
// names no centre itself fails with CMS 330 until AT+CSCA sets one.
func (m *Modem) SetSMSC(number string) {
	m.update(func() { m.sim.last.smsc = number })
}

func (m *Modem) cardWith(iccid string) *card {
	if known := m.sim.cards[iccid]; known != nil {
		return known
	}
	fresh := &card{
		iccid: iccid, pin: m.options.PIN,
		pinTries: maxPINTries, pukTries: maxPUKTries,
		messages: newMemory("SM", simSlots),
	}
	if !m.options.NoSMSC {
		fresh.smsc = defaultSMSC
	}
	if m.sim.cards == nil {
		m.sim.cards = map[string]*card{}
	}
	m.sim.cards[iccid] = fresh
	return fresh
}

func (m *Modem) ejectSIM() {
	m.sim.timers.stop()
	m.sim.inserted = nil
	if m.sim.state != simUnpowered {
		m.sim.state = simMissing
	}
}

func (m *Modem) powerOffSIM() {
	m.sim.timers.stop()
	m.sim.state = simUnpowered
}

func (m *Modem) loadSIM(loadTime time.Duration) {
	s := &m.sim
	if s.inserted == nil {
		s.state = simMissing
		return
	}
	s.state = simLoading
	m.after(&s.timers, loadTime, func() {
		switch {
		case s.inserted.pinTries == 0:
			s.state = simWantsPUK
			m.announce("+CPIN: SIM PUK")
		case s.inserted.pin != "":
			s.state = simWantsPIN
			m.announce("+CPIN: SIM PIN")
		default:
			m.unlockSIM()
		}
	})
}

func (m *Modem) unlockSIM() {
	m.sim.state = simReady
	m.announce("+CPIN: READY")
	m.announce("SMS DONE")
	m.announce("PB DONE")
}

func (m *Modem) queryPIN(_ command, r *reply) error {
	r.linef("+CPIN: %s", map[simState]string{simWantsPIN: "SIM PIN", simWantsPUK: "SIM PUK", simReady: "READY"}[m.sim.state])
	return nil
}

func (m *Modem) enterPIN(c command, _ *reply) error {
	if m.sim.state == simReady {
		return errNotAllowed
	}
	m.counts.PINAttempts++
	sim := m.sim.inserted
	switch wantsPUK := m.sim.state == simWantsPUK; {
	case wantsPUK && (!c.has(1) || sim.pukTries == 0):
		return cme(simErrors[simWantsPUK].cme)
	case wantsPUK && c.text(0) != PUK:
		sim.pukTries--
		return errWrongPassword
	case wantsPUK:
		sim.pin, sim.pukTries = c.text(1), maxPUKTries
	case c.text(0) != sim.pin:
		if sim.pinTries--; sim.pinTries == 0 {
			m.sim.state = simWantsPUK
		}
		return errWrongPassword
	}
	sim.pinTries = maxPINTries
	m.unlockSIM()
	return nil
}

func (m *Modem) showTries(_ command, r *reply) error {
	r.linef("+SPIC: %d,%d,%d,%d", m.sim.inserted.pinTries, m.sim.inserted.pukTries, maxPINTries, maxPUKTries)
	return nil
}

func (m *Modem) showICCID(_ command, r *reply) error {
	r.linef("+ICCID: %s", m.sim.inserted.iccid)
	return nil
}

// showIMSI derives the IMSI from the ICCID, so that it changes with the card.
func (m *Modem) showIMSI(_ command, r *reply) error {
	r.linef("%s%010d", operatorCode, crc32.ChecksumIEEE([]byte(m.sim.inserted.iccid)))
	return nil
}

func (m *Modem) querySMSC(_ command, r *reply) error {
	r.linef(`+CSCA: "%s",%d`, m.sim.inserted.smsc, numberType(m.sim.inserted.smsc))
	return nil
}

func (m *Modem) setSMSC(c command, _ *reply) error {
	number := c.text(0)
	if !c.has(0) || number != "" && !isNumber(number) {
		return errRefused
	}
	if c.number(1) == typeInternational && number != "" && number[0] != '+' {
		number = "+" + number
	}
	m.sim.inserted.smsc = number
	return nil
}
