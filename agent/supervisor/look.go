package supervisor

import (
	"context"
	"errors"

	"github.com/cellpost/cellpost/agent/at"
	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/modem"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/hal"
)

func fault(state protocol.ModemState, cause error) modem.Report {
	return modem.Report{ModemStatus: protocol.ModemStatus{State: state}, Detail: cause.Error()}
}

// look opens the port if need be, and checks the modem. It does not wait for a
// silent one past by.
func (s *Supervisor) look(ctx context.Context, by clock.Instant) modem.Report {
	if s.portDied() {
		s.Slot.Offer(modem.Service{}, false)
		s.Close() // at once: while we hold it, the port returns under another name
		s.signs.replugged = true
	}
	if s.modem == nil {
		if report, failed := s.open(); failed {
			return report
		}
	}
	patience := shortPatience
	if s.fresh {
		patience = min(longPatience, by.Sub(s.Store.Now()))
	}
	var report modem.Report
	err := s.modem.Sync(ctx, patience)
	if _, refused := modem.Refusal(err); refused {
		report = fault(protocol.ModemErroring, err)
	} else if err != nil {
		report = fault(protocol.ModemSilent, err)
	} else {
		s.fresh = false
		report = s.check(ctx)
	}
	restarted := s.modem.Restarted()
	s.signs.booting = s.signs.booting || restarted
	if restarted && report.State == protocol.ModemSilent {
		s.Slot.Complaints.Ring() // RDY cut the look short
	}
	if s.portDied() {
		return fault(protocol.ModemMissing, at.ErrPortGone)
	}
	return report
}

func (s *Supervisor) portDied() bool {
	if s.modem == nil {
		return false
	}
	select {
	case <-s.modem.Gone():
		return true
	default:
		return false
	}
}

func (s *Supervisor) open() (report modem.Report, failed bool) {
	port, err := s.Port.Open()
	if _, busy := errors.AsType[*hal.BusyError](err); busy {
		return fault(protocol.ModemPortBusy, err), true
	}
	if errors.Is(err, hal.ErrNoPort) {
		return fault(protocol.ModemMissing, err), true
	}
	if err != nil {
		return fault(protocol.ModemPortUnusable, err), true
	}
	s.setModem(modem.Open(s.Trace.Tap(port), s.settings.Modem, s.Listener, &s.failures))
	s.fresh, s.generation = true, 0
	return report, false
}

// check also mends what needs no reset.
func (s *Supervisor) check(ctx context.Context) modem.Report {
	report := s.modem.Check(ctx)
	if report.NeedsPIN && s.unlock(ctx, report.ICCID) || report.State == protocol.ModemNoSMSC && s.restoreSMSC(ctx, report.ICCID) {
		report = s.modem.Check(ctx)
	}
	if report.Generation != 0 && report.Generation != s.generation {
		s.rememberSIM(report)
	}
	if !report.Signal.Registered {
		return report
	}
	if !s.Wall.IsSet() {
		if now, known := s.modem.NetworkTime(ctx); known {
			s.Wall.Learn(now)
		}
	}
	if s.Data != nil && !s.ladder.switchingOff() {
		dead, restarting := s.Data.Tend(ctx, s.modem, report)
		if restarting {
			s.awaitRestart(ctx)
			return fault(protocol.ModemSilent, errors.New("it is restarting as a network device"))
		}
		if dead && report.State == protocol.ModemReady {
			report.State = protocol.ModemDataDead
		}
	}
	return report
}
