package modemsim

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"time"
)

// terminal is the state of the dialogue with the host.
type terminal struct {
	wake   *sync.Cond // signalled on input and on Close
	input  []byte
	framer framer
	// interrupted is closed and replaced when the command in hand is abandoned.
	interrupted chan struct{}
	executing   bool
	postponed   []string // unsolicited results that wait for an answer to go first
	pduLength   int      // as announced by AT+CMGS
}

// reply gathers what one line or PDU leads to.
type reply struct {
	text      strings.Builder
	busyFor   time.Duration
	lost      bool     // the host gets no answer
	prompt    bool     // "> " takes the place of OK
	followUps []func() // run after the answer, or after it was lost
}

// linef adds one information response.
func (r *reply) linef(format string, args ...any) {
	r.text.WriteString(framed(fmt.Sprintf(format, args...)))
}

// lines adds one information response of any number of lines.
func (r *reply) lines(lines []string) {
	if len(lines) > 0 {
		r.text.WriteString(framed(strings.Join(lines, "\r\n")))
	}
}

func (r *reply) then(followUp func()) { r.followUps = append(r.followUps, followUp) }

func framed(line string) string { return "\r\n" + line + "\r\n" }

// interpret is the goroutine that carries out commands. It holds the lock
// except while it waits.
func (m *Modem) interpret() {
	defer close(m.interpreterDone)
	m.mu.Lock()
	defer m.mu.Unlock()
	t := &m.terminal
	for !m.closed {
		if len(t.input) == 0 {
			t.wake.Wait()
			continue
		}
		consumed, next := t.framer.feed(t.input)
		if m.settings.echo {
			m.say(string(bytes.TrimRight(t.input[:consumed], "\x1a\x1b")))
		}
		t.input = t.input[consumed:]
		if next.kind != frameNone {
			m.handle(next)
			m.flushPostponed()
			m.settle()
		}
	}
}

func (m *Modem) handle(f frame) {
	switch {
	case f.kind == frameEscape, f.kind == frameCancel:
		atPrompt := f.kind == frameCancel || m.faults.hung == CureEscape
		m.applyCure(CureEscape)
		if atPrompt {
			m.say(framed("OK"))
		}
	case m.faults.hung != noFault && !m.faults.hangYieldsTo(f.text):
	case f.kind == frameLine:
		m.exchange(f.text, func(r *reply) error { return m.executeLine(f.text, r) })
	default:
		arrived := time.Now()
		m.flushPostponed()
		m.exchange("PDU", func(r *reply) error { return m.submit(f.text, arrived, r) })
	}
}

// exchange takes one command through both interception points to its answer.
func (m *Modem) exchange(name string, execute func(*reply) error) {
	interrupted := m.terminal.interrupted
	abandoned := func() bool { return m.terminal.interrupted != interrupted }

	before := m.consult(Step{Command: name})
	m.stayBusy(interrupted, before.Delay)
	if abandoned() || before.Drop {
		return
	}
	if before.Answer != "" {
		m.say(framed(before.Answer))
		return
	}

	var r reply
	err := execute(&r)
	m.stayBusy(interrupted, r.busyFor)
	if !abandoned() {
		after := m.consult(Step{Command: name, Done: true})
		m.stayBusy(interrupted, after.Delay)
		if !abandoned() && !after.Drop && !r.lost {
			m.say(r.text.String() + m.finalResult(&r, err))
		}
	}
	for _, followUp := range r.followUps {
		followUp()
	}
}

func (m *Modem) finalResult(r *reply, err error) string {
	switch {
	case err != nil:
		return framed(m.errorLine(err))
	case r.prompt:
		return "\r\n> "
	default:
		return framed("OK")
	}
}

// stayBusy releases the lock while it waits.
func (m *Modem) stayBusy(interrupted <-chan struct{}, d time.Duration) {
	if d > 0 {
		m.mu.Unlock()
		defer m.mu.Lock()
		sleepUnless(interrupted, d)
	}
}

// interrupt abandons the command in hand and all input behind it.
func (m *Modem) interrupt() {
	t := &m.terminal
	close(t.interrupted)
	t.interrupted = make(chan struct{})
	t.input, t.framer, t.postponed = nil, framer{}, nil
}

// say transmits, if the modem is in a state to.
func (m *Modem) say(raw string) {
	if m.power.awake && m.faults.hung == noFault {
		m.transmit(raw)
	}
}

// announce sends an unsolicited result.
func (m *Modem) announce(format string, args ...any) {
	t, result := &m.terminal, framed(fmt.Sprintf(format, args...))
	if t.executing || t.framer.prompting || len(t.postponed) > 0 {
		t.postponed = append(t.postponed, result)
		return
	}
	m.say(result)
}

func (m *Modem) flushPostponed() {
	if t := &m.terminal; !t.framer.prompting {
		m.say(strings.Join(t.postponed, ""))
		t.postponed = nil
	}
}
