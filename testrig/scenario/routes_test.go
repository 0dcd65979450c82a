package scenario

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/harness"
)

// webScript is a web server that keeps its requests.
type webScript struct {
	*httptest.Server
	mu       sync.Mutex
	requests []*http.Request
}

func newWebScript(t *testing.T, handle http.HandlerFunc) *webScript {
	script := &webScript{}
	script.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		script.mu.Lock()
		script.requests = append(script.requests, r)
		script.mu.Unlock()
		handle(w, r)
	}))
	t.Cleanup(script.Close)
	return script
}

func (w *webScript) url(path string) string { return "http://" + w.Listener.Addr().String() + path }

func (w *webScript) got() []*http.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

func (w *webScript) texts() (all []string) {
	for _, r := range w.got() {
		all = append(all, r.URL.Query().Get("t"))
	}
	return all
}

func (s *stage) awaitModem() {
	s.Helper()
	s.awaitStatus("the modem", func(status protocol.Status) bool { return status.Modem.State == protocol.ModemReady })
}

func TestAHostileBodyReachesTheScriptExactlyAndSigned(t *testing.T) {
	t.Parallel()
	const secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX"
	const body = `a&b=c#d %0A @@SENDER@@ "<x>" 😀`
	script := newWebScript(t, func(http.ResponseWriter, *http.Request) {})
	script.StartTLS()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: script.Certificate().Raw}), 0o600))
	s := newStage(t, props{})
	must(t, s.agent.Configure(s.port, "", `modem.number = "+15550100001"`, "[[two_way]]", fmt.Sprintf("secret = %q\nca_file = %q", secret, authority),
		fmt.Sprintf(`url = "%s/in/@@FULLSMS@@/x.php?from=@@SENDER@@&t=@@FullSMS@@&k=@@SMSPREFIX@@&rest=@@SMS@@&to=@@RECIP@@&last=1"`, script.URL)))
	s.start()
	s.awaitModem()
	s.modem.Receive(phone, body)
	s.await("the request", func() bool { return len(script.got()) > 0 })

	r := script.got()[0]
	want := url.Values{"from": {phone}, "t": {body}, "k": {"a&b=c#d"}, "rest": {`%0A @@SENDER@@ "<x>" 😀`}, "to": {"+15550100001"}, "last": {"1"}}
	if r.Method != http.MethodGet || r.URL.Path != "/in/"+body+"/x.php" || !reflect.DeepEqual(r.URL.Query(), want) {
		t.Errorf("the script got %s %s", r.Method, r.RequestURI)
	}
	verifier, err := standardwebhooks.NewWebhook(secret)
	must(t, err)
	must(t, verifier.Verify(nil, r.Header))
	r.Header.Set("Webhook-Signature", r.Header.Get("Cellpost-Url-Signature"))
	must(t, verifier.Verify([]byte(r.RequestURI), r.Header))
	if status, _ := s.agent.Status(); r.Header.Get("Idempotency-Key") != status.Epoch+"-1" {
		t.Errorf("the key is %q in epoch %s", r.Header.Get("Idempotency-Key"), status.Epoch)
	}
	s.cli("status", 0)
}

func TestA500IsCalledOnceAndOnceMoreAfterDeadRetry(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	script := newWebScript(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("t") == "bad" && !mended.Load() {
			http.Error(w, "the database is locked\x1b[2J", http.StatusInternalServerError)
		}
	})
	script.Start()
	s := newStage(t, props{settings: []string{"retry.delay = '10ms'", "[[two_way]]", fmt.Sprintf("url = %q", script.url("/?t=@@FULLSMS@@"))}})
	s.start()
	s.awaitModem()
	for _, text := range []string{"bad", "later", "last"} {
		s.modem.Receive(phone, text)
	}
	s.awaitStatus("the queue's end", func(status protocol.Status) bool { return len(script.got()) >= 3 && status.Routes[0].Pending == 0 })
	must(t, s.agent.Stop())
	s.start()
	s.awaitProblem("dead_letters")
	if listed := s.cli("dead list", 0, "http_500", "the database is locked"); strings.Contains(listed, "\x1b") {
		t.Errorf("the answer can control the terminal: %q", listed)
	}
	mended.Store(true)
	s.cli("dead retry 2", 1, "there is no dead letter 2")
	s.cli("dead retry 1", 0)
	s.awaitStatus("the retry", func(status protocol.Status) bool { return status.DeadLetters+status.Routes[0].Pending == 0 })
	if got := strings.Join(script.texts(), " "); got != "bad later last bad" {
		t.Errorf("the script got: %s", got)
	}
}

func TestAScriptThatDiesIsCalledNoMoreThanMaxAttempts(t *testing.T) {
	t.Parallel()
	script := newWebScript(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("t") == "dies" {
			panic(http.ErrAbortHandler)
		}
	})
	script.Start()
	s := newStage(t, props{settings: []string{"retry.inbound.max_attempts = 1", "[[two_way]]", fmt.Sprintf("url = %q", script.url("/?t=@@FULLSMS@@"))}})
	s.start()
	s.modem.Receive(phone, "lives")
	s.modem.Receive(phone, "dies")
	s.awaitProblem("dead_letters")
	if got := strings.Join(script.texts(), " "); got != "lives dies" {
		t.Errorf("the script got: %s", got)
	}
}

func TestEachReplyLeavesOnceThroughKills(t *testing.T) {
	t.Parallel()
	const messages = 40
	called := make(chan struct{}, 10*messages)
	script := newWebScript(t, func(w http.ResponseWriter, r *http.Request) {
		called <- struct{}{}
		_, _ = io.WriteString(w, "re "+r.URL.Query().Get("t"))
	})
	script.Start()
	s := newStage(t, props{})
	must(t, s.agent.Configure(s.port, "", append(slices.Clone(unlimited), "[[two_way]]", "reply = true", fmt.Sprintf("url = %q", script.url("/?t=@@FULLSMS@@")))...))
	s.start()
	for i := range messages {
		s.modem.Receive(fmt.Sprintf("+1555020%04d", i), fmt.Sprint(i))
	}
	for i := range 8 { // in a request, and at moments just after one
		<-called
		time.Sleep(time.Duration(i) * 300 * time.Microsecond)
		s.kill()
		s.start()
	}
	s.awaitStatus("the queues' end", func(status protocol.Status) bool {
		return len(slices.Compact(slices.Sorted(slices.Values(script.texts())))) == messages && status.Routes[0].Pending+status.QueueDepth == 0
	})
	copies := map[string]int{}
	for _, submission := range s.modem.Submissions() {
		copies[submission.Text]++
	}
	for _, r := range script.got() {
		status, err := s.agent.Control().SMS("reply-" + r.Header.Get("Idempotency-Key"))
		must(t, err)
		if sent := copies["re "+r.URL.Query().Get("t")]; sent > 1 || sent == 0 && status.State != protocol.StateUnconfirmed {
			t.Errorf("%s is %s, and left %d times", status.CommandID, status.State, sent)
		}
	}
}

func TestARouteUsesUpNoAttemptsOnAMachineWithNoNetwork(t *testing.T) {
	t.Parallel()
	s := newStage(t, props{})
	must(t, s.agent.Configure(s.port, "", "retry.max_attempts = 1", `two_way = [{url = "http://127.0.0.1:1/"}]`))
	bringUp := s.startWithoutNetwork()
	s.modem.Receive(phone, "hello")
	if problem := s.awaitProblem("route_unreachable"); !strings.Contains(problem.Message, "no network") {
		t.Fatal(problem)
	}
	bringUp()
	s.awaitProblem("dead_letters")
	s.cli("dead list", 0, "connection refused")
}

func TestWhatTheFallbackAckedIsNotPublishedWhenTheBrokerReturns(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var bodies []string
	server := newWebScript(t, func(w http.ResponseWriter, r *http.Request) {
		var request protocol.FallbackRequest
		var answer protocol.FallbackAnswer
		_ = json.NewDecoder(r.Body).Decode(&request) // else the test waits in vain
		mu.Lock()
		defer mu.Unlock()
		for _, event := range request.Events {
			var sms protocol.SMSReceived
			_ = json.Unmarshal(event.Payload, &sms)
			bodies, answer.IDs = append(bodies, sms.Body), append(answer.IDs, event.ID)
		}
		_ = json.NewEncoder(w).Encode(answer)
	})
	server.Start()
	s := newStage(t, props{settings: []string{fmt.Sprintf("fallback.url = %q", server.url("/")), "fallback.after = '200ms'"}})
	s.start()
	s.awaitReady()
	events := s.collect(harness.Login{URL: s.broker.URL()})
	s.proxy.Cut()
	var want []string
	for i := range 150 {
		want = append(want, fmt.Sprint(i))
		s.modem.Receive(phone, want[i])
	}
	s.await("the fallback's events", func() bool { mu.Lock(); defer mu.Unlock(); return len(bodies) >= len(want) })
	if !slices.Equal(bodies, want) {
		t.Errorf("the fallback got %v", bodies)
	}
	s.proxy.Restore()
	s.awaitReady()
	s.modem.Receive(phone, "by MQTT")
	events.await("by MQTT")
	events.mu.Lock()
	defer events.mu.Unlock()
	if published := strings.Count(events.text.String(), "sms_received"); published != 1 {
		t.Errorf("%d messages were published", published)
	}
}
