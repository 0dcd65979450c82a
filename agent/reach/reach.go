// Package reach is what every outgoing connection of the gateway shares: the
// reading of URLs, TLS that verifies even while the clock is unset, a way to tell
// a machine with no network from a server that is down, and an HTTP client that
// carries nothing to a host that the user did not name.
package reach

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
)

// Verified dials with a certificate check that works while the clock is unset.
// All that is known then is a date that has passed, so a certificate from a
// later date is verified as of its first day.
func Verified(wall *clock.Wall, config *tls.Config, dial func(*tls.Config) (net.Conn, error)) (net.Conn, error) {
	now, clockSet := wall.Now()
	if now.Before(clock.Earliest) {
		now = clock.Earliest
	}
	config = config.Clone()
	config.Time = func() time.Time { return now }
	conn, err := dial(config)
	if unverified, is := errors.AsType[*tls.CertificateVerificationError](err); is && !clockSet {
		newest := slices.MaxFunc(unverified.UnverifiedCertificates, func(a, b *x509.Certificate) int { return a.NotBefore.Compare(b.NotBefore) })
		if newest.NotBefore.After(now) {
			now = newest.NotBefore
			return dial(config)
		}
	}
	return conn, err
}

// LacksRoute reports whether a dial failed because this machine has no network.
// It asks the machine's own routing table: a distant router can say
// "unreachable" too, and no local change would follow its recovery.
func LacksRoute(cause error) bool {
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
