package scenario

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

var realTime = flag.Bool("realtime", false, "run the scenarios that wait out the default timings, which takes minutes")

// relay is a power_cycle_command that cuts the simulator's supply.
func (s *stage) relay(further ...string) (cuts <-chan time.Time) {
	switched, cut := filepath.Join(s.agent.Dir, "switched"), make(chan time.Time, 100)
	must(s.T, s.agent.Configure(s.port, s.proxy.URL(), append(further, fmt.Sprintf(`board.power_cycle_command = ["touch", %q]`, switched))...))
	go func() {
		for s.Context().Err() == nil {
			if time.Sleep(10 * time.Millisecond); os.Remove(switched) == nil {
				cut <- time.Now()
				s.modem.CutPower()
			}
		}
	}()
	return cut
}

func (s *stage) bothWays() {
	s.receive(1)
	s.send(phone, 1)
}

func TestAPowerCycleCommandBringsBackAModemThatIsOff(t *testing.T) {
	t.Parallel()
	s := newStage(t, props{modem: modemsim.Options{Off: true}})
	cuts := s.relay(`board.boot_wait = "1s"`)
	s.start()
	s.startBackend()
	s.bothWays()
	if s.finish(0); len(cuts) != 1 {
		t.Errorf("%d power cycles", len(cuts))
	}
}

func TestAWrongPINCostsOneAttemptThroughKills(t *testing.T) {
	t.Parallel()
	s := newStage(t, props{modem: modemsim.Options{PIN: "4321"}, settings: []string{`modem.pin = "9876"`}})
	killed := make(chan struct{}, 10)
	s.modem.Intercept(func(step modemsim.Step) modemsim.Verdict {
		if step.Done && step.Command == `AT+CPIN="9876"` { // before it can learn the answer
			s.kill()
			killed <- struct{}{}
		}
		return modemsim.Verdict{}
	})
	s.start()
	<-killed
	for range 5 {
		s.modem.Restart()
		s.start()
		s.awaitProblem("sim_pin_rejected")
		s.kill()
	}
	if attempts := s.modem.Counts().PINAttempts; attempts != 1 {
		t.Errorf("%d attempts", attempts)
	}
}

// These repeat, on the binary and the real clock, what virtualtime asserts.
func TestDefaultTimingsOnTheRealClock(t *testing.T) {
	if !*realTime {
		t.Skip("needs -realtime")
	}
	t.Parallel()
	slowBoot := modemsim.Options{BootTime: 30 * time.Second}
	for name, c := range map[string]struct {
		modem modemsim.Options
		fault func(*modemsim.Modem)
		want  modemsim.Counts
	}{
		"a hard hang":                 {slowBoot, func(m *modemsim.Modem) { m.Hang(modemsim.CurePower) }, modemsim.Counts{Boots: 1, PowerCuts: 1}},
		"a hang that a reset cures":   {slowBoot, func(m *modemsim.Modem) { m.Hang(modemsim.CureSoftReset) }, modemsim.Counts{Boots: 1, SoftResets: 1}},
		"a restart that takes 30 s":   {slowBoot, (*modemsim.Modem).Restart, modemsim.Counts{Boots: 1}},
		"a send that takes 2 minutes": {modemsim.Options{SendDelay: 2 * time.Minute}, func(*modemsim.Modem) {}, modemsim.Counts{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, props{modem: c.modem})
			cuts := s.relay()
			s.start()
			s.startBackend()
			s.awaitReady()
			time.Sleep(100 * time.Millisecond) // so that the next probe is as far off as can be
			began := time.Now()
			if c.fault(s.modem); c.modem.SendDelay == 0 {
				s.awaitStatus("the fault", func(status protocol.Status) bool { return status.Modem.State != protocol.ModemReady })
				s.awaitReady()
			}
			s.bothWays()
			time.Sleep(c.modem.SendDelay)
			if s.finish(0); s.modem.Counts() != c.want {
				t.Errorf("got %+v, want %+v", s.modem.Counts(), c.want)
			}
			if len(cuts) > 0 {
				t.Log("the power cycle began after", (<-cuts).Sub(began).Round(100*time.Millisecond))
			}
		})
	}
}
