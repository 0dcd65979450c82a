package backend_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/cellpost/cellpost/agent/backend"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

const patience = 30 * time.Second

var hello = protocol.SendSMS{To: "+15550100123", Body: "hello"}

var must = harness.Must

func finish(t testing.TB, token mqtt.Token) {
	t.Helper()
	if !token.WaitTimeout(patience) {
		t.Fatal("the broker did not answer")
	}
	must(t, token.Error())
}

// site is a gateway "gw" at a broker, and a backend that reaches the broker
// through a proxy.
type site struct {
	t       testing.TB
	broker  *broker.Broker
	proxy   *broker.Proxy
	gateway *fakeGateway
	dir     string

	*backend.Client
	store *backend.FileStore
	stop  func() error

	mu      sync.Mutex
	history []string // "device/event id" or "device/gap epoch from-to"
}

func newSite(t testing.TB, options broker.Options) *site {
	s := &site{t: t, broker: harness.StartBroker(t, options), dir: t.TempDir()}
	var err error
	s.proxy, err = broker.NewProxy(s.broker.Addr())
	must(t, err)
	t.Cleanup(s.proxy.Close)
	s.gateway = startGateway(t, s.broker.URL(), "gw")
	// It has no heartbeat, so its status is all that a backend meets it by.
	must(t, harness.AwaitRetained(harness.Login{URL: s.broker.URL()}, s.gateway.topic(protocol.ChannelStatus)))
	return s
}

func onEachBroker(t *testing.T, test func(*testing.T, *site)) {
	harness.OnEachBroker(t, func(t *testing.T, options broker.Options) { test(t, newSite(t, options)) })
}

func (s *site) note(_ context.Context, event protocol.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history = append(s.history, event.DeviceID+"/"+event.ID)
	return nil
}

func (s *site) noteGap(gap backend.Gap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history = append(s.history, fmt.Sprintf("%s/gap %s %d-%d", gap.DeviceID, gap.Epoch, gap.FromSeq, gap.ToSeq))
}

// open makes a Client on the site's directory, as a new process would.
func (s *site) open(adjust ...func(*backend.Options)) {
	s.t.Helper()
	if s.store != nil {
		must(s.t, s.store.Close())
	}
	s.store = openStore(s.t, s.dir)
	options := backend.Options{Broker: s.proxy.URL(), Store: s.store, Handle: s.note, OnGap: s.noteGap}
	for _, change := range adjust {
		change(&options)
	}
	var err error
	s.Client, err = backend.New(options)
	must(s.t, err)
}

func (s *site) run() {
	ctx, cancel := context.WithCancel(context.Background())
	client, result := s.Client, make(chan error, 1)
	go func() { result <- client.Run(ctx) }()
	stop := sync.OnceValue(func() error {
		cancel()
		return <-result
	})
	s.stop = stop
	s.t.Cleanup(func() { must(s.t, stop()) })
}

// start runs a Client, and waits until the gateway has heard from it.
func (s *site) start(adjust ...func(*backend.Options)) {
	s.t.Helper()
	var before int
	s.gateway.locked(func() { before = s.gateway.resyncs })
	s.open(adjust...)
	s.run()
	s.gateway.until("the backend asks for a resync", func() bool { return s.gateway.resyncs > before })
}

func (s *site) handled() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.history)
}

func (s *site) wantHistory(parts ...[]string) {
	s.t.Helper()
	want := slices.Concat(parts...)
	harness.Eventually(s.t, "all is handled", func() bool { return len(s.handled()) >= len(want) })
	if got := s.handled(); !slices.Equal(got, want) {
		s.t.Fatalf("handled %v\nwant    %v", got, want)
	}
}

func (s *site) untilAnswered() {
	s.t.Helper()
	harness.Eventually(s.t, "no command is pending", func() bool { return s.Pending("gw") == 0 })
}

// events lists the first events of an epoch, such as events("gw/first", 3).
func events(deviceAndEpoch string, last int) (ids []string) {
	for seq := 1; seq <= last; seq++ {
		ids = append(ids, fmt.Sprint(deviceAndEpoch, "-", seq))
	}
	return ids
}

func openStore(t testing.TB, dir string) *backend.FileStore {
	t.Helper()
	store, err := backend.OpenFileStore(dir)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}
