package scenario

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

var (
	seed   = flag.Uint64("seed", 1, "chooses the chaos; 0 takes a new one")
	faults = flag.Int("faults", 0, "how many faults the chaos injects; 0 is one of each quick kind")
)

const messagesPerFault = 10

// jumpingClock adds to the agent's wall clock as many seconds as a file's
// modification time has.
var jumpingClock = []edit{
	{"agent/gateway/machine.go", "Now: clock.System,", "Now: clock.Jumping,"},
	{"agent/clock/clock.go", "\"time\"\n)", `"time"; "os")
	func Jumping() time.Time {
		file, _ := os.Stat(os.Getenv("CLOCK_OFFSET_FILE"))
		return time.Now().Add(time.Duration(file.ModTime().Unix()) * time.Second)
	}`},
}

type chaos struct {
	*stage
	random *rand.Rand
	card   *card // or nil
	offset string

	recentPDUs []string

	mu             sync.Mutex
	recentCommands [][]byte
	toLose         map[string]int // publications, by topic
	atVerdicts     []modemsim.Verdict
}

type fault struct {
	name   string
	weight int
	// slow ones cost seconds, so the short run leaves them out.
	slow   bool
	inject func(*chaos)
}

func outcome(o modemsim.Outcome) func(*chaos) { return func(c *chaos) { c.answerNextWith(o) } }

func lose(channel protocol.Channel) func(*chaos) {
	return func(c *chaos) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.toLose[harness.Topic(channel)] += 1 + c.random.IntN(3)
	}
}

func answerAT(verdict modemsim.Verdict) func(*chaos) {
	return func(c *chaos) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.atVerdicts = append(c.atVerdicts, verdict)
	}
}

var kinds = []fault{
	{"kill -9", 12, false, func(c *chaos) { c.kill(); c.start() }},
	{"power cut", 12, false, (*chaos).cutPower},
	{"SIGTERM", 2, false, (*chaos).stopCleanly},
	{"modem restart", 8, false, func(c *chaos) { c.modem.Restart() }},
	{"modem replugged", 3, false, func(c *chaos) { c.modem.Unplug(); c.pause(50); c.modem.Plug() }},
	{"send's answer lost", 5, false, outcome(modemsim.Outcome{LoseAnswer: true})},
	{"send's answer late", 5, false, outcome(modemsim.Outcome{Delay: 700 * time.Millisecond})},
	{"send refused", 3, false, outcome(modemsim.Outcome{Error: 27})},
	{"error hides a success", 2, true, outcome(modemsim.Outcome{Error: 500, TakenAnyway: true})},
	{"report early and twice", 3, false, outcome(modemsim.Outcome{ReportFirst: true, ReportTwice: true})},
	{"report of failure", 3, false, outcome(modemsim.Outcome{ReportStatus: 0x43})},
	{"other answer lost", 1, true, answerAT(modemsim.Verdict{Drop: true})},
	{"other answer late", 1, true, answerAT(modemsim.Verdict{Delay: 4500 * time.Millisecond})},
	{"commands repeated", 6, false, (*chaos).repeatCommands},
	{"PDUs repeated", 6, false, func(c *chaos) { c.modem.Deliver(c.recentPDUs...) }},
	{"broker restart, session kept", 3, false, func(c *chaos) { must(c.T, c.broker.Restart(true)) }},
	{"broker restart, session lost", 3, false, func(c *chaos) { must(c.T, c.broker.Restart(false)) }},
	{"half-open link", 3, false, func(c *chaos) { c.proxy.Freeze() }},
	{"acks lost", 5, false, lose(protocol.ChannelAcks)},
	{"events lost", 3, false, lose(protocol.ChannelEvents)},
	{"commands lost", 3, false, lose(protocol.ChannelCommands)},
	{"backend restart", 3, false, func(c *chaos) { c.stopBackend(); c.startBackend() }},
	{"clock jump", 5, false, func(c *chaos) {
		c.setClock([]int64{0, 0, 3600, -3600, 90 * 86400, -20 * 365 * 86400}[c.random.IntN(6)])
	}},
}

func (c *chaos) pause(mostMilliseconds int) {
	time.Sleep(time.Duration(c.random.IntN(mostMilliseconds*1000)) * time.Microsecond)
}

func (c *chaos) cutPower() {
	if c.kill(); c.card != nil {
		must(c.T, c.card.cutPower())
	}
	c.start()
}

func (c *chaos) stopCleanly() {
	c.awaitStatus("the agent", func(protocol.Status) bool { return true })
	must(c.T, c.agent.Stop())
	c.start()
}

func (c *chaos) setClock(offsetSeconds int64) {
	must(c.T, os.Chtimes(c.offset, time.Time{}, time.Unix(offsetSeconds, 0)))
}

func (c *chaos) repeatCommands() {
	client, err := harness.Subscribe(harness.Login{URL: c.broker.URL()}, "nothing", nil)
	must(c.T, err)
	defer client.Close()
	c.mu.Lock()
	commands := slices.Clone(c.recentCommands)
	c.mu.Unlock()
	for _, command := range commands {
		client.Publish(harness.Topic(protocol.ChannelCommands), command).Wait()
	}
}

func (c *chaos) onPacket(packet broker.Packet) (forward bool) {
	if packet.Kind != broker.Publish {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if packet.Topic == harness.Topic(protocol.ChannelCommands) {
		c.recentCommands = append(c.recentCommands[max(0, len(c.recentCommands)-4):], slices.Clone(packet.Payload))
	}
	if c.toLose[packet.Topic] > 0 {
		c.toLose[packet.Topic]--
		return false
	}
	return true
}

func (c *chaos) onStep(step modemsim.Step) (verdict modemsim.Verdict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.atVerdicts) > 0 && step.Done && step.Command != "PDU" && messageStep.MatchString(step.Command) {
		verdict, c.atVerdicts = c.atVerdicts[0], c.atVerdicts[1:]
	}
	return verdict
}

// traffic starts one message, now and then of several parts in any order.
func (c *chaos) traffic() {
	parts := []int{1, 1, 1, 1, 2, 3}[c.random.IntN(6)]
	if c.random.IntN(2) == 0 {
		c.send(fmt.Sprintf("+155501%05d", c.random.IntN(50)), parts)
		return
	}
	pdus := c.compose(parts)
	c.random.Shuffle(len(pdus), func(i, j int) { pdus[i], pdus[j] = pdus[j], pdus[i] })
	c.modem.Deliver(pdus...)
	c.recentPDUs = append(c.recentPDUs[max(0, len(c.recentPDUs)-4):], pdus...)
}

func (c *chaos) plan() (plan []fault) {
	for _, kind := range kinds {
		if *faults > 0 {
			plan = append(plan, slices.Repeat([]fault{kind}, (*faults*kind.weight+99)/100)...)
		} else if !kind.slow {
			plan = append(plan, kind)
		}
	}
	c.random.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	return plan
}

func TestChaos(t *testing.T) {
	onEachBroker(t, func(t *testing.T, b broker.Options) {
		chosen := cmp.Or(*seed, rand.Uint64())
		t.Logf("seed %d; repeat with -run '%s' -seed %[1]d -faults %[3]d", chosen, t.Name(), *faults)
		c := &chaos{random: rand.New(rand.NewPCG(chosen, 0)), toLose: map[string]int{}, offset: filepath.Join(t.TempDir(), "offset")}
		p := props{
			binary: variant(t, jumpingClock...), broker: b,
			modem: modemsim.Options{BootTime: 40 * time.Millisecond, SIMLoadTime: 10 * time.Millisecond, RegisterTime: 10 * time.Millisecond, SendDelay: time.Millisecond, ReportDelay: 5 * time.Millisecond},
			settings: append([]string{
				`modem.send_timeout = "500ms"`, `modem.probe_interval = "1s"`, `mqtt.keepalive = "1s"`, `mqtt.heartbeat = "1s"`,
				`outbox.delivery_timeout = "3s"`, `retry.delay = "100ms"`,
			}, unlimited...),
		}
		if canMount() {
			c.card = newCard(t, "256M")
			p.dataDir = filepath.Join(c.card.dir, "data")
		}
		c.stage = newStage(t, p)
		must(t, os.WriteFile(c.offset, nil, 0o600))
		c.setClock(0)
		c.agent.Env = []string{"CLOCK_OFFSET_FILE=" + c.offset}
		c.modem.Intercept(c.onStep)
		c.proxy.Intercept(c.onPacket)
		c.start()
		c.startBackend()

		plan, injected := c.plan(), map[string]int{}
		for _, next := range plan {
			// Faults may overlap, but must not so outrun the traffic that they meet none.
			harness.Await(time.Second, func() bool { return c.oracle.open(false) < 2*messagesPerFault })
			at := c.random.IntN(messagesPerFault)
			for i := range messagesPerFault {
				c.traffic()
				if c.pause(3); i == at {
					next.inject(c)
					injected[next.name]++
				}
			}
			if !c.agent.Running() {
				t.Fatal("the agent died by itself")
			}
		}
		t.Logf("%d faults %v; power cuts are real: %v\n%s", len(plan), injected, c.card != nil, c.finish(len(plan)))
	})
}
