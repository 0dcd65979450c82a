package supervisor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/cellpost/cellpost/agent/health"
	"github.com/cellpost/cellpost/agent/modem"
	"github.com/cellpost/cellpost/agent/store"
)

// pinTrial is a PIN that was given to a SIM and is not known to have opened it.
type pinTrial struct {
	SIM    string `json:"sim"` // "" if the locked SIM would not say
	Digest []byte `json:"digest"`
	// Tries is what the SIM had left before.
	Tries    int  `json:"tries"`
	Rejected bool `json:"rejected,omitempty"`
}

var (
	pinTrials = store.NewCell[[]pinTrial]("pin-trials")
	// serviceCentres keeps each SIM's last known one, by ICCID.
	serviceCentres = store.NewTable[string]("smsc")
)

func (s *Supervisor) isTrialOf(sim string) func(pinTrial) bool {
	digest := pinDigest(s.settings.PIN)
	return func(t pinTrial) bool {
		return slices.Equal(t.Digest, digest) && (t.SIM == sim || t.SIM == "" || sim == "")
	}
}

func pinDigest(pin string) []byte {
	sum := sha256.Sum256([]byte(pin))
	return sum[:]
}

// unlock enters the PIN if that is safe. The trial is synced first, so that no
// crash can make a wrong PIN cost a second try.
func (s *Supervisor) unlock(ctx context.Context, sim string) (entered bool) {
	stop := func(code health.Code, why string) bool {
		s.pinProblem = health.Problem{Code: code, Message: why}
		return false
	}
	if s.settings.PIN == "" {
		return stop(health.SIMPINRequired, "the SIM asks for its PIN, and modem.pin is not set")
	}
	tries, err := s.modem.PINTries(ctx)
	if err != nil {
		return stop(health.SIMPINRequired, fmt.Sprintf("the SIM will not say how many tries are left, so none is risked: %v", err))
	}
	rejected := func(left int) bool {
		return stop(health.SIMPINRejected, fmt.Sprintf("the SIM rejected modem.pin, and has %d tries left", left))
	}
	var spent bool
	err = s.Store.Update(func(tx *store.Tx) error {
		trials, same := pinTrials.Get(tx), s.isTrialOf(sim)
		// A trial cut short counts as rejected if the SIM has lost a try since.
		spent = slices.ContainsFunc(trials, func(t pinTrial) bool { return same(t) && (t.Rejected || tries < t.Tries) })
		if !spent && tries > 1 {
			pinTrials.Put(tx, append(slices.DeleteFunc(trials, same), pinTrial{SIM: sim, Digest: pinDigest(s.settings.PIN), Tries: tries}))
		}
		return nil
	})
	switch {
	case err != nil:
		return stop(health.SIMPINRequired, fmt.Sprintf("the PIN is not tried while that cannot be recorded: %v", err))
	case spent:
		return rejected(tries)
	case tries <= 1:
		return stop(health.SIMPINRequired, "the SIM has one try left, which the gateway never spends; unlock it in a phone")
	}
	if err = s.modem.EnterPIN(ctx, s.settings.PIN); err == nil {
		s.changeTrials(func(trials []pinTrial) []pinTrial { return slices.DeleteFunc(trials, s.isTrialOf(sim)) })
		stop(health.SIMPINRequired, "the SIM has taken its PIN, and is starting")
		return true
	}
	if !errors.Is(err, modem.ErrWrongPIN) {
		if _, refused := modem.Refusal(err); !refused || s.triesLeftAre(ctx, tries) {
			return stop(health.SIMPINRequired, fmt.Sprintf("entering the PIN failed: %v", err))
		}
	}
	s.changeTrials(func(trials []pinTrial) []pinTrial {
		trials[len(trials)-1].Rejected = true
		return trials
	})
	return rejected(tries - 1)
}

func (s *Supervisor) triesLeftAre(ctx context.Context, tries int) bool {
	left, err := s.modem.PINTries(ctx)
	return err == nil && left == tries
}

// changeTrials may fail without harm: the count of tries tells the same.
func (s *Supervisor) changeTrials(change func([]pinTrial) []pinTrial) {
	_ = s.Store.Update(func(tx *store.Tx) error { pinTrials.Put(tx, change(pinTrials.Get(tx))); return nil })
}

// rememberSIM keeps the service centre, in case the SIM or the modem loses it.
func (s *Supervisor) rememberSIM(report modem.Report) {
	if report.ICCID == "" || report.SMSC == "" || report.SMSC == modem.UnknownSMSC {
		return
	}
	_, _ = s.Store.Stage(store.Soon, func(tx *store.Tx) error { // if it fails, the next set-up tries again
		if known, _ := serviceCentres.Get(tx, report.ICCID); known != report.SMSC {
			serviceCentres.Put(tx, report.ICCID, report.SMSC)
		}
		return nil
	})
}

func (s *Supervisor) restoreSMSC(ctx context.Context, sim string) (restored bool) {
	var known string
	if s.Store.View(func(tx *store.Tx) { known, _ = serviceCentres.Get(tx, sim) }) != nil {
		return false
	}
	known = cmp.Or(s.settings.Modem.SMSC, known)
	return known != "" && s.modem.SetSMSC(ctx, known) == nil
}
