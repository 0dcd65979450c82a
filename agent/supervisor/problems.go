package supervisor

import (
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

// usualStart is how long after a boot a busy SIM, or no network, is no fault.
const usualStart = 20 * time.Second

// showProblems keeps the cause on show while a step restarts the modem: that it
// is missing for some seconds is then no news.
func (s *Supervisor) showProblems(report modem.Report) {
	present, why := problems[report.State], report.Detail
	if report.NeedsPIN {
		present, why = s.pinProblem.Code, s.pinProblem.Message
	}
	if stage := present == health.ModemUnresponsive || present == health.SIMBusy || present == health.NotRegistered; stage && time.Since(s.bootedAt) < usualStart {
		present, why = health.ModemStarting, "the modem has just restarted"
	}
	if !s.ladder.passingThrough(report.State) {
		s.Health.Set(health.SIMPINRejected, present == health.SIMPINRejected, why)
		for _, code := range problems {
			s.Health.Set(code, code == present, why)
		}
	}
	if report.Generation != 0 {
		s.Health.Set(health.InitCommandFailed, report.RefusedSetting != "", report.RefusedSetting)
	}
	s.Health.Set(health.NoPowerControl, s.ladder.beyondReach, "resets have not cured the modem, and this board cannot cycle its power")
	if s.ladder.keyInert {
		s.Health.RaiseWithRemedy(health.PowerKeyInert, "pressing the modem's power key had no effect", s.settings.Board.KeyRemedy)
	} else {
		s.Health.Clear(health.PowerKeyInert)
	}
}
