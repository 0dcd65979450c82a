package supervisor

import (
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/retry"
)

// action is something that the shell does to the modem.
type action uint8

const (
	noAction action = iota
	reopen
	redial
	cycleRadio
	softReset
	resetUSB
	pressOn
	pressOff // and then pressOn
	runPowerCommand
)

var steps = map[action]protocol.RecoveryStep{
	reopen: protocol.StepReopen, redial: protocol.StepRedial, cycleRadio: protocol.StepRadioCycle,
	softReset: protocol.StepSoftReset, resetUSB: protocol.StepUSBReset,
	pressOn: protocol.StepPowerCycle, pressOff: protocol.StepPowerCycle, runPowerCommand: protocol.StepPowerCycle,
}

// depth is how far along the chain from port to data a modem works. A fault is
// cured when a deeper state is seen; shallower ones are a restart passing by.
type depth int

const (
	atPort depth = iota
	atSIM
	atNetwork
	atData
	working
)

// plan is what to do about one state.
type plan struct {
	depth depth
	// patience is how long the state may last before the first step.
	patience time.Duration
	// settle is how long a step is given to cure it.
	settle time.Duration
	rungs  []action
	// rest spaces the rounds.
	rest retry.Backoff
}

var (
	usualRest = retry.Backoff{First: time.Minute, Cap: 30 * time.Minute}
	dead      = plan{depth: atPort, rest: usualRest, rungs: []action{reopen, pressOn, softReset, resetUSB, pressOff, runPowerCommand}}
)

var plans = map[protocol.ModemState]plan{
	protocol.ModemMissing:  dead,
	protocol.ModemSilent:   dead,
	protocol.ModemErroring: dead,
	// The HAT cannot sense a SIM, so only a cycle finds one that was put back.
	protocol.ModemSIMMissing: {atSIM, 15 * time.Second, time.Minute,
		[]action{cycleRadio, softReset}, retry.Backoff{First: time.Minute, Cap: 3 * time.Minute}},
	protocol.ModemSIMBusy: {atSIM, time.Minute, time.Minute,
		[]action{cycleRadio, softReset, pressOff, runPowerCommand}, usualRest},
	// A search of every band takes minutes.
	protocol.ModemNotRegistered: {atNetwork, 3 * time.Minute, 3 * time.Minute,
		[]action{cycleRadio, softReset, pressOff, runPowerCommand}, usualRest},
	protocol.ModemDataDead: {atData, 0, 90 * time.Second,
		[]action{redial, cycleRadio, softReset}, usualRest},

	// No reset cures these.
	protocol.ModemPortBusy:     {depth: atPort},
	protocol.ModemPortUnusable: {depth: atPort},
	protocol.ModemSIMLocked:    {depth: atNetwork},
	protocol.ModemNoSMSC:       {depth: atData},
	protocol.ModemReady:        {depth: working},
}

// A dead modem's steps add up, with a probe's interval and timeout, to a power
// cycle within 45 s. Any sign of a boot stops that clock.
const (
	settleReopen = 4 * time.Second
	// A reset that was obeyed in silence shows on USB within seconds. On a UART it
	// shows only when the boot ends, so that gets the USB reset's share too.
	settleSoftReset = 10 * time.Second
	settleUSBReset  = 13 * time.Second
)

// means are what the board can do at present.
type means struct{ usb, key, command bool }

func (m means) allow(a action) bool {
	switch a {
	case resetUSB:
		return m.usb
	case pressOn, pressOff:
		return m.key && !m.command
	case runPowerCommand:
		return m.command
	}
	return true
}

// timing is the board's.
type timing struct{ offWait, bootWait time.Duration }

func (t timing) settle(a action, p plan, m means) time.Duration {
	var least time.Duration
	switch {
	case a == reopen:
		least = settleReopen
	case a == resetUSB:
		least = settleUSBReset
	case a == softReset && p.depth == atPort && m.usb:
		least = settleSoftReset
	case a == softReset && p.depth == atPort:
		least = settleSoftReset + settleUSBReset
	case a != redial && a != cycleRadio:
		least = t.bootWait
	}
	return max(least, p.settle)
}
