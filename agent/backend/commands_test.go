package backend_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cellpost/cellpost/agent/backend"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

func TestCommandsSurviveARestartAndGoInOrder(t *testing.T) {
	onEachBroker(t, func(t *testing.T, s *site) {
		s.open()
		var want []string
		for i := range 250 {
			want = append(want, fmt.Sprint("order-", i))
			must(t, s.SendSMS("gw", want[i], hello))
		}
		g := s.gateway
		firstArrivals := func() (ids []string) {
			for _, command := range g.commands {
				if !slices.Contains(ids, command.ID) {
					ids = append(ids, command.ID)
				}
			}
			return ids
		}
		g.locked(func() { g.answer = silence })
		s.start()
		g.until("the first commands come", func() bool { return len(g.commands) >= 100 })
		g.heartbeat(60)
		g.until("they are repeated", func() bool { return g.timesReceived("order-99") > 1 })
		g.locked(func() {
			if got := len(firstArrivals()); got != 100 {
				t.Errorf("%d commands are unanswered, want 100", got)
			}
			g.answer = nil
		})
		g.heartbeat(60)
		s.untilAnswered()
		g.locked(func() {
			if got := firstArrivals(); !slices.Equal(got, want) {
				t.Errorf("the commands came as %v", got)
			}
		})
		must(t, s.stop())
		if s.open(); s.Pending("gw") != 0 {
			t.Error("answered commands came back from the Store")
		}
	})
}

func TestOutboxFullIsNoAnswer(t *testing.T) {
	onEachBroker(t, func(t *testing.T, s *site) {
		g := s.gateway
		g.locked(func() {
			g.answer = func(c protocol.Command) protocol.Payload { return refusal(c, protocol.CodeOutboxFull) }
		})
		s.start()
		must(t, s.SendSMS("gw", "a", hello))
		g.until("the refusal is acked", func() bool { return g.lastSeq > 0 && len(g.unacked) == 0 })
		if s.Pending("gw") != 1 {
			t.Fatal("outbox_full settled the command")
		}
		g.locked(func() { g.answer = nil; g.resync() })
		s.untilAnswered()
	})
}

func TestReflashedGatewayRefusesARepeat(t *testing.T) {
	onEachBroker(t, func(t *testing.T, s *site) {
		g := s.gateway
		g.locked(func() { g.answer = silence })
		s.start()
		must(t, s.SendSMS("gw", "in-doubt", hello))
		g.until("the command comes", func() bool { return len(g.commands) > 0 })
		must(t, s.SendSMS("gw", "in-doubt", hello)) // still the same, though it has an epoch now
		must(t, s.stop())

		g.locked(func() { g.newEpoch("second"); g.answer = nil })
		s.start()
		must(t, s.SendSMS("gw", "fresh", hello))
		s.untilAnswered()
		g.locked(func() {
			if g.seen["in-doubt"] || !g.seen["fresh"] {
				t.Errorf("the new card carried out %v, want only fresh", g.seen)
			}
		})
	})
}

func TestLostCommandIsRepeatedOnReconnection(t *testing.T) {
	onEachBroker(t, func(t *testing.T, s *site) {
		s.start()
		s.proxy.Intercept(func(p broker.Packet) bool {
			if strings.Contains(string(p.Payload), "send_sms") {
				s.proxy.Intercept(nil)
				s.proxy.Cut()
				s.proxy.Restore()
			}
			return true
		})
		must(t, s.SendSMS("gw", "a", hello))
		s.untilAnswered()
		if got := s.proxy.Connections(); got != 2 {
			t.Errorf("%d connections, want 2", got)
		}
	})
}

func TestSubmitRefusesWhatCouldNotBeAnswered(t *testing.T) {
	s := &site{t: t}
	client, err := backend.New(backend.Options{Broker: "mqtt://127.0.0.1", Store: openStore(t, t.TempDir()), Handle: s.note})
	must(t, err)
	send := func(id, payload string) protocol.Command {
		return protocol.Command{ID: id, Type: protocol.CommandSendSMS, Payload: json.RawMessage(payload)}
	}
	must(t, client.Submit("gw", send("a", `{"to":"1","body":"x"}`)))
	for name, c := range map[string]struct {
		device  string
		command protocol.Command
		want    error
	}{
		"the same, respelt": {"gw", send("a", `{ "body":"\u0078", "to":"1" }`), nil},
		"another meaning":   {"gw", send("a", `{"to":"2","body":"x"}`), backend.ErrConflict},
		"no id":             {"gw", send("", `{}`), backend.ErrInvalid},
		"long id":           {"gw", send(strings.Repeat("i", 129), `{}`), backend.ErrInvalid},
		"id not UTF-8":      {"gw", send("\xff", `{}`), backend.ErrInvalid},
		"not JSON":          {"gw", send("b", `{`), backend.ErrInvalid},
		"too deep":          {"gw", send("b", strings.Repeat("[", 9998)+strings.Repeat("]", 9998)), backend.ErrInvalid},
		"no room for epoch": {"gw", send("b", `"`+strings.Repeat("x", protocol.MaxCommandBytes-50)+`"`), backend.ErrTooLarge},
		"no type":           {"gw", protocol.Command{ID: "b"}, backend.ErrInvalid},
		"resync":            {"gw", protocol.Command{ID: "b", Type: protocol.CommandResync}, backend.ErrInvalid},
		"wildcard device":   {"+", send("b", `{}`), backend.ErrInvalid},
		"no device":         {"", send("b", `{}`), backend.ErrInvalid},
	} {
		if err := client.Submit(c.device, c.command); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	if err := client.SendSMS("gw", "b", protocol.SendSMS{To: "1", Body: "\xff"}); !errors.Is(err, backend.ErrInvalid) {
		t.Errorf("a body that is not UTF-8: got %v", err)
	}
	if got := client.Pending("gw"); got != 1 {
		t.Errorf("%d pending, want 1", got)
	}
}

func TestNewRefusesBadOptionsWithoutQuotingPasswords(t *testing.T) {
	store, handle := openStore(t, t.TempDir()), (&site{}).note
	for name, options := range map[string]backend.Options{
		"no store":   {Broker: "mqtt://127.0.0.1", Handle: handle},
		"no handler": {Broker: "mqtt://127.0.0.1", Store: store},
		"no scheme":  {Broker: "127.0.0.1:1883", Store: store, Handle: handle},
		"bad port":   {Broker: "mqtt://ann:secret@127.0.0.1:x", Store: store, Handle: handle},
		"wildcard":   {Broker: "mqtt://127.0.0.1", TopicPrefix: "a/#", Store: store, Handle: handle},
	} {
		if _, err := backend.New(options); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSecureTransports(t *testing.T) {
	t.Parallel()
	for _, webSocket := range []bool{false, true} {
		b := harness.StartBroker(t, broker.Options{TLS: true, WebSocket: webSocket, Username: "ann", Password: "secret"})
		authority, err := os.ReadFile(b.CAFile())
		must(t, err)
		secure := &tls.Config{RootCAs: x509.NewCertPool()}
		secure.RootCAs.AppendCertsFromPEM(authority)
		url := strings.Replace(b.URL(), "://", "://ann:secret@", 1)

		s := &site{t: t}
		s.Client, err = backend.New(backend.Options{Broker: url, TLS: secure, Store: openStore(t, t.TempDir()), Handle: s.note})
		must(t, err)
		s.run()
		startSecureGateway(t, url, "gw", secure)
		must(t, s.SendSMS("gw", "a", hello))
		s.wantHistory(events("gw/first", 1))
	}
}

func TestImportsNothingOfTheGatewaysOwn(t *testing.T) {
	t.Parallel()
	imports, err := exec.Command("go", "list", "-deps", ".").Output()
	must(t, err)
	if !strings.Contains(string(imports), "agent/protocol") {
		t.Fatalf("go list printed %q", imports)
	}
	for _, unwanted := range []string{"badger", "periph", "testrig", "nats-io"} {
		if strings.Contains(string(imports), unwanted) {
			t.Errorf("the package depends on %s", unwanted)
		}
	}
}
