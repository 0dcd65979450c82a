package supervisor

import (
	"fmt"
	"slices"
	"time"

	"github.com/cellpost/cellpost/agent/health"
	"github.com/cellpost/cellpost/agent/modem"
	"github.com/cellpost/cellpost/agent/protocol"
)

var problems = map[protocol.ModemState]health.Code{
	protocol.ModemStarting:      health.ModemStarting,
	protocol.ModemMissing:       health.ModemMissing,
	protocol.ModemPortUnusable:  health.ModemMissing,
	protocol.ModemPortBusy:      health.ModemPortBusy,
	protocol.ModemSilent:        health.ModemUnresponsive,
	protocol.ModemErroring:      health.ModemUnresponsive,
	protocol.ModemSIMMissing:    health.SIMMissing,
	protocol.ModemSIMBusy:       health.SIMBusy,
	protocol.ModemSIMLocked:     health.SIMPINRequired,
	protocol.ModemNotRegistered: health.NotRegistered,
	protocol.ModemNoSMSC:        health.SMSCMissing,
}

const (
	// usualStart is how long after a boot a busy SIM, or no network, is no fault.
	usualStart = 20 * time.Second
	// So many restarts that nobody asked for, within loopSpan, are a fault of their own.
	loopRestarts = 3
	loopSpan     = 10 * time.Minute
)

// boots keeps the times of the modem's restarts.
type boots struct {
	lastSign time.Time
	unasked  []time.Time
}

func (b *boots) observe(s sight, ours bool, now time.Time) {
	b.unasked = slices.DeleteFunc(b.unasked, func(at time.Time) bool { return now.Sub(at) > loopSpan })
	// On USB a restart is seen as the port's death, and on a UART as RDY.
	if restarted := s.replugged || s.booting && !s.means.usb; restarted && !ours {
		b.unasked = append(b.unasked, now)
	}
	if s.booting || s.replugged || s.state == protocol.ModemMissing {
		b.lastSign = now
	}
}

// showProblems keeps the cause on show while a step restarts the modem: that it
// is missing for some seconds is then no news.
func (s *Supervisor) showProblems(report modem.Report) {
	if !s.ladder.passingThrough(report.State) {
		present, why := s.presentProblem(report)
		s.Health.Set(health.SIMPINRejected, present == health.SIMPINRejected, why)
		for _, code := range problems {
			s.Health.Set(code, code == present, why)
		}
	}
	if report.Generation != 0 {
		s.Health.Set(health.InitCommandFailed, report.RefusedSetting != "", report.RefusedSetting)
	}
	s.Health.Set(health.ModemRestarting, len(s.boots.unasked) >= loopRestarts,
		fmt.Sprintf("the modem has restarted or left USB by itself %d times in ten minutes", len(s.boots.unasked)))
	s.showPowerProblems()
}

func (s *Supervisor) presentProblem(report modem.Report) (present health.Code, why string) {
	if report.NeedsPIN {
		return s.pinProblem.Code, s.pinProblem.Message
	}
	present, why = problems[report.State], report.Detail
	step := s.ladder.attempt
	ourReset := step != nil && step.action == softReset && present == health.ModemMissing
	stage := present == health.ModemUnresponsive || present == health.SIMBusy || present == health.NotRegistered
	switch {
	case ourReset, stage && time.Since(s.boots.lastSign) < usualStart:
		return health.ModemStarting, "the modem has just restarted"
	case step != nil:
		why += fmt.Sprintf("; trying %s, in round %d", steps[step.action], step.round)
	}
	return present, why
}

func (s *Supervisor) showPowerProblems() {
	s.Health.Set(health.NoPowerControl, s.ladder.beyondReach, "resets have not cured the modem, and the gateway has no way to cycle its power")
	if s.powerError != nil {
		s.Health.Raise(health.PowerCycleFailed, s.powerError.Error())
	} else {
		s.Health.Set(health.PowerCycleFailed, s.ladder.commandInert, "power_cycle_command ran, and the modem did not restart")
	}
	if s.ladder.keyInert && s.powerError == nil {
		s.Health.RaiseWithRemedy(health.PowerKeyInert, "pressing the modem's power key had no effect", s.settings.Board.KeyRemedy)
	} else {
		s.Health.Clear(health.PowerKeyInert)
	}
}
