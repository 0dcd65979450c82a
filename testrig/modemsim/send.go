package modemsim

import (
	"cmp"
	"slices"
	"time"
)

// Submission is one SUBMIT PDU from the host.
type Submission struct {
	To   string // with a "+" if international
	Text string // of this part alone; the raw octets of 8-bit data
	Hex  string // as the host wrote it
	// Reference is the message reference that the modem assigned.
	Reference byte
	// ConcatReference, Part and Parts place it in a long message. A single
	// message is part 1 of 1.
	ConcatReference, Part, Parts int
	Report                       bool // a status report was requested
	Flash                        bool
	Validity                     time.Duration // zero unless given in the relative format
	At                           time.Time     // time.Now() when the Ctrl-Z arrived
}

// Outcome decides what becomes of a [Submission]. With the zero value it is
// taken, answered and, if it asked for a report, reported as delivered.
type Outcome struct {
	// Error is a CMS code to answer in place of +CMGS. The network then does not
	// take the message, unless TakenAnyway is set.
	Error       int
	TakenAnyway bool
	LoseAnswer  bool // answer nothing
	BareOK      bool // answer OK without +CMGS
	// Delay is added to Options.SendDelay. The network takes the message at once,
	// but the modem is busy and later input waits.
	Delay time.Duration

	NoReport     bool
	ReportFirst  bool // report at once, ahead of the answer
	ReportTwice  bool
	ReportStatus byte // TP-Status
	// ReportDelay replaces Options.ReportDelay unless it is zero.
	ReportDelay time.Duration
}

// OnSubmit has hook decide the outcome of each well-formed PDU that reaches the
// network. It is called without locks. Nil restores the default.
func (m *Modem) OnSubmit(hook func(Submission) Outcome) {
	m.update(func() { m.hooks.submit = hook })
}

// Submissions returns a copy of all that the network has taken, in order.
func (m *Modem) Submissions() []Submission {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.network.submissions)
}

// Report sends a status report for s now. It goes by +CDS or +CDSI, or is
// discarded, as AT+CNMI says. The network holds it while the modem is off, hung
// or unregistered.
func (m *Modem) Report(s Submission, status byte) {
	m.update(func() { m.queueReport(s, m.networkTimeAt(s.At), status) })
}

// networkTimeAt converts a reading of the local clock.
func (m *Modem) networkTimeAt(local time.Time) time.Time {
	switch {
	case local.IsZero():
		return m.networkTime()
	case m.options.Now == nil:
		return local
	default:
		return m.networkTime().Add(-time.Since(local))
	}
}

func (m *Modem) queueReport(s Submission, accepted time.Time, status byte) {
	m.network.heldReports = append(m.network.heldReports, buildStatusReport(s, accepted, m.networkTime(), status))
}

func (m *Modem) openPrompt(c command, r *reply) error {
	const shortestSubmit, longestSubmit = 7, 164
	length := c.number(0)
	if length < shortestSubmit || length > longestSubmit {
		return errBadPDU
	}
	m.terminal.pduLength, m.terminal.framer.prompting, r.prompt = length, true, true
	return nil
}

func (m *Modem) submit(hexPDU string, arrived time.Time, r *reply) error {
	if m.faults.failing != noFault {
		return errRefused
	}
	if err := m.check(needsSMS); err != nil {
		return err
	}
	s, namesSMSC, err := readSubmit(hexPDU)
	switch {
	case err != nil || tpduLength(hexPDU) != m.terminal.pduLength:
		return errBadPDU
	case !m.radio.registered():
		return errNoSMSService
	case !namesSMSC && m.sim.inserted.smsc == "":
		return errNoSMSC
	}
	s.At, s.Reference = arrived, m.network.nextReference
	m.network.nextReference++

	outcome := callHook(m, m.hooks.submit, s)
	r.busyFor, r.lost = m.options.SendDelay+outcome.Delay, outcome.LoseAnswer
	if outcome.Error == 0 || outcome.TakenAnyway {
		m.network.submissions = append(m.network.submissions, s)
		if s.Report && !outcome.NoReport {
			m.scheduleReport(s, outcome, r)
		}
	}
	if outcome.Error != 0 {
		return cms(outcome.Error)
	}
	if !outcome.BareOK {
		r.linef("+CMGS: %d", s.Reference)
	}
	return nil
}

func (m *Modem) scheduleReport(s Submission, outcome Outcome, r *reply) {
	accepted := m.networkTime()
	report := func() {
		m.queueReport(s, accepted, outcome.ReportStatus)
		if n := &m.network; outcome.ReportTwice {
			n.heldReports = append(n.heldReports, n.heldReports[len(n.heldReports)-1])
		}
	}
	if outcome.ReportFirst {
		report()
		m.releaseHeld()
		return
	}
	r.then(func() { m.after(&m.network.timers, cmp.Or(outcome.ReportDelay, m.options.ReportDelay), report) })
}
