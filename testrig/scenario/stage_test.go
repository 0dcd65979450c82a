package scenario

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/backend"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

const (
	phone = "+15550100123"
	// patience is far more than anything takes; it only keeps a failure from hanging.
	patience = 90 * time.Second
)

var unlimited = []string{"outbox.max_per_minute = 0", "outbox.max_per_day = 0"}

// props say what a stage is made of.
type props struct {
	binary   string // the shipped one if empty
	modem    modemsim.Options
	broker   broker.Options
	dataDir  string
	settings []string
}

// stage is a modem, an agent behind a proxy, a broker and a backend.
type stage struct {
	*testing.T
	modem  *modemsim.Modem
	broker *broker.Broker
	proxy  *broker.Proxy
	oracle *oracle
	port   string

	process sync.Mutex // guards agent, which hooks kill
	agent   *harness.Agent

	backend     *backend.Client
	stopBackend func()
	messages    int

	next     sync.Mutex
	outcomes []modemsim.Outcome // for the next submissions
}

// newStage starts neither the agent nor the backend.
func newStage(t *testing.T, p props) *stage {
	t.Helper()
	dir := t.TempDir()
	if p.binary == "" {
		p.binary = shipped(t)
	}
	s := &stage{T: t, oracle: newOracle(), agent: harness.NewAgent(p.binary, dir), port: filepath.Join(dir, "modem"), stopBackend: func() {}}
	if p.dataDir != "" {
		s.agent.DataDir = p.dataDir
	}
	var err error
	p.modem.Link = s.port
	s.modem, err = modemsim.New(p.modem)
	must(t, err)
	t.Cleanup(s.modem.Close)
	s.modem.OnSubmit(s.decide)
	s.broker = harness.StartBroker(t, p.broker)
	s.proxy, err = broker.NewProxy(s.broker.Addr())
	must(t, err)
	t.Cleanup(s.proxy.Close)
	must(t, s.agent.Configure(s.port, s.proxy.URL(), p.settings...))
	t.Cleanup(func() {
		s.kill()
		if s.stopBackend(); t.Failed() {
			lines := slices.DeleteFunc(strings.Split(s.agent.Log(), "\n"), func(line string) bool {
				return strings.Contains(line, "msg=outgoing") || strings.Contains(line, "msg=received")
			})
			t.Log("the end of the agent's log:\n" + strings.Join(lines[max(0, len(lines)-30):], "\n"))
		}
	})
	return s
}

func (s *stage) decide(submission modemsim.Submission) (outcome modemsim.Outcome) {
	s.next.Lock()
	defer s.next.Unlock()
	if len(s.outcomes) > 0 {
		outcome, s.outcomes = s.outcomes[0], s.outcomes[1:]
	}
	s.oracle.networkSaw(submission, outcome)
	return outcome
}

func (s *stage) answerNextWith(outcome modemsim.Outcome) {
	s.next.Lock()
	defer s.next.Unlock()
	s.outcomes = append(s.outcomes, outcome)
}

func (s *stage) start() {
	s.Helper()
	s.process.Lock()
	defer s.process.Unlock()
	must(s.T, s.agent.Start())
}

func (s *stage) kill() {
	s.process.Lock()
	defer s.process.Unlock()
	s.agent.Kill()
}

func (s *stage) startBackend() {
	s.Helper()
	store, err := backend.OpenFileStore(filepath.Join(s.agent.Dir, "backend"))
	must(s.T, err)
	s.backend, err = backend.New(backend.Options{Broker: s.broker.URL(), Store: store, Handle: s.oracle.handle, OnGap: s.oracle.gap})
	must(s.T, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended, client := make(chan error), s.backend
	go func() { ended <- client.Run(ctx) }()
	s.stopBackend = sync.OnceFunc(func() {
		cancel()
		must(s.T, <-ended)
		must(s.T, store.Close())
	})
}

func (s *stage) await(what string, done func() bool) {
	s.Helper()
	if !harness.Await(patience, done) {
		status, err := s.agent.Status()
		s.Fatalf("waited in vain for %s; status %+v, %v", what, status, err)
	}
}

func (s *stage) awaitStatus(what string, done func(protocol.Status) bool) {
	s.Helper()
	s.await(what, func() bool {
		status, err := s.agent.Status()
		return err == nil && done(status)
	})
}

func (s *stage) awaitReady() {
	s.Helper()
	s.awaitStatus("link and modem", harness.Ready)
}

func (s *stage) awaitProblem(code protocol.ProblemCode) (found protocol.Problem) {
	s.Helper()
	s.awaitStatus(string(code), func(status protocol.Status) bool {
		return slices.ContainsFunc(status.Problems, func(p protocol.Problem) bool { found = p; return p.Code == code })
	})
	return found
}

// compose makes an incoming message, for the caller to Deliver.
func (s *stage) compose(parts int) []string {
	s.messages++
	body := bodyFor(fmt.Sprint("in", s.messages), parts)
	s.oracle.networkGot(body)
	return s.modem.Compose(phone, body)
}

func (s *stage) receive(parts int) { s.modem.Deliver(s.compose(parts)...) }

func (s *stage) send(to string, parts int) (id string) {
	s.Helper()
	s.messages++
	id = fmt.Sprint("out", s.messages)
	s.oracle.backendSent(id, bodyFor(id, parts))
	must(s.T, s.backend.SendSMS(harness.DeviceID, id, protocol.SendSMS{To: to, Body: bodyFor(id, parts)}))
	return id
}

// drained means that nothing is open, and that no copy is left anywhere.
func (s *stage) drained(strict bool) bool {
	if s.oracle.open(strict) > 0 || s.modem.Stored() > 0 || s.backend.Pending(harness.DeviceID) > 0 {
		return false
	}
	status, err := s.agent.Status()
	return err == nil && status.UnackedEvents == 0 && status.QueueDepth == 0
}

// finish waits for the queues to drain, and fails on any violation.
func (s *stage) finish(faults int) (summary string) {
	s.Helper()
	drained := harness.Await(patience, func() bool { return s.drained(true) })
	violations, summary := s.oracle.verdict(faults)
	if len(violations) > 0 || !drained {
		status, err := s.agent.Status()
		s.Fatalf("drained: %v; %d violations:\n%s\nstatus %+v, %v", drained, len(violations), strings.Join(violations[:min(len(violations), 20)], "\n"), status, err)
	}
	return summary
}
