package backend_test

import (
	"crypto/tls"
	"encoding/json"
	"slices"
	"sync"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/harness"
)

// fakeGateway keeps the gateway's side of the protocol, but repeats events
// only on a resync, so that every recovery in a test is the Client's doing.
type fakeGateway struct {
	t      testing.TB
	id     string
	secure *tls.Config
	client mqtt.Client

	mu       sync.Mutex
	epoch    string
	lastSeq  uint64
	unacked  []protocol.Event
	inFlight int // how many of unacked have been published
	seen     map[string]bool
	commands []protocol.Command // all that came, resync aside
	resyncs  int
	// answer replaces the usual QUEUED; it may return nil to stay silent.
	answer func(protocol.Command) protocol.Payload
}

func startGateway(t testing.TB, url, id string) *fakeGateway {
	return startSecureGateway(t, url, id, nil)
}

func startSecureGateway(t testing.TB, url, id string, secure *tls.Config) *fakeGateway {
	g := &fakeGateway{t: t, id: id, secure: secure, epoch: "first", seen: map[string]bool{}}
	g.connect(url)
	t.Cleanup(func() { g.client.Disconnect(100) })
	return g
}

func (g *fakeGateway) topic(channel protocol.Channel) string {
	return protocol.Topic(protocol.DefaultTopicPrefix, g.id, channel)
}

func (g *fakeGateway) connect(url string) {
	g.t.Helper()
	client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker(url).SetClientID("cellpost-"+g.id).
		SetAutoReconnect(false).SetWill(g.topic(protocol.ChannelStatus), protocol.Offline, 1, true).
		SetTLSConfig(g.secure).SetDefaultPublishHandler(g.receive))
	g.locked(func() { g.client = client })
	finish(g.t, client.Connect())
	finish(g.t, client.SubscribeMultiple(map[string]byte{
		g.topic(protocol.ChannelCommands): 1, g.topic(protocol.ChannelAcks): 1,
	}, nil))
	finish(g.t, client.Publish(g.topic(protocol.ChannelStatus), 1, true, protocol.Online))
	g.locked(g.resync)
}

func (g *fakeGateway) locked(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	do()
}

// until waits for a condition on the gateway's own fields.
func (g *fakeGateway) until(what string, holds func() bool) {
	g.t.Helper()
	harness.Eventually(g.t, what, func() (ok bool) {
		g.locked(func() { ok = holds() })
		return ok
	})
}

func (g *fakeGateway) untilAllAcked() {
	g.t.Helper()
	g.until("every event is acked", func() bool { return len(g.unacked) == 0 })
}

func (g *fakeGateway) envelope(payload protocol.Payload) protocol.Envelope {
	return protocol.Envelope{V: 1, DeviceID: g.id, TS: time.Now(), Type: payload.Type(), Payload: encode(payload)}
}

func (g *fakeGateway) heartbeat(intervalSec int) {
	g.client.Publish(g.topic(protocol.ChannelHeartbeat), 0, false, encode(g.envelope(protocol.Heartbeat{IntervalSec: intervalSec})))
}

func (g *fakeGateway) receiveTexts(n int) {
	g.locked(func() {
		for range n {
			g.record(protocol.SMSReceived{From: "+15550100", Body: "private words"})
		}
		g.pump()
	})
}

// The methods below need g.mu.

func (g *fakeGateway) record(payload protocol.Payload) {
	g.lastSeq++
	g.unacked = append(g.unacked, protocol.Event{
		Envelope: g.envelope(payload), Epoch: g.epoch, Seq: g.lastSeq, ID: protocol.EventID(g.epoch, g.lastSeq),
	})
}

func (g *fakeGateway) floor(epoch string) uint64 {
	if at := slices.IndexFunc(g.unacked, func(e protocol.Event) bool { return e.Epoch == epoch }); at >= 0 {
		return g.unacked[at].Seq - 1
	}
	return g.lastSeq
}

func (g *fakeGateway) pump() {
	for ; g.inFlight < min(len(g.unacked), protocol.EventWindow); g.inFlight++ {
		event := g.unacked[g.inFlight]
		event.Floor = g.floor(event.Epoch)
		g.client.Publish(g.topic(protocol.ChannelEvents), 1, false, encode(event))
	}
}

func (g *fakeGateway) resync() {
	resync := protocol.Resync{Epoch: g.epoch, LastAckedInboundEventSeq: g.floor(g.epoch), LastEventSeq: g.lastSeq}
	g.client.Publish(g.topic(protocol.ChannelResync), 1, false, encode(g.envelope(resync)))
	g.inFlight = 0
	g.pump()
}

// newEpoch is a salvage if unacked is left as it is, and else a re-flash.
func (g *fakeGateway) newEpoch(epoch string) {
	g.epoch, g.lastSeq, g.seen, g.inFlight = epoch, 0, map[string]bool{}, 0
}

func (g *fakeGateway) receive(_ mqtt.Client, message mqtt.Message) {
	var body struct {
		protocol.Command
		protocol.Ack
	}
	if err := json.Unmarshal(message.Payload(), &body); err != nil {
		g.t.Errorf("the gateway got %q: %v", message.Payload(), err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case message.Topic() == g.topic(protocol.ChannelAcks):
		g.ack(body.IDs)
	case body.Type == protocol.CommandResync:
		g.resyncs++
		g.resync()
	default:
		g.carryOut(body.Command)
	}
	g.pump()
}

func (g *fakeGateway) ack(ids []string) {
	for _, id := range ids {
		if at := slices.IndexFunc(g.unacked[:g.inFlight], func(e protocol.Event) bool { return e.ID == id }); at >= 0 {
			copy(g.unacked[1:], g.unacked[:at])
			g.unacked = g.unacked[1:]
			g.inFlight--
		}
	}
}

func (g *fakeGateway) carryOut(command protocol.Command) {
	g.commands = append(g.commands, command)
	switch {
	case command.Epoch != g.epoch:
		g.record(refusal(command, protocol.CodeWrongEpoch))
	case g.answer != nil:
		if payload := g.answer(command); payload != nil {
			g.record(payload)
		}
	case !g.seen[command.ID]:
		g.seen[command.ID] = true
		g.record(protocol.SMSStatus{CommandID: command.ID, State: protocol.StateQueued})
	}
}

func (g *fakeGateway) timesReceived(commandID string) (n int) {
	for _, command := range g.commands {
		if command.ID == commandID {
			n++
		}
	}
	return n
}

func refusal(command protocol.Command, code protocol.Code) protocol.Payload {
	return protocol.ErrorReport{CommandID: command.ID, Error: &protocol.Error{Code: code}}
}

func silence(protocol.Command) protocol.Payload { return nil }

func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}
