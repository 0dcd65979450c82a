// Package modem speaks the SIM7600's dialect of AT. A Modem lasts as long as
// one open port. Its methods take turns, each for all the commands that it
// needs, so nothing comes between a send's prompt and its answer.
//
// The supervisor looks after a Modem and lends it out through a Slot.
package modem

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/cellpost/cellpost/agent/at"
)

// Timeouts. A query is answered within milliseconds; those that wait for the
// network or the SIM say so.
const (
	queryTimeout   = 4 * time.Second
	networkTimeout = 40 * time.Second
	// LongestTurn bounds every method but Submit, once its turn has come.
	LongestTurn = 5 * time.Minute
)

var (
	// ErrNotSetUp means that the modem has restarted, or is being looked after.
	ErrNotSetUp  = errors.New("the modem is not set up")
	errRestarted = errors.New("the modem restarted")
)

// Settings are the user's part of the set-up.
type Settings struct {
	NetworkMode  string // a key of NetworkModes
	SMSC         string
	InitCommands []string
	SendTimeout  time.Duration
}

// Modem is a SIM7600 on an open port.
type Modem struct {
	conn     *at.Conn
	settings Settings
	listener Listener
	turn     chan struct{}

	// Set by the reading goroutine.
	forgot      atomic.Bool // its settings
	restarted   atomic.Bool
	makeshift   atomic.Bool // the set-up had to settle for less
	arrivals    arrivals
	calls       calls
	ussd        chan USSD
	ussdAwaited atomic.Bool

	// Guarded by the turn.
	prepared    bool   // the set-up that needs no SIM
	smsSetUp    bool   // and the rest
	generation  int    // counts set-ups
	listings    int    // only the latest is good, until a delete or a set-up
	selected    Memory // what listing and deleting act on
	indications string // the answer to AT+CNMI? after the set-up
	cannotChain bool
	failures    *Failures
	home        Memory // where new messages are stored
	report      Report
	checks      int
}

// Open starts to listen on a port. Call Sync and Check before anything else.
func Open(port io.ReadWriteCloser, settings Settings, listener Listener, failures *Failures) *Modem {
	m := &Modem{failures: failures, home: Flash, settings: settings, listener: listener, turn: make(chan struct{}, 1), ussd: make(chan USSD, 1)}
	opened := make(chan struct{})
	m.conn = at.Open(port, at.Dialect{Shape: shape, Notify: func(u at.Unsolicited) {
		<-opened
		m.notice(u)
	}})
	close(opened)
	return m
}

// Close closes the port.
func (m *Modem) Close() { m.conn.Close() }

// Gone is closed when the port has vanished or been closed.
func (m *Modem) Gone() <-chan struct{} { return m.conn.Gone() }

// Restarted reports whether the modem has announced a boot since the last call.
func (m *Modem) Restarted() bool { return m.restarted.Swap(false) }

// Sync gets in step with the modem, unless it is so already.
func (m *Modem) Sync(ctx context.Context, patience time.Duration) error {
	return m.inTurn(ctx, func() error {
		if m.conn.InStep() {
			return nil
		}
		m.selected = "" // a command that timed out may have changed it
		return m.conn.Sync(ctx, patience)
	})
}

// Withdraw waits for the work under way, and lets no more begin until a Check.
func (m *Modem) Withdraw(ctx context.Context) error {
	return m.inTurn(ctx, func() error {
		m.forgot.Store(true)
		return nil
	})
}

// Reset reboots the modem. It is tried on a silent one too, which may still listen.
func (m *Modem) Reset(ctx context.Context) error {
	return m.inTurn(ctx, func() error {
		return m.conn.Force(ctx, at.Command{Line: "AT+CRESET", Timeout: queryTimeout})
	})
}

// CycleRadio switches radio and SIM off and on, which also reads the SIM anew.
func (m *Modem) CycleRadio(ctx context.Context) error {
	return m.inTurn(ctx, func() error {
		return errors.Join(m.slowly(ctx, "AT+CFUN=0"), m.slowly(ctx, "AT+CFUN=1"))
	})
}

func (m *Modem) inTurn(ctx context.Context, work func() error) error {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// onDuty is inTurn for work that relies on the set-up.
func (m *Modem) onDuty(ctx context.Context, work func() error) error {
	return m.inTurn(ctx, func() error {
		if !m.smsSetUp || m.forgot.Load() {
			return ErrNotSetUp
		}
		return work()
	})
}

func (m *Modem) set(ctx context.Context, line string) error {
	_, err := m.conn.Do(ctx, at.Command{Line: line, Timeout: queryTimeout})
	return err
}

func (m *Modem) slowly(ctx context.Context, line string) error {
	_, err := m.conn.Do(ctx, at.Command{Line: line, Timeout: networkTimeout})
	return err
}

// ask returns the last line of the answer, or "". With no reply prefix, that
// is a bare line.
func (m *Modem) ask(ctx context.Context, line, reply string) (string, error) {
	lines, err := m.conn.Do(ctx, at.Command{Line: line, Reply: reply, Bare: reply == "", Timeout: queryTimeout})
	if err != nil || len(lines) == 0 {
		return "", err
	}
	return lines[len(lines)-1], nil
}

// tell is ask for what we can do without. If the dialogue itself broke, the
// next command says so.
func (m *Modem) tell(ctx context.Context, line, reply string) string {
	answer, _ := m.ask(ctx, line, reply)
	return answer
}

// Refusal returns the modem's own error, as opposed to one of the dialogue.
func Refusal(err error) (*at.Error, bool) { return errors.AsType[*at.Error](err) }
