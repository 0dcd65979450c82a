package broker_test

import (
	"testing"

	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

func startProxy(t *testing.T, options broker.Options) (*broker.Broker, *broker.Proxy) {
	t.Helper()
	b := harness.StartBroker(t, options)
	proxy, err := broker.NewProxy(b.URL())
	must(t, err)
	t.Cleanup(proxy.Close)
	return b, proxy
}

func TestCutClosesAndRefusesUntilRestore(t *testing.T) {
	_, proxy := startProxy(t, broker.Options{})
	first := connect(t, proxy.URL(), "first")
	proxy.Cut()
	_ = receive(t, first.lost)
	if _, err := dial(t, proxy.URL(), "refused", nil); err == nil {
		t.Fatal("connected through a cut")
	}
	proxy.Restore()
	second := connect(t, proxy.URL(), "second").listen(t)
	second.say(t, "back")
	second.wantNext(t, "back")
	if got := proxy.Connections(); got != 2 {
		t.Errorf("%d connections, want 2", got)
	}
	if to, from := proxy.Bytes(); from == 0 || to <= from {
		t.Errorf("%d bytes to the broker and %d from it", to, from)
	}
}

func TestFrozenConnectionStaysOpenAndCarriesNothing(t *testing.T) {
	b, proxy := startProxy(t, broker.Options{})
	frozen := connect(t, proxy.URL(), "frozen").listen(t)
	proxy.Freeze()
	proxy.Restore()
	frozen.Publish("news", 0, false, "swallowed").Wait()
	fresh := connect(t, proxy.URL(), "fresh").listen(t)
	fresh.say(t, "alive")
	fresh.wantNext(t, "alive")
	b.Stop()
	_ = receive(t, fresh.lost)
	if !frozen.IsConnectionOpen() || len(frozen.messages) > 0 {
		t.Fatal("the frozen client heard from the broker")
	}
}

func TestDroppedPublishIsAcknowledged(t *testing.T) {
	onEachBroker(t, func(t *testing.T, options broker.Options) {
		_, proxy := startProxy(t, options)
		c := connect(t, proxy.URL(), "c").listen(t)
		proxy.Intercept(func(p broker.Packet) bool {
			lost := map[bool]string{true: "lost going", false: "lost coming"}[p.ToBroker]
			return p.Kind != broker.Publish || p.Topic != "news" || string(p.Payload) != lost
		})
		c.say(t, "lost going")
		for range 30 { // more than Mosquitto sends without a PUBACK
			c.say(t, "lost coming")
		}
		c.say(t, "kept")
		c.wantNext(t, "kept")
		proxy.Intercept(nil)
		c.say(t, "lost going")
		c.wantNext(t, "lost going")
	})
}

func TestInterceptorMayCloseTheProxy(t *testing.T) {
	_, proxy := startProxy(t, broker.Options{})
	proxy.Intercept(func(p broker.Packet) bool {
		if p.Kind == broker.Connack {
			proxy.Close()
		}
		return true
	})
	if _, err := dial(t, proxy.URL(), "c", nil); err == nil {
		t.Fatal("the CONNACK passed a closed proxy")
	}
}

func TestProxyRefusesOtherTransports(t *testing.T) {
	if _, err := broker.NewProxy(harness.StartBroker(t, broker.Options{TLS: true}).URL()); err == nil {
		t.Fatal("a proxy to TLS was made")
	}
}
