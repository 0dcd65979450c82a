package modem

import (
	"strings"

	"github.com/cellpost/cellpost/agent/at"
)

// Listener hears what the modem says unasked. Its functions are called from
// the reading goroutine: they must be quick, and must not use the Modem.
type Listener struct {
	// Stored hints that a memory holds something new; "" if it is unclear which.
	Stored func(Memory)
	// Direct is a PDU that the modem keeps no copy of.
	Direct func(hexPDU string)
	// LateSent is the answer to a send that was given up on.
	LateSent func(reference byte)
	// Call is told of each call once. It rings on until HangUp.
	Call func(from string)
	USSD func(text string)
	// Changed hints that the modem should be checked.
	Changed func()
}

type notice struct {
	prefix string
	shape  at.Shape
	handle func(m *Modem, u at.Unsolicited)
}

func changed(m *Modem, _ at.Unsolicited)   { m.listener.Changed() }
func direct(m *Modem, u at.Unsolicited)    { m.listener.Direct(u.Data) }
func callEnded(m *Modem, _ at.Unsolicited) { m.calls.end() }
func ignored(*Modem, at.Unsolicited)       {}

var notices = []notice{
	{"+CMTI:", at.OneLine, (*Modem).stored},
	{"+CDSI:", at.OneLine, (*Modem).stored},
	{"+SMS FULL", at.OneLine, func(m *Modem, _ at.Unsolicited) { m.listener.Stored("") }},
	{"+CMT:", at.WithData, direct},
	{"+CDS:", at.WithData, direct},
	{"+CBM:", at.WithData, ignored},
	{"+CMGS:", at.OneLine, (*Modem).lateSent},
	{"+CUSD:", at.QuotedText, (*Modem).ussdNotice},
	{"RING", at.OneLine, (*Modem).ring},
	{"+CRING:", at.OneLine, (*Modem).ring},
	{"+CLIP:", at.OneLine, (*Modem).callerID},
	{"MISSED_CALL:", at.OneLine, callEnded},
	{"VOICE CALL:", at.OneLine, callEnded},
	{"NO CARRIER", at.OneLine, callEnded},
	{"RDY", at.OneLine, (*Modem).booted},
	{"+CPIN:", at.OneLine, changed},
	{"+SIMCARD:", at.OneLine, changed},
	{"SMS DONE", at.OneLine, (*Modem).smsReady},
	{"PB DONE", at.OneLine, changed},
	{"+CREG:", at.OneLine, changed},
	{"+CEREG:", at.OneLine, changed},
}

func findNotice(line string) (notice, bool) {
	for _, n := range notices {
		if strings.HasPrefix(line, n.prefix) {
			return n, true
		}
	}
	return notice{}, false
}

func shape(line string) at.Shape {
	n, _ := findNotice(line)
	return n.shape
}

func (m *Modem) notice(u at.Unsolicited) {
	if n, known := findNotice(u.Line); known {
		n.handle(m, u)
	}
}

func (m *Modem) booted(at.Unsolicited) {
	m.forgot.Store(true)
	m.restarted.Store(true)
	m.conn.Abandon(errRestarted)
	m.listener.Changed()
}

// smsReady has the set-up done again if it may have come too early for its first choices.
func (m *Modem) smsReady(at.Unsolicited) {
	if m.makeshift.Load() {
		m.forgot.Store(true)
	}
	m.listener.Changed()
}

func (m *Modem) stored(u at.Unsolicited) {
	memory := memoryNamed(at.Field(u.Line, 0))
	m.arrivals.note(Place{memory, at.Number(u.Line, 1)})
	m.listener.Stored(memory)
}

func (m *Modem) lateSent(u at.Unsolicited) {
	if reference, ok := sentReference(u.Line); ok {
		m.listener.LateSent(reference)
	}
}
