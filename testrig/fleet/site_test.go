package fleet

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cellpost/cellpost/agent/backend"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/harness"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

// site is one real gateway, and a backend in this process that serves the
// fallback too, under the trial's oracle.
type site struct {
	t *testing.T
	*backend.Client
	fallbackURL string
	requests    atomic.Int32

	mu sync.Mutex
	gateway
}

func newSite(t *testing.T, brokerURL string) *site {
	s := &site{t: t}
	s.account = newAccount("r", harness.DeviceID)
	store, err := backend.OpenFileStore(t.TempDir())
	must(t, err)
	s.Client, err = backend.New(backend.Options{
		Broker: brokerURL, Store: store,
		OnGap: func(gap backend.Gap) { t.Errorf("a gap: %+v", gap) },
		Handle: func(_ context.Context, event protocol.Event) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.noteEvent(event)
			return nil
		},
	})
	must(t, err)
	handler := s.FallbackHandler(backend.SharedToken("sesame"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handler.ServeHTTP(w, r)
	}))
	s.fallbackURL = server.URL
	ended := make(chan error)
	go func() { ended <- s.Run(t.Context()) }()
	t.Cleanup(func() {
		server.Close()
		must(t, <-ended)
		must(t, store.Close())
	})
	return s
}

func (s *site) withFallback() string {
	return fmt.Sprintf("fallback = {url = %q, token = 'sesame', after = '1s'}", s.fallbackURL)
}

func (s *site) startGateway(brokerURL string, settings ...string) {
	dir := s.t.TempDir()
	var err error
	s.modem, err = modemsim.New(modemsim.Options{Link: filepath.Join(dir, "modem")})
	must(s.t, err)
	s.agent = harness.NewAgent(harness.Shipped(s.t), dir)
	s.t.Cleanup(s.stop)
	must(s.t, s.agent.Configure(filepath.Join(dir, "modem"), brokerURL, append(settings, "mqtt.heartbeat = '1s'", "outbox.max_per_minute = 0")...))
	must(s.t, s.agent.Start())
	harness.Eventually(s.t, "the modem is ready", func() bool {
		status, err := s.agent.Status()
		return err == nil && status.Modem.State == protocol.ModemReady
	})
	harness.Eventually(s.t, "the backend has it online", func() bool { return s.Online(harness.DeviceID) })
}

// begin sets messages on their way in each direction.
func (s *site) begin(eachWay int) {
	for range eachWay {
		next := s.order(s.outgoing)
		must(s.t, s.SendSMS(next.DeviceID, next.CommandID, next.SMS))
		s.modem.Receive(phone, s.label("in", s.incoming))
		s.incoming, s.outgoing = s.incoming+1, s.outgoing+1
	}
}

// finish sees them all through, and asks the oracle.
func (s *site) finish() {
	s.t.Helper()
	harness.Eventually(s.t, "all are through", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.received) >= s.incoming && len(s.delivered) >= s.outgoing
	})
	harness.Eventually(s.t, "all are acked", s.drained)
	s.mu.Lock()
	defer s.mu.Unlock()
	if faults := s.judge(s.submissions()); len(faults) > 0 {
		s.t.Fatal(faults)
	}
}
