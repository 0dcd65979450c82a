package backend_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cellpost/cellpost/agent/backend"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

func TestLateBackendGetsEverything(t *testing.T) {
	onEachBroker(t, func(_ *testing.T, s *site) {
		s.gateway.receiveTexts(500)
		s.start()
		s.gateway.untilAllAcked()
		s.wantHistory(events("gw/first", 500))
	})
}

func TestHoleIsFilledByResync(t *testing.T) {
	onEachBroker(t, func(_ *testing.T, s *site) {
		s.start()
		var losses atomic.Int32
		s.proxy.Intercept(func(p broker.Packet) bool {
			return p.ToBroker || !bytes.Contains(p.Payload, []byte(`"first-3"`)) || losses.Add(1) > 2
		})
		s.gateway.receiveTexts(6)
		s.gateway.untilAllAcked()
		s.wantHistory(events("gw/first", 6))
	})
}

func TestRestartedBackendAcksRepeatsWithoutHandlingThem(t *testing.T) {
	onEachBroker(t, func(t *testing.T, s *site) {
		s.proxy.Intercept(func(p broker.Packet) bool { return !strings.HasSuffix(p.Topic, "/acks") })
		s.start()
		s.gateway.receiveTexts(5)
		s.wantHistory(events("gw/first", 5))
		must(t, s.stop())

		s.proxy.Intercept(nil)
		s.gateway.receiveTexts(2)
		s.start()
		s.gateway.untilAllAcked()
		s.wantHistory(events("gw/first", 7))
	})
}

func TestBrokerThatLostItsState(t *testing.T) {
	onEachBroker(t, func(t *testing.T, s *site) {
		s.start()
		s.gateway.receiveTexts(100)
		s.broker.Stop()
		harness.Eventually(t, "the gateway counts as offline", func() bool { return !s.Online("gw") })
		must(t, s.SendSMS("gw", "while-down", hello))
		must(t, s.broker.Resume(false))
		s.gateway.connect(s.broker.URL())
		s.untilAnswered()
		s.gateway.untilAllAcked()
		s.wantHistory(events("gw/first", 101))
	})
}

func TestGapsAndASalvagedEpoch(t *testing.T) {
	onEachBroker(t, func(_ *testing.T, s *site) {
		g := s.gateway
		g.locked(func() {
			for range 6 {
				g.record(protocol.CallReceived{})
			}
			g.unacked = []protocol.Event{g.unacked[2], g.unacked[5]}
			g.newEpoch("second")
			g.record(protocol.CallReceived{})
		})
		s.start()
		g.untilAllAcked()
		s.wantHistory([]string{"gw/gap first 1-2", "gw/first-3", "gw/gap first 4-5", "gw/first-6", "gw/second-1"})
	})
}

func TestFailingHandlerHoldsUpItsGatewayAlone(t *testing.T) {
	onEachBroker(t, func(t *testing.T, s *site) {
		var failures atomic.Int32
		var mended atomic.Bool
		s.start(func(o *backend.Options) {
			o.Handle = func(ctx context.Context, event protocol.Event) error {
				if event.DeviceID == "gw" && !mended.Load() {
					failures.Add(1)
					return errors.New("not now")
				}
				return s.note(ctx, event)
			}
		})
		s.gateway.receiveTexts(3)
		other := startGateway(t, s.broker.URL(), "other")
		other.receiveTexts(3)
		other.untilAllAcked()
		harness.Eventually(t, "Handle is tried again", func() bool { return failures.Load() > 1 })
		s.gateway.locked(func() {
			if len(s.gateway.unacked) != 3 {
				t.Error("an event was acked though Handle failed")
			}
		})
		mended.Store(true)
		s.gateway.untilAllAcked()
		s.wantHistory(events("other/first", 3), events("gw/first", 3))
	})
}

var errDiskFull = errors.New("disk full")

// failingStore refuses each commit, once it is let go.
type failingStore struct {
	backend.Store
	release chan struct{}
}

func (s failingStore) Commit([]backend.Change) error {
	<-s.release
	return errDiskFull
}

func TestStoreFailureEndsRunAndRepeatsAtMostAWindow(t *testing.T) {
	onEachBroker(t, func(t *testing.T, s *site) {
		release, result := make(chan struct{}), make(chan error)
		s.gateway.receiveTexts(100)
		s.open(func(o *backend.Options) { o.Store = failingStore{o.Store, release} })
		go func() { result <- s.Run(t.Context()) }()
		s.wantHistory(events("gw/first", 64))
		close(release)
		for _, err := range []error{<-result, s.SendSMS("gw", "late", hello), s.Run(t.Context())} {
			if !errors.Is(err, errDiskFull) {
				t.Fatalf("got %v, want the Store's error", err)
			}
		}
		s.start()
		s.gateway.untilAllAcked()
		s.wantHistory(events("gw/first", 64), events("gw/first", 100))
	})
}

func TestStoppingMidStreamRepeatsNothing(t *testing.T) {
	onEachBroker(t, func(t *testing.T, s *site) {
		s.gateway.receiveTexts(600)
		for round := range 4 {
			if round != 1 { // Run again on the same Client, too
				s.open()
			}
			s.run()
			harness.Eventually(t, "some are handled", func() bool { return len(s.handled()) > 100*(round+1) })
			must(t, s.stop())
		}
		s.start()
		s.gateway.untilAllAcked()
		s.wantHistory(events("gw/first", 600))
	})
}

func TestJunkStopsNothingAndIsNotLogged(t *testing.T) {
	onEachBroker(t, func(t *testing.T, s *site) {
		g := s.gateway
		stale := protocol.Event{Envelope: g.envelope(protocol.CallReceived{}), Epoch: "stale", Seq: 1, ID: "stale-1"}
		finish(t, g.client.Publish(g.topic(protocol.ChannelEvents), 1, true, encode(stale)))
		must(t, harness.AwaitRetained(harness.Login{URL: s.broker.URL()}, g.topic(protocol.ChannelEvents)))
		var log bytes.Buffer
		var failed atomic.Bool
		s.start(func(o *backend.Options) {
			o.Logger, o.Username, o.Password = slog.New(slog.NewTextHandler(&log, nil)), "ann", "private password"
			o.Handle = func(ctx context.Context, event protocol.Event) error {
				if !failed.Swap(true) {
					return errors.New(string(event.Payload))
				}
				return s.note(ctx, event)
			}
		})
		stale.DeviceID = "private impostor"
		for _, channel := range []protocol.Channel{"events", "resync", "heartbeat", "status"} {
			for _, junk := range []string{"", "private words", "null", "[]", `{"v":1,"deviceId":"gw"}`, string(encode(stale))} {
				finish(t, g.client.Publish(g.topic(channel), 1, false, junk))
			}
		}
		g.receiveTexts(2)
		g.untilAllAcked()
		s.wantHistory(events("gw/first", 2))
		must(t, s.stop())
		if text := log.String(); strings.Contains(text, "private") || !strings.Contains(text, "ignored a message") {
			t.Errorf("the log is:\n%s", text)
		}
	})
}

func TestOnlineFollowsStatusAndHeartbeats(t *testing.T) {
	onEachBroker(t, func(t *testing.T, s *site) {
		s.start()
		harness.Eventually(t, "it is online", func() bool { return s.Online("gw") })
		finish(t, s.gateway.client.Publish(s.gateway.topic(protocol.ChannelStatus), 1, true, protocol.Offline))
		harness.Eventually(t, "it is offline", func() bool { return !s.Online("gw") })
		s.gateway.heartbeat(60)
		harness.Eventually(t, "it is back", func() bool { return s.Online("gw") })
		if s.Online("stranger") {
			t.Error("an unknown gateway is online")
		}
		if s.Run(t.Context()) == nil {
			t.Error("Run ran twice at once")
		}
	})
}

// BenchmarkEvents drains one gateway's backlog through a broker to a FileStore.
func BenchmarkEvents(b *testing.B) {
	for name, options := range map[string]broker.Options{"embedded": {}, "mosquitto": {Mosquitto: true}} {
		b.Run(name, func(b *testing.B) {
			s := newSite(b, options)
			s.start(func(o *backend.Options) { o.Broker = s.broker.URL() })
			b.ResetTimer()
			s.gateway.receiveTexts(b.N)
			s.gateway.untilAllAcked()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
