package modem

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

// bench is a Modem that is set up, on a simulator, in a synctest bubble.
type bench struct {
	*Modem
	t     *testing.T
	sim   *modemsim.Modem
	hints chan Memory
}

func onBench(t *testing.T, options modemsim.Options, test func(b bench)) {
	synctest.Test(t, func(t *testing.T) {
		sim, err := modemsim.New(options)
		if err != nil {
			t.Fatal(err)
		}
		defer sim.Close()
		port, err := sim.Dial()
		if err != nil {
			t.Fatal(err)
		}
		b := bench{t: t, sim: sim, hints: make(chan Memory, 100)}
		b.Modem = Open(port, Settings{SendTimeout: time.Minute}, Listener{Stored: func(m Memory) { b.hints <- m }, Changed: func() {}}, &Failures{})
		defer b.Close()
		b.setUp()
		test(b)
	})
}

func (b bench) setUp() {
	b.t.Helper()
	if err := b.Sync(b.t.Context(), time.Minute); err != nil {
		b.t.Fatal(err)
	}
	if report := b.Check(b.t.Context()); report.State != protocol.ModemReady {
		b.t.Fatalf("%+v", report)
	}
}

func (b bench) listed(want int) Listing {
	b.t.Helper()
	synctest.Wait()
	listing, err := b.List(b.t.Context(), SIM, Flash)
	if err != nil || len(listing.Messages) != want {
		b.t.Fatalf("listed %+v, %v; want %d", listing, err, want)
	}
	return listing
}

func TestANoticeIsOnlyAHint(t *testing.T) {
	onBench(t, modemsim.Options{}, func(b bench) {
		for line, want := range map[string]Memory{"+CMTI: ,-1": "", `+CMTI: "MT",99`: Flash, `+CMTI: "sm",0`: SIM, `+CDSI: "SR",1`: Reports, "+SMS FULL": ""} {
			b.sim.Emit("\r\n" + line + "\r\n")
			if got := <-b.hints; got != want {
				b.t.Errorf("%s hints at %q", line, got)
			}
		}
		b.listed(0)
	})
}

func TestRegistrationLines(t *testing.T) {
	onBench(t, modemsim.Options{}, func(b bench) {
		for lines, want := range map[string]int{
			"+CREG: 1,5": 5, `+CREG: 2,1,"00C3","0A1B2C3D",7`: 1, "+CREG: 0,11": 11, "": statSearching,
			"+CREG: 2\r\n+CREG: 1,3": 3, "+CREG: 1,1\r\n+CREG: 0": 0, "+CREG: 2,2\r\n+CREG: 5,00C3,A1B2": 5,
		} {
			b.sim.Intercept(func(modemsim.Step) modemsim.Verdict { return modemsim.Verdict{Answer: lines + "\r\nOK"} })
			if got := b.registration(b.t.Context(), "+CREG"); got != want {
				b.t.Errorf("%q gives %d", lines, got)
			}
		}
	})
}

func TestARefusedChainWaitsForANewListing(t *testing.T) {
	onBench(t, modemsim.Options{NoChaining: true}, func(b bench) {
		b.sim.Receive("+15550100123", "one")
		b.sim.Receive("+15550100123", "two")
		listing := b.listed(2)
		var deletes []string
		b.sim.Intercept(func(step modemsim.Step) modemsim.Verdict {
			if !step.Done && strings.Contains(step.Command, "CMGD") {
				deletes = append(deletes, step.Command)
			}
			return modemsim.Verdict{}
		})
		if err := b.Delete(b.t.Context(), listing); err == nil || b.sim.Stored() != 2 {
			b.t.Fatalf("the chain gave %v, and left %d", err, b.sim.Stored())
		}
		if err := b.Delete(b.t.Context(), b.listed(2)); err != nil || b.sim.Stored() != 0 {
			b.t.Fatalf("single deletes gave %v, and left %d", err, b.sim.Stored())
		}
		if !slices.Equal(deletes, []string{"AT+CMGD=0;+CMGD=1", "AT+CMGD=0", "AT+CMGD=1"}) {
			b.t.Errorf("sent %q", deletes)
		}
	})
}

func TestAListingIsVoidAfterARestart(t *testing.T) {
	onBench(t, modemsim.Options{UART: true, BootTime: time.Second}, func(b bench) {
		b.sim.Receive("+15550100123", "one")
		listing := b.listed(1)
		b.sim.Restart()
		time.Sleep(time.Minute)
		before := b.Delete(b.t.Context(), listing)
		b.setUp()
		after := b.Delete(b.t.Context(), listing)
		if !errors.Is(before, ErrNotSetUp) || !errors.Is(after, ErrNotSetUp) || !b.Restarted() {
			b.t.Errorf("before the set-up: %v; after it: %v", before, after)
		}
		b.listed(1)
	})
}
