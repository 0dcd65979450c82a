// Package supervisor keeps the modem alive. It opens the port, has the modem
// set up after every restart, unlocks the SIM, and lends the modem out through
// a Slot while it works. When it does not, a ladder of ever stronger steps
// brings it back: never while it boots or sends, and never giving up.
package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/eventlog"
	"github.com/cellpost/cellpost/agent/health"
	"github.com/cellpost/cellpost/agent/modem"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
	"github.com/cellpost/cellpost/agent/watchdog"
	"github.com/cellpost/cellpost/board"
	"github.com/cellpost/cellpost/hal"
)

const (
	// A modem that is starting is looked at every eagerPoll, for eagerFor.
	eagerPoll = 150 * time.Millisecond
	eagerFor  = time.Minute
	// portPoll backs up the port's own notice of a change.
	portPoll = time.Second
	// Patience with silence: on a port just opened, and after a timeout.
	longPatience  = 4 * time.Second
	shortPatience = time.Second
)

// Port is where the modem is expected.
type Port interface {
	Open() (io.ReadWriteCloser, error)
	Changed() <-chan struct{}
	CanResetUSB() bool
	ResetUSB() error
}

// Data is mobile data, if that is wanted.
type Data interface {
	// Tend is called after each check of a registered modem.
	Tend(ctx context.Context, m *modem.Modem, report modem.Report) (dead, restarting bool)
	Redial(ctx context.Context, m *modem.Modem) error
}

// Settings are the user's.
type Settings struct {
	Modem         modem.Settings
	Board         board.Board
	PowerCommand  []string
	PIN, Number   string
	ProbeInterval time.Duration
}

// Parts are what a Supervisor works with.
type Parts struct {
	Port Port
	Key  *hal.PowerKey // or nil
	Data Data          // or nil
	Slot *modem.Slot
	// Listener hears all that the modem says unasked, but for Changed.
	Listener modem.Listener

	Store    *store.Store
	Events   *eventlog.Log
	Wall     *clock.Wall
	Health   *health.Board
	Log      *slog.Logger
	Watchdog *watchdog.Watchdog
	// TurnLimit is the longest that the modem may keep the supervisor waiting.
	TurnLimit time.Duration
}

// Supervisor looks after one modem.
type Supervisor struct {
	Parts
	settings Settings
	requests chan request
	lookers  lookers

	// These belong to Run.
	ladder     *ladder
	modem      *modem.Modem
	failures   modem.Failures
	powerError error // of the last power cycle
	boots      boots
	fresh      bool // the port has been opened, and nothing has answered yet
	generation int
	signs      sight // gathered since the last look
	asked      *request
	stateSince time.Time
	pinProblem health.Problem // why the SIM is still locked

	mu     sync.Mutex
	status protocol.ModemStatus
	opened *modem.Modem // a copy of modem, for other goroutines

	// Trace hears the dialogue on every port that is opened.
	Trace modem.Trace
}

// New returns a Supervisor that has not yet opened the port.
func New(settings Settings, parts Parts) *Supervisor {
	parts.Listener.Changed = parts.Slot.Complaints.Ring
	parts.Health.Raise(health.ModemStarting, "the agent has just started, and the modem has not answered yet")
	return &Supervisor{Parts: parts, settings: settings, requests: make(chan request), status: protocol.ModemStatus{State: protocol.ModemStarting}}
}

// Status returns what the last look found.
func (s *Supervisor) Status() protocol.ModemStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

// Run works until ctx ends, and leaves the port open for Close. sendingSince,
// unless 0, is when the last run began a send that the modem has not answered.
func (s *Supervisor) Run(ctx context.Context, sendingSince clock.Instant) {
	now := s.Store.Now()
	hold := now.Add(s.settings.Board.BootWait * 2 / 3) // the modem may have been powered with us
	if sendingSince != 0 {
		hold = max(hold, sendingSince.Add(s.settings.Modem.SendTimeout))
	}
	s.ladder = newLadder(timing{s.settings.Board.OffWait, s.settings.Board.BootWait}, now, hold)
	for by := clock.Never; ctx.Err() == nil; {
		done := s.Watchdog.Working("supervisor", s.TurnLimit)
		tell := s.lookers.take()
		report := s.look(ctx, by)
		if ctx.Err() != nil {
			done()
			return
		}
		d := s.decide(report)
		tell(report)
		s.act(ctx, d)
		done()
		if by = d.by; d.action == noAction {
			s.rest(ctx, report.State, by)
		}
	}
}

// Close closes the port. Call it after Run, once nobody uses the modem.
func (s *Supervisor) Close() {
	if s.modem != nil {
		s.modem.Close()
		s.setModem(nil)
	}
}

func (s *Supervisor) setModem(m *modem.Modem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.modem, s.opened = m, m
}

// Modem is for a technician's questions. Unlike the Slot, it gives a modem that
// has no SIM or no network too.
func (s *Supervisor) Modem() (*modem.Modem, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened == nil || s.status.State == protocol.ModemSilent {
		return nil, fmt.Errorf("the modem cannot be asked, since it is %s", s.status.State)
	}
	return s.opened, nil
}

func (s *Supervisor) means() means {
	return means{usb: s.Port.CanResetUSB(), key: s.Key != nil, command: len(s.settings.PowerCommand) > 0}
}

// decide asks the ladder, and tells everyone what was seen and decided.
func (s *Supervisor) decide(report modem.Report) decision {
	seen := s.signs
	seen.state, s.signs = report.State, sight{}
	if report.State != protocol.ModemReady || s.ladder.attempt != nil || seen.booting {
		seen.means = s.means()
	}
	s.boots.observe(seen, s.ladder.attempt != nil && s.ladder.attempt.hadReset(), time.Now())
	d := s.ladder.next(seen, s.Store.Now())

	service := modem.Service{SIM: report.ICCID, NoSIM: s.Store.Now() < s.ladder.noSIMUntil}
	if report.Generation != 0 && !d.withhold {
		service.Modem = s.modem
		service.CanSend = report.CanSend
	}
	s.Slot.Offer(service, report.Generation != s.generation)
	s.generation = report.Generation

	status := report.ModemStatus
	status.Number = cmp.Or(s.settings.Number, status.Number)
	s.mu.Lock()
	changed := status.State != s.status.State
	s.status = status
	s.mu.Unlock()
	if changed {
		s.stateSince = time.Now()
	}
	if changed && (s.ladder.attempt == nil || !s.ladder.attempt.quiet()) {
		s.Log.Info("modem", "state", report.State, "detail", report.Detail)
	}
	s.showProblems(report)
	if d.finished != nil {
		s.finished(*d.finished, d.quiet)
	}
	return d
}

// rest waits for a reason to look again.
func (s *Supervisor) rest(ctx context.Context, state protocol.ModemState, by clock.Instant) {
	wait := s.settings.ProbeInterval
	var gone, portChanged <-chan struct{}
	if s.modem != nil {
		gone = s.modem.Gone()
	} else {
		wait, portChanged = min(wait, portPoll), s.Port.Changed()
	}
	starting := state == protocol.ModemSilent || state == protocol.ModemErroring || state == protocol.ModemSIMBusy || state == protocol.ModemNotRegistered
	if starting && (time.Since(s.stateSince) < eagerFor || s.ladder.attempt != nil && plans[state].depth == atPort) {
		wait = min(wait, eagerPoll)
	}
	requests := s.requests
	if s.ladder.attempt != nil {
		requests = nil
	}
	timer := time.NewTimer(min(wait, by.Sub(s.Store.Now())))
	defer timer.Stop()
	select {
	case r := <-requests:
		s.grant(ctx, r)
	case <-s.Slot.Complaints:
	case <-gone:
	case <-portChanged:
	case <-timer.C:
	case <-ctx.Done():
	}
}
