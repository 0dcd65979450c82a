package scenario

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/config"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

// collector is a simple backend: it acks each event, and keeps its text.
type collector struct {
	*harness.Subscriber
	stage *stage
	mu    sync.Mutex
	text  strings.Builder
}

func (s *stage) collect(login harness.Login) *collector {
	c := &collector{stage: s}
	var err error
	c.Subscriber, err = harness.Subscribe(login, harness.Topic(protocol.ChannelEvents), func(client *harness.Subscriber, _ string, payload []byte) {
		var event protocol.Event
		if json.Unmarshal(payload, &event) == nil {
			client.Publish(harness.Topic(protocol.ChannelAcks), harness.AckFor(event))
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.text.Write(payload)
	})
	must(s.T, err)
	s.Cleanup(c.Close)
	return c
}

func sendCommand(id, body string) []byte {
	return fmt.Appendf(nil, `{"id":%q,"type":"send_sms","payload":{"to":%q,"body":%q}}`, id, phone, body)
}

func (c *collector) send(text string) {
	c.Publish(harness.Topic(protocol.ChannelCommands), sendCommand(text, text))
}

func (c *collector) await(fragments ...string) {
	c.stage.Helper()
	c.stage.await(fmt.Sprint(fragments), func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return !slices.ContainsFunc(fragments, func(f string) bool { return !strings.Contains(c.text.String(), f) })
	})
}

func (s *stage) credentials(b broker.Options) (lines []string) {
	if b.Username != "" {
		lines = append(lines, fmt.Sprintf("mqtt.username = %q\nmqtt.password = %q", b.Username, b.Password))
	}
	if b.ClientCerts {
		lines = append(lines, fmt.Sprintf("mqtt.cert_file = %q\nmqtt.key_file = %q", s.broker.CertFile(), s.broker.KeyFile()))
	}
	if b.TLS {
		lines = append(lines, fmt.Sprintf("mqtt.ca_file = %q", s.broker.CAFile()))
	}
	return lines
}

// Each starts without its first credential, which is then added to the file.
func TestEachWayToTheBroker(t *testing.T) {
	onEachBroker(t, func(t *testing.T, kind broker.Options) {
		for name, b := range map[string]broker.Options{
			"a password":           {Username: "gw", Password: "s3cret"},
			"TLS":                  {TLS: true},
			"a client certificate": {TLS: true, ClientCerts: true},
			"WebSocket":            {WebSocket: true, Username: "gw", Password: "s3cret"},
			"secure WebSocket":     {WebSocket: true, TLS: true},
		} {
			t.Run(name, func(t *testing.T) {
				b.Mosquitto = kind.Mosquitto
				s := newStage(t, props{broker: b})
				s.modem.OnSubmit(nil)
				must(t, s.agent.Configure(s.port, s.broker.URL(), s.credentials(b)[1:]...))
				s.start()
				s.awaitProblem("broker_auth")
				must(t, s.agent.Configure(s.port, s.broker.URL(), s.credentials(b)...))
				s.cli("check", 0)

				settings, err := config.Load(s.agent.ConfigPath())
				must(t, err)
				credentials, err := settings.MQTT.Credentials()
				must(t, err)
				trust, err := credentials.TLS()
				must(t, err)
				events := s.collect(harness.Login{URL: s.broker.URL(), Username: b.Username, Password: b.Password, TLS: trust})
				s.awaitReady()
				events.send("out")
				s.modem.Receive(phone, "in")
				events.await(`"DELIVERED"`, `"body":"in"`)
				if strings.Contains(s.agent.Log(), "s3cret") {
					t.Error("the password is in the log")
				}
			})
		}
	})
}

func TestAWebSocketServersRefusalIsNamed(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer server.Close()
	s := newStage(t, props{})
	must(t, s.agent.Configure(s.port, strings.Replace(server.URL, "http", "ws", 1)))
	s.start()
	if problem := s.awaitProblem("broker_auth"); !strings.Contains(problem.Message, "403") {
		t.Errorf("the problem is %+v", problem)
	}
}

func TestAnUnsetClockNeitherBlocksTLSNorSwitchesItOff(t *testing.T) {
	t.Parallel()
	b := broker.Options{TLS: true}
	s := newStage(t, props{broker: b, binary: variant(t, edit{"agent/clock/clock.go", "func System() time.Time { return time.Now() }", "func System() time.Time { return time.Unix(0, 0) }"})})
	s.modem.Unplug() // or the network would set the clock
	must(t, s.agent.Configure(s.port, s.broker.URL()))
	s.start()
	s.awaitProblem("broker_auth")
	must(t, s.agent.Configure(s.port, s.broker.URL(), s.credentials(b)...))
	s.awaitStatus("READY", func(status protocol.Status) bool { return status.Link == protocol.LinkReady })
	s.awaitProblem("clock_unset")
}

func TestRetainedAndOversizeCommandsStopNothing(t *testing.T) {
	onEachBroker(t, func(t *testing.T, b broker.Options) {
		s := newStage(t, props{broker: b})
		s.modem.OnSubmit(nil)
		events := s.collect(harness.Login{URL: s.broker.URL()})
		must(t, events.PublishRetained(harness.Topic(protocol.ChannelCommands), sendCommand("retained", "retained")))
		s.start()
		s.awaitReady()
		events.Publish(harness.Topic(protocol.ChannelCommands), sendCommand("huge", strings.Repeat("x", 900_000)))
		for range 100 {
			events.Publish(harness.Topic(protocol.ChannelCommands), []byte("junk"))
		}
		events.send("real")
		events.await(`"code":"too_large"`, `"commandId":"huge"`, `"commandId":"real","state":"DELIVERED"`, "more commands were unreadable")
		if sent := s.modem.Submissions(); len(sent) != 1 || s.proxy.Connections() != 1 {
			t.Errorf("%d connections, and the network took %+v", s.proxy.Connections(), sent)
		}
	})
}

func TestTwoGatewaysWithOneIDAreNamed(t *testing.T) {
	onEachBroker(t, func(t *testing.T, b broker.Options) {
		s := newStage(t, props{broker: b})
		twin := harness.NewAgent(s.agent.Binary, t.TempDir())
		must(t, twin.Configure(filepath.Join(twin.Dir, "none"), s.broker.URL()))
		must(t, twin.Start())
		defer twin.Kill()
		s.start()
		// Each waits at random for the other to take the id, so either may notice first.
		s.await("duplicate_device_id", func() bool {
			return slices.ContainsFunc([]*harness.Agent{s.agent, twin}, func(a *harness.Agent) bool {
				return strings.Contains(a.Log(), `code=duplicate_device_id detail="the broker accepted and then closed`)
			})
		})
	})
}

// startWithoutNetwork runs the agent in a network namespace of its own, whose only device is down.
func (s *stage) startWithoutNetwork() (bringUp func()) {
	need(s.T, canMount() && onPath("ip") && onPath("nsenter"), "root, ip and nsenter")
	agent := exec.Command(s.agent.Binary, "run", "--config", s.agent.ConfigPath())
	agent.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	must(s.T, agent.Start())
	s.Cleanup(func() { _ = agent.Process.Kill(); _ = agent.Wait() })
	return func() {
		must(s.T, run("nsenter", "--net", "--target", fmt.Sprint(agent.Process.Pid), "ip", "link", "set", "lo", "up"))
	}
}

func TestWithoutARouteItWaitsForOne(t *testing.T) {
	t.Parallel()
	s := newStage(t, props{})
	must(t, s.agent.Configure(s.port, "mqtt://127.0.0.1:1"))
	bringUp := s.startWithoutNetwork()
	s.awaitProblem("no_network")
	for range 100 {
		time.Sleep(15 * time.Millisecond)
		if status, err := s.agent.Status(); err != nil || status.Link != protocol.LinkOfflineNoNetwork {
			t.Fatalf("the link is %s; %v", status.Link, err)
		}
	}
	bringUp()
	s.awaitProblem("broker_unreachable")
}
