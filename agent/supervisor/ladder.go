package supervisor

import (
	"math/bits"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/protocol"
)

const (
	// A fault that returns within steady of its cure, relapsesAllowed times
	// over, was not cured: the climb goes on from where it was.
	steady          = time.Minute
	relapsesAllowed = 3
	// roundsInFull are reported step by step; after them, rounds 4, 8, 16 and so on.
	roundsInFull = 3
	// A modem that keeps showing signs of a boot is left alone for so many boots.
	bootsAllowed = 3
	// noSIMHolds is short, since a SIM that is put back goes unseen until the next reset.
	noSIMHolds = 10 * time.Second
	requested  = "requested"
)

// sight is one look at the modem.
type sight struct {
	state protocol.ModemState
	means means
	// booting: it said RDY, or accepted a reset. replugged: its port died.
	booting, replugged bool
	// actionFailed is about the last decision's action.
	actionFailed bool
}

// decision is what follows from a sight.
type decision struct {
	action action
	// reason is why the action is taken.
	reason string
	// finished is a step whose outcome is now known; quiet, that it is not news.
	finished *protocol.ModemRecovery
	quiet    bool
	// withhold keeps messages from a modem that is being switched off.
	withhold bool
	// by is when the ladder must look again, at the latest.
	by clock.Instant
}

// life is what a press of the power key should change.
type life uint8

const (
	absent life = iota
	mute
	answering
)

func lifeOf(state protocol.ModemState) life {
	switch state {
	case protocol.ModemMissing:
		return absent
	case protocol.ModemSilent, protocol.ModemPortBusy, protocol.ModemPortUnusable:
		return mute
	}
	return answering
}

// climb is the progress against the faults of one depth.
type climb struct {
	active    bool
	since     clock.Instant
	rung      int
	rounds    int // finished
	restUntil clock.Instant
	curedAt   clock.Instant
	relapses  int
}

// attempt is the step under way.
type attempt struct {
	action action
	plan   plan
	reason string
	round  int
	wait   time.Duration
	until  clock.Instant // 0 until the action has been carried out
	// switchingOff is the first half of a power cycle by key.
	switchingOff bool
	hadEffect    bool
	failed       bool // the action itself
}

// hadReset reports whether a restart now would be the step's doing. A modem that
// is booting already ignores AT+CRESET, which is then not answered.
func (a *attempt) hadReset() bool { return a.action != reopen && !a.failed }

func (a *attempt) quiet() bool { return a.round > roundsInFull && bits.OnesCount(uint(a.round)) > 1 }

// ladder decides how to bring a modem back. It does no I/O.
type ladder struct {
	timing  timing
	climbs  [working]climb
	attempt *attempt

	life        life
	looked      bool
	hasAnswered bool
	// A silent modem is left alone until bootUntil.
	bootBegan, bootUntil clock.Instant

	// keyInert: the power key was pressed, and nothing changed.
	keyInert bool
	// commandInert: the same of power_cycle_command.
	commandInert bool
	// Until noSIMUntil, a reset has just confirmed that there is no SIM.
	noSIMUntil clock.Instant
	// beyondReach: a dead modem has outlasted all that this board can do.
	beyondReach bool
}

// newLadder leaves the modem alone until holdUntil, unless it answers.
func newLadder(t timing, now, holdUntil clock.Instant) *ladder {
	return &ladder{timing: t, bootBegan: now, bootUntil: holdUntil}
}

func (l *ladder) next(s sight, now clock.Instant) decision {
	p := plans[s.state]
	l.observe(s, now)
	for deeper := p.depth + 1; deeper < working; deeper++ {
		if l.attempt == nil || l.attempt.plan.depth < deeper {
			l.climbs[deeper].since = now // its patience starts again once this is mended
		}
	}
	var d decision
	if l.attempt != nil {
		if d = l.follow(s, now); l.attempt != nil {
			return d
		}
	}
	l.cureAbove(p.depth, now)
	if d.by = clock.Never; len(p.rungs) == 0 {
		return d
	}
	c := l.engage(p.depth, now)
	d.by = max(c.since.Add(p.patience), c.restUntil)
	if p.depth == atPort {
		d.by = max(d.by, l.bootUntil)
	}
	if now < d.by {
		return d
	}
	for c.rung < len(p.rungs) {
		a := p.rungs[c.rung]
		if c.rung++; l.suits(a, s) {
			l.begin(&d, a, p, s.means, string(s.state), c.rounds+1, now)
			return d
		}
	}
	c.rung, c.rounds = 0, c.rounds+1
	c.restUntil = now.Add(p.rest.Wait(c.rounds))
	d.by = c.restUntil
	l.beyondReach = p.depth == atPort && l.life != absent && !s.means.key && !s.means.command
	return d
}

// request begins a step that a user asked for. No other may be under way.
func (l *ladder) request(a action, m means, now clock.Instant) (d decision) {
	l.begin(&d, a, plan{depth: atPort, settle: l.timing.bootWait}, m, requested, 1, now)
	return d
}

func (l *ladder) observe(s sight, now clock.Instant) {
	was, is := l.life, lifeOf(s.state)
	if !l.looked {
		was = is
	}
	l.life, l.looked, l.hasAnswered = is, true, l.hasAnswered || is == answering
	portMoved := s.replugged || (was == absent) != (is == absent)
	if a := l.attempt; a != nil {
		a.failed = a.failed || s.actionFailed
		a.hadEffect = a.hadEffect || was != is || portMoved || s.booting
		portMoved = portMoved && a.action != resetUSB // that was us
	}
	if s.booting || portMoved {
		if now >= l.bootUntil {
			l.bootBegan = now
		}
		l.bootUntil = max(l.bootUntil, min(now.Add(l.timing.bootWait), l.bootBegan.Add(bootsAllowed*l.timing.bootWait)))
	}
	if plans[s.state].depth > atPort && s.state != protocol.ModemSIMBusy {
		l.bootUntil = 0
	}
}

// suits skips what the board lacks, and what makes no sense for the state.
func (l *ladder) suits(a action, s sight) bool {
	switch a {
	case reopen, softReset:
		return l.life != absent
	case pressOn: // it cannot harm a modem that runs, but is for one that may be off
		return s.means.allow(a) && (l.life == absent || !l.hasAnswered && !s.means.usb)
	}
	return s.means.allow(a)
}

func (l *ladder) begin(d *decision, a action, p plan, m means, reason string, round int, now clock.Instant) {
	l.attempt = &attempt{action: a, plan: p, reason: reason, round: round, wait: l.timing.settle(a, p, m), switchingOff: a == pressOff}
	if steps[a] != protocol.StepPowerCycle { // those take a while, and count from their end
		l.attempt.until = now.Add(l.attempt.wait)
	}
	d.action, d.reason, d.withhold, d.by = a, reason, a != redial, now
}

// follow watches the attempt, and ends it once its outcome is known.
func (l *ladder) follow(s sight, now clock.Instant) decision {
	a, depth := l.attempt, plans[s.state].depth
	if a.switchingOff {
		return l.followSwitchingOff(s, now)
	}
	if a.until == 0 {
		a.until = now.Add(a.wait)
	}
	cured, until := depth > a.plan.depth, a.until
	if depth == atPort {
		until = max(until, l.bootUntil)
	}
	// A modem that worked before proves nothing by working now.
	unproven := a.reason == requested && a.action == runPowerCommand && !a.hadEffect
	refused := a.reason == requested && s.actionFailed
	noSIM := a.action == softReset && a.plan.depth == atSIM && a.hadEffect && s.state == protocol.ModemSIMMissing
	if (!cured || unproven) && !refused && !noSIM && now < until {
		return decision{by: until}
	}
	if a.action == pressOff || a.action == pressOn && a.hadEffect {
		l.keyInert = !a.hadEffect
		unproven = a.reason == requested && l.keyInert
	}
	if a.action == runPowerCommand {
		l.commandInert = !a.hadEffect
	}
	if noSIM {
		l.noSIMUntil = now.Add(noSIMHolds)
	}
	l.attempt = nil
	d := decision{finished: &protocol.ModemRecovery{Step: steps[a.action], Reason: a.reason, Outcome: protocol.OutcomeRecovered, Round: a.round}}
	if !cured || refused || unproven {
		d.finished.Outcome = protocol.OutcomeFailed
		d.quiet = a.quiet()
	}
	return d
}

// followSwitchingOff presses "on" whatever the first press did. The key toggles,
// so the long press starts a modem that was off; but a short one never stops it.
func (l *ladder) followSwitchingOff(s sight, now clock.Instant) decision {
	a := l.attempt
	if a.until == 0 {
		a.until = now.Add(l.timing.offWait)
	}
	if now < a.until {
		return decision{withhold: true, by: a.until}
	}
	// A silent modem on a UART looks the same on and off, so that must wait.
	if !a.hadEffect && (l.life == answering || l.life == mute && s.means.usb) {
		l.keyInert = true
	}
	a.switchingOff, a.until = false, 0
	return decision{action: pressOn, reason: a.reason, withhold: true, by: now}
}

// cureAbove closes the climbs that a state of this depth has got past.
func (l *ladder) cureAbove(reached depth, now clock.Instant) {
	for d := range reached {
		if c := &l.climbs[d]; c.active {
			c.active, c.curedAt = false, now
		}
	}
	if reached > atPort {
		l.beyondReach = false
	}
	if reached > atSIM {
		l.noSIMUntil = 0
	}
}

// engage returns the climb for a fault, starting one if need be.
func (l *ladder) engage(d depth, now clock.Instant) *climb {
	c := &l.climbs[d]
	if c.active {
		return c
	}
	relapses := 0
	if stepped := c.rung > 0 || c.rounds > 0; stepped && now.Sub(c.curedAt) < steady {
		relapses = c.relapses + 1
	}
	if relapses < relapsesAllowed {
		*c = climb{}
	}
	c.active, c.since, c.relapses = true, now, relapses
	return c
}

func (l *ladder) switchingOff() bool { return l.attempt != nil && l.attempt.switchingOff }

// passingThrough reports that a state is only a stage of the restart that a step caused.
func (l *ladder) passingThrough(state protocol.ModemState) bool {
	a := l.attempt
	return a != nil && a.reason != requested && a.plan.depth > atPort && string(state) != a.reason
}
