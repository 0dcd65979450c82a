package fleet

import (
	"bytes"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

func TestFallbackAloneCarriesMoreThanABatchEachWay(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.startGateway("", s.withFallback())
	s.begin(protocol.FallbackBatch + 10)
	s.finish()
	s.agent.Kill()
	harness.Eventually(t, "three polls are missed", func() bool { return !s.Online(harness.DeviceID) })
}

func TestFallbackStandsInWhileTheBrokerIsDown(t *testing.T) {
	t.Parallel()
	b := harness.StartBroker(t, broker.Options{})
	s := newSite(t, b.URL())
	s.startGateway(b.URL(), s.withFallback())
	s.begin(5)
	b.Stop()
	s.begin(5)
	s.finish()
	harness.Eventually(t, "a poll shows it online", func() bool { return s.Online(harness.DeviceID) })

	must(t, b.Resume(false))
	s.begin(5)
	harness.Eventually(t, "the gateway is back at the broker", s.ready)
	s.begin(5)
	s.finish()
}

func TestFullOutboxDoesNotMakeTheFallbackSpin(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.startGateway("", s.withFallback(), "outbox.max_depth = 1")
	for _, id := range []string{"held", "refused"} {
		must(t, s.SendSMS(harness.DeviceID, id, protocol.SendSMS{To: phone, Body: id, NotBefore: time.Now().Add(time.Hour)}))
	}
	began := time.Now()
	harness.Eventually(t, "the second has been refused three times", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.handled) >= 4
	})
	if took := time.Since(began); took < time.Second {
		t.Errorf("three tries in %v and %d requests, with a heartbeat of 1 s", took, s.requests.Load())
	}
}

func TestLostCommandIsNotOvertaken(t *testing.T) {
	t.Parallel()
	b := harness.StartBroker(t, broker.Options{})
	proxy, err := broker.NewProxy(b.Addr())
	must(t, err)
	defer proxy.Close()
	var lost atomic.Bool
	proxy.Intercept(func(p broker.Packet) bool {
		return !strings.HasSuffix(p.Topic, "/commands") || !bytes.Contains(p.Payload, []byte(`-out-1"}`)) || lost.Swap(true)
	})
	s := newSite(t, proxy.URL())
	s.startGateway(b.URL())
	s.begin(5)
	s.finish()
	if !lost.Load() {
		t.Error("no command was lost")
	}
}

// A stopped process keeps its connection, so the broker sends no will.
func TestFrozenGatewayIsOfflineAfterThreeHeartbeats(t *testing.T) {
	t.Parallel()
	b := harness.StartBroker(t, broker.Options{})
	proxy, err := broker.NewProxy(b.Addr())
	must(t, err)
	defer proxy.Close()
	// The backend must learn the interval though it never sees a heartbeat.
	proxy.Intercept(func(p broker.Packet) bool {
		return p.Kind != broker.Publish || !strings.HasSuffix(p.Topic, "/heartbeat")
	})
	s := newSite(t, proxy.URL())
	s.startGateway(b.URL())
	s.begin(1)
	s.finish()
	must(t, syscall.Kill(s.agent.PID(), syscall.SIGSTOP))
	harness.Eventually(t, "it is offline", func() bool { return !s.Online(harness.DeviceID) })
	proxy.Intercept(nil)
	must(t, syscall.Kill(s.agent.PID(), syscall.SIGCONT))
	harness.Eventually(t, "it is online again", func() bool { return s.Online(harness.DeviceID) })
}
