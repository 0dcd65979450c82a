//go:build linux

package laptop_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cellpost/cellpost/agent/backend"
	"github.com/cellpost/cellpost/agent/cli"
	"github.com/cellpost/cellpost/agent/laptop"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

const (
	phone = "+15550100123"
	// roleVariable has the test binary be cellpost, as built for Linux or elsewhere.
	roleVariable = "CELLPOST_TEST_ROLE"
)

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "linux":
		os.Exit(cli.Main(os.Args[1:]))
	case "other":
		os.Exit(laptop.Main(os.Args[1:]))
	}
	m.Run()
}

var must = harness.Must

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// process is one command line.
type process struct {
	*exec.Cmd
	t            *testing.T
	out, remarks output
}

func cellpost(t *testing.T, args ...string) *process {
	p := &process{t: t, Cmd: exec.CommandContext(t.Context(), "/proc/self/exe", args...)}
	p.Env, p.Stdout, p.Stderr = []string{roleVariable + "=other"}, &p.out, &p.remarks
	return p
}

func (p *process) with(variable string) *process {
	p.Env = append(p.Env, variable)
	return p
}

// want runs it to its end, unless it is running, and checks the exit code and what it said.
func (p *process) want(code int, texts ...string) *process {
	p.t.Helper()
	if p.Process == nil {
		must(p.t, p.Start())
	}
	_ = p.Wait()
	said := p.out.String() + p.remarks.String()
	if got := p.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%q exits %d, want %d:\n%s", p.Args[1:], got, code, said)
	}
	for _, text := range texts {
		if !strings.Contains(said, text) {
			p.t.Fatalf("%q does not say %q:\n%s", p.Args[1:], text, said)
		}
	}
	return p
}

func (p *process) until(text string) *process {
	p.t.Helper()
	if p.Process == nil {
		must(p.t, p.Start())
	}
	harness.Eventually(p.t, "it says "+text, func() bool { return strings.Contains(p.out.String()+p.remarks.String(), text) })
	return p
}

func (p *process) interrupt() *process {
	must(p.t, p.Process.Signal(os.Interrupt))
	return p
}

// site is a real gateway at a broker.
type site struct {
	t      *testing.T
	broker *broker.Broker
	agent  *harness.Agent
	modem  *modemsim.Modem
}

func newSite(t *testing.T, options broker.Options, settings ...string) *site {
	dir := t.TempDir()
	s := &site{t: t, broker: harness.StartBroker(t, options), agent: harness.NewAgent("/proc/self/exe", dir)}
	var err error
	s.modem, err = modemsim.New(modemsim.Options{Link: filepath.Join(dir, "modem")})
	must(t, err)
	t.Cleanup(s.modem.Close)
	s.agent.Env = []string{roleVariable + "=linux"}
	must(t, s.agent.Configure(filepath.Join(dir, "modem"), s.broker.URL(), settings...))
	must(t, s.agent.Start())
	t.Cleanup(s.agent.Kill)
	harness.Eventually(t, "the gateway is ready", func() bool {
		status, err := s.agent.Status()
		return err == nil && harness.Ready(status)
	})
	return s
}

func onEachBroker(t *testing.T, test func(*testing.T, *site)) {
	harness.OnEachBroker(t, func(t *testing.T, options broker.Options) { test(t, newSite(t, options)) })
}

func (s *site) verb(verb string, args ...string) *process {
	return cellpost(s.t, append([]string{verb, "--broker", s.broker.URL()}, args...)...)
}

func (s *site) send(args ...string) *process {
	return s.verb("send", append([]string{"--device", harness.DeviceID}, args...)...)
}

func (s *site) untilUnacked(count int) {
	s.t.Helper()
	harness.Eventually(s.t, "the gateway has that many unacked events", func() bool {
		status, err := s.agent.Status()
		return err == nil && status.UnackedEvents == count
	})
}

func (s *site) wantSent(texts ...string) {
	s.t.Helper()
	var sent []string
	for _, submission := range s.modem.Submissions() {
		sent = append(sent, submission.Text)
	}
	if strings.Join(sent, "|") != strings.Join(texts, "|") {
		s.t.Fatalf("the network took %q, want %q", sent, texts)
	}
}

// startBackend returns the types of the events that it has handled, a line each.
func (s *site) startBackend() *output {
	store, err := backend.OpenFileStore(s.t.TempDir())
	must(s.t, err)
	var handled output
	client, err := backend.New(backend.Options{
		Broker: s.broker.URL(), Store: store,
		OnGap: func(gap backend.Gap) { s.t.Errorf("the backend has lost %+v", gap) },
		Handle: func(_ context.Context, event protocol.Event) error {
			_, err := handled.Write([]byte(event.Type + "\n"))
			return err
		},
	})
	must(s.t, err)
	ended := make(chan error)
	go func() { ended <- client.Run(s.t.Context()) }()
	s.t.Cleanup(func() {
		must(s.t, <-ended)
		must(s.t, store.Close())
	})
	harness.Eventually(s.t, "the backend is connected", func() bool { return client.Online(harness.DeviceID) })
	return &handled
}
