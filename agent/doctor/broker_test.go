package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/config"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

func firstFailure(t *testing.T, within time.Duration, settings string) Finding {
	t.Helper()
	c, err := config.Parse(filepath.Join(t.TempDir(), "c.toml"), []byte("data_dir = 'data'\n[mqtt]\n"+settings))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), within)
	defer cancel()
	for _, f := range Broker(ctx, c, nil).Checks {
		if f.Outcome == Failed {
			return f
		}
	}
	return Finding{}
}

func TestAServerThatSaysNothingIsBlamedInTime(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	for scheme, want := range map[string]Check{"mqtt": Login, "mqtts": TLS, "ws": Login} {
		began := time.Now()
		f := firstFailure(t, time.Second, fmt.Sprintf("broker = '%s://%s'", scheme, mute.Addr()))
		if f.Check != want || f.Code != "broker_unreachable" || time.Since(began) > limit {
			t.Errorf("%s gives %+v after %v", scheme, f, time.Since(began))
		}
	}
}

func TestAClosedPortIsToldInPlainWords(t *testing.T) {
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	closed.Close()
	if f := firstFailure(t, limit, fmt.Sprintf("broker = 'mqtt://%s'", closed.Addr())); f.Detail != fmt.Sprintf("connect to %s: connection refused", closed.Addr()) {
		t.Errorf("got %+v", f)
	}
}

func TestANameThatIsNotFound(t *testing.T) {
	defer func(system *net.Resolver) { net.DefaultResolver = system }(net.DefaultResolver)
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no server") }}
	// On a machine without an address, the network is the cause.
	if f := firstFailure(t, limit, "broker = 'mqtt://broker.invalid'"); f.Check != DNS && f.Check != Network || !strings.Contains(f.Detail, "look up broker.invalid") {
		t.Errorf("got %+v", f)
	}
}

func TestUnsavedSettingsAreTriedOverWebSocketWithAClientCertificate(t *testing.T) {
	b := harness.StartBroker(t, broker.Options{ClientCerts: true, WebSocket: true})
	settings := fmt.Sprintf("broker = %q\nca_file = %q\n", b.URL(), b.CAFile())
	if f := firstFailure(t, limit, settings); f.Check != TLS {
		t.Errorf("without a certificate: %+v", f)
	}
	if f := firstFailure(t, limit, settings+fmt.Sprintf("cert_file = %q\nkey_file = %q", b.CertFile(), b.KeyFile())); f != (Finding{}) {
		t.Errorf("with it: %+v", f)
	}
}
