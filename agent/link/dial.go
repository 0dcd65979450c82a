package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"syscall"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
)

const connectTimeout = 20 * time.Second

// Credentials are comparable, so that a change can be noticed.
type Credentials struct {
	Username, Password string
	// CA, Certificate and Key are PEM, or empty.
	CA, Certificate, Key string
}

// TLS returns the client's TLS settings, or why the credentials are unusable.
func (c Credentials) TLS() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(c.CA)) {
			return nil, errors.New("ca_file holds no PEM certificate")
		}
	}
	if c.Certificate != "" || c.Key != "" {
		pair, err := tls.X509KeyPair([]byte(c.Certificate), []byte(c.Key))
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file are not a pair: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// dial verifies the broker's certificate even while the clock is unset. All that
// is known then is a date that has passed, so a certificate from a later date is
// verified as of its first day.
func (l *Link) dial(ctx context.Context, broker *url.URL, config *tls.Config) (net.Conn, error) {
	now, clockSet := l.Wall.Now()
	if now.Before(clock.Earliest) {
		now = clock.Earliest
	}
	config.Time = func() time.Time { return now }
	if l.settings.ALPN != "" {
		config.NextProtos = []string{l.settings.ALPN}
	}
	conn, err := l.Dial(ctx, broker, config)
	if unverified, is := errors.AsType[*tls.CertificateVerificationError](err); is && !clockSet {
		newest := slices.MaxFunc(unverified.UnverifiedCertificates, func(a, b *x509.Certificate) int { return a.NotBefore.Compare(b.NotBefore) })
		if newest.NotBefore.After(now) {
			now = newest.NotBefore
			return l.Dial(ctx, broker, config)
		}
	}
	return conn, err
}

// Dial opens a TCP, TLS or WebSocket connection, as the URL's scheme says.
func Dial(ctx context.Context, broker *url.URL, config *tls.Config) (net.Conn, error) {
	// TCP's own keepalive would double the cost of MQTT's in mobile data.
	dialer := &net.Dialer{Timeout: connectTimeout, KeepAlive: -1}
	switch broker.Scheme {
	case "ws", "wss":
		return dialWebSocket(ctx, dialer, broker, config)
	case "mqtts", "ssl":
		return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", broker.Host)
	}
	return dialer.DialContext(ctx, "tcp", broker.Host)
}

// lacksRoute asks this machine's own routing table. A distant router can say
// "unreachable" too, and no local change would follow its recovery.
func lacksRoute(cause error) bool {
	if _, is := errors.AsType[*net.DNSError](cause); is {
		addresses, _ := net.InterfaceAddrs()
		return !slices.ContainsFunc(addresses, func(address net.Addr) bool {
			network, is := address.(*net.IPNet)
			return is && network.IP.IsGlobalUnicast()
		})
	}
	dial, is := errors.AsType[*net.OpError](cause)
	if !is || dial.Addr == nil || !errors.Is(cause, syscall.ENETUNREACH) {
		return false
	}
	probe, err := net.Dial("udp", dial.Addr.String()) // looks the route up, and sends nothing
	if err == nil {
		probe.Close()
	}
	return errors.Is(err, syscall.ENETUNREACH)
}
