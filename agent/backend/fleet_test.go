package backend_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cellpost/cellpost/agent/backend"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

func TestBlockedHandlerAndMuteGatewayStallNoOther(t *testing.T) {
	onEachBroker(t, func(t *testing.T, s *site) {
		blocked := make(chan struct{})
		s.start(func(o *backend.Options) {
			o.Handle = func(ctx context.Context, event protocol.Event) error {
				if event.DeviceID == "gw" {
					close(blocked)
					<-ctx.Done()
					return ctx.Err()
				}
				return s.note(ctx, event)
			}
		})
		s.gateway.receiveTexts(2 * protocol.EventWindow)
		<-blocked
		mute := startGateway(t, s.broker.URL(), "mute")
		mute.locked(func() { mute.answer = silence })
		for i := range 120 {
			must(t, s.SendSMS("mute", fmt.Sprint(i), hello))
		}
		other := startGateway(t, s.broker.URL(), "other")
		other.receiveTexts(200)
		must(t, s.SendSMS("other", "a", hello))
		s.wantHistory(events("other/first", 201))
		other.untilAllAcked()
	})
}

func TestClientMovesToTheNextNode(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Options{})
	dead := harness.StartBroker(t, broker.Options{})
	dead.Stop()
	s.start(func(o *backend.Options) { o.Brokers = []string{dead.URL(), s.broker.URL()} })
	if s.proxy.Connections() != 1 {
		t.Fatal("it did not start with Broker")
	}
	s.proxy.Cut()
	s.gateway.receiveTexts(3)
	s.wantHistory(events("gw/first", 3))
}

func TestRunRefusesAClientThatNoGatewayCouldReach(t *testing.T) {
	client, err := backend.New(backend.Options{Store: openStore(t, t.TempDir()), Handle: (&site{}).note})
	must(t, err)
	if err := client.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "Options.Broker") {
		t.Errorf("got %v", err)
	}
}

func TestFallbackHandlerAdmitsOnlyAGatewaysOwnEvents(t *testing.T) {
	t.Parallel()
	s := &site{t: t}
	var err error
	s.Client, err = backend.New(backend.Options{Store: openStore(t, t.TempDir()), Handle: s.note})
	must(t, err)
	handler := s.FallbackHandler(func(deviceID, token string) bool { return token == "for-"+deviceID })
	post := func(method, token, body string) *httptest.ResponseRecorder {
		request, answer := httptest.NewRequest(method, "/", strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+token)
		handler.ServeHTTP(answer, request)
		return answer
	}
	const event = `{"v":1,"deviceId":"gw","epoch":"e","seq":1,"id":"e-1"}`
	request := func(events string) string { return `{"deviceId":"gw","epoch":"e","events":[` + events + `]}` }
	if got := post("POST", "for-gw", request(event)).Code; got != http.StatusServiceUnavailable {
		t.Errorf("before Run: %d", got)
	}
	s.run()
	harness.Eventually(t, "it runs", func() bool { return post("POST", "for-gw", request("")).Code == http.StatusOK })
	for name, c := range map[string]struct {
		method, token, body string
		want                int
	}{
		"GET":             {"GET", "for-gw", "", http.StatusMethodNotAllowed},
		"no token":        {"POST", "", request(event), http.StatusUnauthorized},
		"another's token": {"POST", "for-other", request(event), http.StatusUnauthorized},
		"another's event": {"POST", "for-gw", request(strings.Replace(event, "gw", "other", 1)), http.StatusBadRequest},
		"a wrong id":      {"POST", "for-gw", request(strings.Replace(event, "e-1", "e-2", 1)), http.StatusBadRequest},
		"too many":        {"POST", "for-gw", request(strings.Repeat(event+",", 100) + event), http.StatusBadRequest},
		"not JSON":        {"POST", "for-gw", "{", http.StatusBadRequest},
		"too large":       {"POST", "for-gw", strings.Repeat(" ", 32<<20+1), http.StatusRequestEntityTooLarge},
	} {
		if got := post(c.method, c.token, c.body).Code; got != c.want || len(s.handled()) > 0 {
			t.Errorf("%s: got %d, want %d; handled %v", name, got, c.want, s.handled())
		}
	}
	for range 2 { // as if the first answer had been lost
		harness.Eventually(t, "it is acked", func() bool { return post("POST", "for-gw", request(event)).Body.String() == `{"ids":["e-1"]}` })
	}
	s.wantHistory(events("gw/e", 1))

	if shared := backend.SharedToken("a"); !shared("gw", "a") || shared("gw", "b") || backend.SharedToken("")("gw", "") {
		t.Error("SharedToken admits the wrong ones")
	}
}
