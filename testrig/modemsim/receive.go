package modemsim

// network is the service centre.
type network struct {
	heldMessages, heldReports []string
	toldFull                  bool // +SMS FULL has been sent for this backlog
	unacknowledged            int  // +CMT and +CDS that await AT+CNMA
	concatReference           byte
	nextReference             byte
	submissions               []Submission
	timers                    timerSet
}

// indications are the parameters of AT+CNMI.
type indications struct{ mode, messages, broadcasts, reports, buffer int }

// Compose returns the DELIVER PDUs for a text, in hex with the SMSC prefix,
// stamped with the network's time. A long text gets a new 8-bit concatenation
// reference. A sender that is not a number is alphanumeric, and cut to 11
// characters. Equal short texts from one sender in one second give equal PDUs.
func (m *Modem) Compose(from, text string) []string {
	coding, parts := splitText(text)
	m.mu.Lock()
	if len(parts) > 1 {
		m.network.concatReference++
	}
	reference := m.network.concatReference
	m.mu.Unlock()
	return buildDelivers(from, coding, parts, reference, m.networkTime())
}

// Deliver hands PDUs to the network, which passes them on in order as soon as
// the modem can take them. They need not be decodable. Class 0 goes by +CMT, and
// class 2 to the SIM. +SMS FULL is sent once for each backlog.
func (m *Modem) Deliver(hexPDUs ...string) {
	m.update(func() { m.network.heldMessages = append(m.network.heldMessages, hexPDUs...) })
}

// Receive composes a text and delivers it.
func (m *Modem) Receive(from, text string) { m.Deliver(m.Compose(from, text)...) }

// Held returns how many messages and reports the network is holding back.
func (m *Modem) Held() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.network.heldMessages) + len(m.network.heldReports)
}

func (m *Modem) releaseHeld() {
	if !m.reachable() {
		return
	}
	n := &m.network
	for len(n.heldReports) > 0 && m.takeReport(n.heldReports[0]) {
		n.heldReports = n.heldReports[1:]
	}
	for len(n.heldMessages) > 0 && m.takeMessage(n.heldMessages[0]) {
		n.heldMessages = n.heldMessages[1:]
	}
	full := len(n.heldMessages) > 0
	if full && !n.toldFull {
		m.announce("+SMS FULL")
	}
	n.toldFull = full
}

// takeMessage reports false if there is no room.
func (m *Modem) takeMessage(hexPDU string) bool {
	const routeAll, routeClass3 = 2, 3
	wants, class := m.settings.indications, deliverClass(hexPDU)
	if class == classFlash || wants.messages == routeAll && class != classSIM ||
		wants.messages == routeClass3 && class == classTerminal {
		m.routeToPort(`+CMT: "",`, hexPDU)
		return true
	}
	target := m.memoryFor(roleReceive)
	if class == classSIM {
		target = m.memory("SM")
	}
	index, stored := target.store(hexPDU)
	if stored && wants.mode != 0 && wants.messages != 0 {
		m.announce(`+CMTI: "%s",%d`, target.name, index)
	}
	return stored
}

// takeReport reports false if there is no room.
func (m *Modem) takeReport(hexPDU string) bool {
	const route, store = 1, 2
	switch m.settings.indications.reports {
	case route:
		m.routeToPort("+CDS: ", hexPDU)
	case store:
		index, stored := m.reports.store(hexPDU)
		if stored {
			m.announce(`+CDSI: "SR",%d`, index)
		}
		return stored
	}
	return true
}

func (m *Modem) routeToPort(header, hexPDU string) {
	m.announce("%s%d\r\n%s", header, tpduLength(hexPDU), hexPDU)
	if m.setting("+CSMS") == 1 {
		m.network.unacknowledged++
	}
}

func (m *Modem) acknowledge(command, *reply) error {
	if m.network.unacknowledged == 0 {
		return errNoAckExpected
	}
	m.network.unacknowledged--
	return nil
}

func (m *Modem) queryIndications(_ command, r *reply) error {
	i := m.settings.indications
	r.linef("+CNMI: %d,%d,%d,%d,%d", i.mode, i.messages, i.broadcasts, i.reports, i.buffer)
	return nil
}

func (m *Modem) setIndications(c command, _ *reply) error {
	i := m.settings.indications
	for position, field := range []struct {
		value *int
		most  int
	}{{&i.mode, 2}, {&i.messages, 3}, {&i.broadcasts, 2}, {&i.reports, 2}, {&i.buffer, 1}} {
		*field.value = c.numberOr(position, *field.value)
		if *field.value < 0 || *field.value > field.most {
			return errRefused
		}
	}
	needsMode1 := i.messages == 3 || i.reports == 1
	if needsMode1 && i.mode != 1 || i.messages == 2 && i.mode == 0 || i.broadcasts == 1 {
		return errRefused
	}
	m.settings.indications = i
	return nil
}

func (m *Modem) queryService(_ command, r *reply) error {
	r.linef("+CSMS: %d,1,1,1", m.setting("+CSMS"))
	return nil
}

func (m *Modem) setService(c command, r *reply) error {
	if err := m.setNumeric(c, r); err != nil {
		return err
	}
	r.linef("+CSMS: 1,1,1")
	return nil
}
