package supervisor

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/protocol"
)

// The scenarios play real faults; this plays any sequence of sights at all.
func TestWhateverItSeesTheLadderIsSafeAndNeverGivesUp(t *testing.T) {
	states := slices.Sorted(maps.Keys(plans))
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		can := means{usb: random.IntN(2) == 0, key: random.IntN(2) == 0, command: random.IntN(4) == 0}
		var now clock.Instant
		l := newLadder(timing{offWait: 30 * time.Second, bootWait: time.Minute}, now, now)
		var last action
		look := func(s sight) action {
			now, s.means = now.Add(time.Duration(1+random.IntN(10))*time.Second), can
			a := l.next(s, now).action
			switch {
			case a == noAction:
				return a
			case !can.allow(a):
				t.Fatalf("seed %d: action %d on a board with %+v", seed, a, can)
			case last == pressOff && a != pressOn:
				t.Fatalf("seed %d: the modem was left off for action %d", seed, a)
			case last != pressOff && len(plans[s.state].rungs) == 0:
				t.Fatalf("seed %d: action %d on a modem that is %s", seed, a, s.state)
			case s.state == protocol.ModemMissing && a != resetUSB && steps[a] != protocol.StepPowerCycle:
				t.Fatalf("seed %d: action %d needs the port, which is missing", seed, a)
			}
			last = a
			return a
		}
		for range 40 {
			state := states[random.IntN(len(states))]
			for range random.IntN(60) {
				look(sight{state: state, booting: random.IntN(40) == 0, replugged: random.IntN(40) == 0, actionFailed: random.IntN(10) == 0})
			}
		}
		for began, acted := now, now; now.Sub(began) < 4*time.Hour; {
			if look(sight{state: protocol.ModemSilent}) != noAction {
				acted = now
			} else if now.Sub(acted) > 35*time.Minute {
				t.Fatalf("seed %d: nothing was tried for %v", seed, now.Sub(acted))
			}
		}
	}
}
