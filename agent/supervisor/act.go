package supervisor

import (
	"context"
	"time"

	"github.com/cellpost/cellpost/agent/modem"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
	"github.com/cellpost/cellpost/hal"
)

// shutdownTime is how long a modem may go on answering after it has agreed to restart.
const shutdownTime = 10 * time.Second

type request struct {
	step    protocol.RecoveryStep
	outcome chan *protocol.Error
}

// Restart takes a step on a user's word, once no other is under way, and returns
// when the modem answers again or has had its time.
func (s *Supervisor) Restart(ctx context.Context, step protocol.RecoveryStep) *protocol.Error {
	r := request{step, make(chan *protocol.Error, 1)}
	for requests := s.requests; ; requests = nil {
		select {
		case requests <- r:
		case failure := <-r.outcome:
			return failure
		case <-ctx.Done():
			return protocol.Errorf(protocol.Terminal, protocol.CodeInterrupted, "the gateway is stopping")
		}
	}
}

// grant takes an empty step for a soft reset, or for a power cycle if there is no port.
func (s *Supervisor) grant(ctx context.Context, r request) {
	defer s.Watchdog.Working("supervisor", s.TurnLimit)()
	can := s.means()
	for _, a := range []action{cycleRadio, softReset, resetUSB, pressOff, runPowerCommand} {
		needsPort := a == cycleRadio || a == softReset
		wanted := steps[a] == r.step || r.step == "" && (a == softReset || steps[a] == protocol.StepPowerCycle)
		if wanted && can.allow(a) && (s.modem != nil || !needsPort) {
			s.asked = &r
			s.act(ctx, s.ladder.request(a, can, s.Store.Now()))
			return
		}
	}
	r.outcome <- protocol.Errorf(protocol.Terminal, protocol.CodeModemUnavailable, "this board cannot take that step now; the modem is %s", s.Status().State)
}

func (s *Supervisor) act(ctx context.Context, d decision) {
	if d.action == noAction {
		return
	}
	if !s.ladder.attempt.quiet() {
		s.Log.Warn("recovering the modem", "step", steps[d.action], "reason", d.reason, "round", s.ladder.attempt.round)
	}
	if d.withhold {
		s.Slot.Offer(modem.Service{}, false)
		if s.modem != nil && s.modem.Withdraw(ctx) != nil {
			return
		}
	}
	err := s.perform(ctx, d.action)
	if steps[d.action] == protocol.StepPowerCycle {
		s.powerError = err
	}
	if s.signs.actionFailed = err != nil; err != nil && !s.ladder.attempt.quiet() {
		s.Log.Warn("the step met an error", "step", steps[d.action], "error", err)
	}
}

func (s *Supervisor) perform(ctx context.Context, a action) error {
	switch a {
	case redial:
		return s.Data.Redial(ctx, s.modem)
	case cycleRadio:
		return s.modem.CycleRadio(ctx)
	case softReset:
		err := s.modem.Reset(ctx)
		if err == nil || s.portDied() {
			s.awaitRestart(ctx)
			return nil
		}
		return err
	case pressOn:
		return s.Key.Press(s.settings.Board.OnPress)
	case pressOff:
		return s.Key.Press(s.settings.Board.OffPress)
	case runPowerCommand:
		return hal.RunPowerCommand(ctx, s.settings.PowerCommand)
	case resetUSB:
		s.Close()
		return s.Port.ResetUSB()
	}
	s.Close() // the next look reopens it
	return nil
}

// awaitRestart keeps work from a modem that is about to go down.
func (s *Supervisor) awaitRestart(ctx context.Context) {
	s.signs.booting, s.fresh = true, true
	timer := time.NewTimer(shutdownTime)
	defer timer.Stop()
	for !s.modem.Restarted() {
		select {
		case <-s.Slot.Complaints:
		case <-s.modem.Gone():
			return
		case <-timer.C:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (s *Supervisor) finished(step protocol.ModemRecovery, quiet bool) {
	if !quiet {
		s.Log.Info("recovery step ended", "step", step.Step, "outcome", step.Outcome)
		// With a full disk the event is skipped: the modem matters more.
		_, _ = s.Store.Stage(0, func(tx *store.Tx) error { s.Events.Append(tx, step); return nil })
	}
	if s.asked != nil {
		var failure *protocol.Error
		if step.Outcome != protocol.OutcomeRecovered {
			failure = protocol.Errorf(protocol.Transient, protocol.CodeModemUnavailable, "the %s did not work; the modem is %s", step.Step, s.Status().State)
		}
		s.asked.outcome <- failure
		s.asked = nil
	}
}
