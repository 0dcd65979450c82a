package examples

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

// gateway is the built binary on a simulated modem.
type gateway struct {
	*testing.T
	agent *harness.Agent
	modem *modemsim.Modem
	port  string
}

// newGateway leaves the agent without settings, and stopped.
func newGateway(t *testing.T) *gateway {
	dir := t.TempDir()
	g := &gateway{T: t, agent: harness.NewAgent(harness.Shipped(t), dir), port: filepath.Join(dir, "modem")}
	var err error
	g.modem, err = modemsim.New(modemsim.Options{Link: g.port})
	must(t, err)
	t.Cleanup(func() {
		g.agent.Kill()
		if g.modem.Close(); t.Failed() {
			t.Log("the end of the agent's log:\n" + tail(g.agent.Log()))
		}
	})
	return g
}

// startGateway also starts an open broker, and hears all that passes it.
func startGateway(t *testing.T, options broker.Options, settings ...string) (*gateway, *broker.Broker, *listener) {
	b := harness.StartBroker(t, options)
	heard := listen(t, harness.Login{URL: b.URL()})
	g := newGateway(t)
	must(t, g.agent.Configure(g.port, b.URL(), settings...))
	g.start()
	return g, b, heard
}

func (g *gateway) start() {
	g.Helper()
	must(g.T, g.agent.Start())
	g.awaitStatus("link and modem", harness.Ready)
}

func (g *gateway) await(what string, done func() bool) {
	g.Helper()
	if !harness.Await(patience, done) {
		status, err := g.agent.Status()
		g.Fatalf("waited in vain for %s; status %+v, %v", what, status, err)
	}
}

func (g *gateway) awaitStatus(what string, done func(protocol.Status) bool) {
	g.Helper()
	g.await(what, func() bool {
		status, err := g.agent.Status()
		return err == nil && done(status)
	})
}

func (g *gateway) awaitUnacked(count int) {
	g.Helper()
	g.awaitStatus("events or acks", func(s protocol.Status) bool { return s.UnackedEvents == count })
}

// wantSent checks all the texts that the network has taken.
func (g *gateway) wantSent(want ...string) {
	g.Helper()
	var got []string
	for _, submission := range g.modem.Submissions() {
		got = append(got, submission.To+" "+submission.Text)
	}
	if !slices.Equal(got, want) {
		g.Fatalf("the network took %q, want %q", got, want)
	}
}

type message struct{ topic, payload string }

// transcript keeps messages in the order of their coming.
type transcript struct {
	mu       sync.Mutex
	messages []message
}

func (t *transcript) add(topic string, payload []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.messages = append(t.messages, message{topic, string(payload)})
}

func (t *transcript) all() []message {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.messages)
}

// on returns the payloads on one of the gateway's channels that hold every phrase.
func (t *transcript) on(channel protocol.Channel, phrases ...string) (payloads []string) {
	for _, m := range t.all() {
		if m.topic == harness.Topic(channel) && !slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(m.payload, p) }) {
			payloads = append(payloads, m.payload)
		}
	}
	return payloads
}

// listener hears all that its login may, and acks nothing.
type listener struct {
	transcript
	*harness.Subscriber
}

func listen(t *testing.T, login harness.Login) *listener {
	l := &listener{}
	var err error
	l.Subscriber, err = harness.Subscribe(login, "#", func(_ *harness.Subscriber, topic string, payload []byte) { l.add(topic, payload) })
	must(t, err)
	t.Cleanup(l.Close)
	return l
}

func (l *listener) say(channel protocol.Channel, payload string) {
	l.Publish(harness.Topic(channel), []byte(payload)).Wait()
}

func (g *gateway) awaitHeard(l *listener, channel protocol.Channel, phrases ...string) {
	g.Helper()
	g.await(string(channel)+" "+strings.Join(phrases, " "), func() bool { return len(l.on(channel, phrases...)) > 0 })
}
