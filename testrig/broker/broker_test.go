package broker_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

const patience = 15 * time.Second

func onEachBroker(t *testing.T, test func(*testing.T, broker.Options)) {
	t.Run("embedded", func(t *testing.T) { test(t, broker.Options{}) })
	t.Run("mosquitto", func(t *testing.T) {
		harness.Need(t, broker.HaveMosquitto(), "mosquitto")
		test(t, broker.Options{Mosquitto: true})
	})
}

var must = harness.Must

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func finish(token mqtt.Token) error {
	if !token.WaitTimeout(patience) {
		return errors.New("no answer")
	}
	return token.Error()
}

type client struct {
	mqtt.Client
	messages chan string
	lost     chan error
}

func dial(t *testing.T, url, id string, adjust func(*mqtt.ClientOptions)) (*client, error) {
	c := &client{messages: make(chan string, 16), lost: make(chan error, 1)}
	options := mqtt.NewClientOptions().AddBroker(url).SetClientID(id).
		SetProtocolVersion(4).SetCleanSession(false).SetAutoReconnect(false).
		SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) { c.messages <- string(m.Payload()) }).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { c.lost <- err })
	if adjust != nil {
		adjust(options)
	}
	c.Client = mqtt.NewClient(options)
	t.Cleanup(func() { c.Disconnect(100) })
	return c, finish(c.Connect())
}

func connect(t *testing.T, url, id string) *client {
	t.Helper()
	c, err := dial(t, url, id, nil)
	must(t, err)
	return c
}

func (c *client) listen(t *testing.T) *client {
	t.Helper()
	must(t, finish(c.Subscribe("news", 1, nil)))
	return c
}

func (c *client) say(t *testing.T, text string) {
	t.Helper()
	must(t, finish(c.Publish("news", 1, false, text)))
}

func (c *client) wantNext(t *testing.T, want string) {
	t.Helper()
	if got := receive(t, c.messages); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func clientTLS(t *testing.T, b *broker.Broker) *tls.Config {
	t.Helper()
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	if b.CAFile() != "" {
		authority, err := os.ReadFile(b.CAFile())
		must(t, err)
		config.RootCAs.AppendCertsFromPEM(authority)
	}
	if b.CertFile() != "" {
		pair, err := tls.LoadX509KeyPair(b.CertFile(), b.KeyFile())
		must(t, err)
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}

// wantLoopbackOnly looks the broker's port up in the kernel's socket tables.
func wantLoopbackOnly(t *testing.T, b *broker.Broker) {
	t.Helper()
	const listening = "0A"
	port := fmt.Sprintf(":%04X", netip.MustParseAddrPort(b.Addr()).Port())
	v4, err := os.ReadFile("/proc/net/tcp")
	must(t, err)
	v6, _ := os.ReadFile("/proc/net/tcp6") // absent without IPv6
	for line := range strings.Lines(string(v4) + string(v6)) {
		fields := strings.Fields(line)
		if address, ours := strings.CutSuffix(fields[1], port); ours && fields[3] == listening && address != "0100007F" {
			t.Errorf("the broker listens on %s", address)
		}
	}
}

func TestEveryTransportCarriesMessagesAndChecksCredentials(t *testing.T) {
	onEachBroker(t, func(t *testing.T, base broker.Options) {
		for scheme, options := range map[string]broker.Options{
			"mqtt":  {},
			"mqtts": {ClientCerts: true},
			"ws":    {WebSocket: true},
			"wss":   {WebSocket: true, TLS: true},
		} {
			t.Run(scheme, func(t *testing.T) {
				options.Mosquitto, options.Username, options.Password = base.Mosquitto, "ann", "secret"
				b := harness.StartBroker(t, options)
				must(t, b.Restart(true))
				if !strings.HasPrefix(b.URL(), scheme+"://127.0.0.1:") {
					t.Fatalf("URL is %s", b.URL())
				}
				wantLoopbackOnly(t, b)
				logIn := func(password string, secure *tls.Config) (*client, error) {
					return dial(t, b.URL(), "c", func(o *mqtt.ClientOptions) {
						o.SetUsername("ann").SetPassword(password).SetTLSConfig(secure)
					})
				}
				if _, err := logIn("wrong", clientTLS(t, b)); err == nil {
					t.Error("a wrong password was accepted")
				}
				if options.ClientCerts {
					if _, err := logIn("secret", &tls.Config{RootCAs: clientTLS(t, b).RootCAs}); err == nil {
						t.Error("a client without a certificate was accepted")
					}
				}
				c, err := logIn("secret", clientTLS(t, b))
				must(t, err)
				c.listen(t).say(t, "hello")
				c.wantNext(t, "hello")
			})
		}
	})
}

func TestCertificateFromTheFutureIsRefused(t *testing.T) {
	b := harness.StartBroker(t, broker.Options{TLS: true, NotBefore: time.Now().AddDate(1, 0, 0)})
	_, err := tls.Dial("tcp", b.Addr(), clientTLS(t, b))
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); !ok || invalid.Reason != x509.Expired {
		t.Fatalf("got %v, want a certificate that is not yet valid", err)
	}
}

func TestRestartKeepsOrLosesSessions(t *testing.T) {
	onEachBroker(t, func(t *testing.T, options broker.Options) {
		for keep, want := range map[bool]string{true: "queued", false: "fresh"} {
			b := harness.StartBroker(t, options)
			url := b.URL()
			connect(t, url, "reader").listen(t).Disconnect(1000)
			connect(t, url, "writer").say(t, "queued")
			must(t, b.Restart(keep))
			reader := connect(t, url, "reader")
			if !keep {
				reader.listen(t).say(t, "fresh")
			}
			reader.wantNext(t, want)
		}
	})
}

func TestStopLeavesNothingRunning(t *testing.T) {
	onEachBroker(t, func(t *testing.T, options broker.Options) {
		before := runtime.NumGoroutine()
		b := harness.StartBroker(t, options)
		c := connect(t, b.URL(), "c").listen(t)
		if b.Resume(true) == nil {
			t.Error("a running broker was resumed")
		}
		var stoppers sync.WaitGroup
		stoppers.Go(b.Stop)
		stoppers.Go(b.Stop)
		stoppers.Wait()
		_ = receive(t, c.lost)
		if _, err := net.Dial("tcp", b.Addr()); err == nil {
			t.Error("the port is still open")
		}
		for deadline := time.Now().Add(patience); runtime.NumGoroutine() > before; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%d goroutines, %d before", runtime.NumGoroutine(), before)
			}
		}
	})
}

func TestBadOptionsAreRefused(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	for name, options := range map[string]broker.Options{
		"no directory":   {},
		"password alone": {Dir: t.TempDir(), Password: "secret"},
		"port in use":    {Dir: t.TempDir(), Port: taken.Addr().(*net.TCPAddr).Port},
	} {
		if b, err := broker.Start(options); err == nil {
			b.Stop()
			t.Errorf("%s: started", name)
		}
	}
}
