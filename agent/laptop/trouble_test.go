//go:build linux

package laptop_test

import (
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Options{}, "outbox.max_per_minute = 0")
	var sent []string
	for _, role := range []string{"=other", "=linux"} {
		send := func(args ...string) *process { return s.send(args...).with(roleVariable + role) }
		for _, text := range []string{"-h", "--version", "-5 degrees", "--help=x"} {
			send(phone, text, "--wait").want(0, "DELIVERED")
			sent = append(sent, text)
		}
		for _, text := range []string{"--wait", "--", "-"} {
			send(phone, text, "--json").want(1, "nothing was sent", "-- NUMBER")
			send("--wait", "--", phone, text).want(0, "DELIVERED")
			sent = append(sent, text)
		}
		send("--wait", phone, "--", "-h").want(0, "DELIVERED")
		sent = append(sent, "-h")
		for _, args := range [][]string{{phone, ""}, {"--", phone, " \n"}, {phone, "-"}, {phone, "say", "-h"}, {"--version", "hello"}} {
			send(args...).want(1, "nothing was sent")
		}
		send("-h").want(0, "Usage")
	}
	s.wantSent(sent...)
}

func TestNoPartOfANumberBecomesTheText(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Options{}, "outbox.max_per_minute = 0")
	var sent []string
	for _, role := range []string{"=other", "=linux"} {
		send := func(args ...string) *process { return s.send(args...).with(roleVariable + role) }
		for _, line := range []string{"+1555 0100123 hello", "+1 (555) 010-0123 hello", "+1555 - 0100123 hello", "-- +1555 0100123 hello", phone + " 4711"} {
			send(strings.Fields(line)...).want(1, "nothing was sent", "where the number ends")
		}
		send(phone, "4711", "is it", "--exact", "--wait").want(0, "DELIVERED to "+phone)
		send("--wait", "--", phone, "4711").want(0, "DELIVERED to "+phone)
		send("--wait", "--exact", "--", phone, "4712").want(0, "DELIVERED to "+phone)
		send("+1 555 0100123", "4711 is it", "--wait").want(0, "DELIVERED")
		sent = append(sent, "4711 is it", "4711", "4712", "4711 is it")
	}
	s.wantSent(sent...)
}

// Else two ids that differ only in such bytes would be one.
func TestAnIDThatIsNotUTF8IsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Options{})
	for _, role := range []string{"=other", "=linux"} {
		s.send(phone, "hello", "--id", "caf\xe9").with(roleVariable+role).want(1, "not UTF-8")
	}
	s.wantSent()
}

func TestJSONHoldsNoControlThatATerminalWouldObey(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Options{})
	s.modem.Receive(phone, "\u009b2J\u202e\x7fé")
	s.untilUnacked(1)
	const escaped = `"body":"\u009b2J\u202e\u007fé"`
	cellpost(t, "events", "--json", "--config", s.agent.ConfigPath()).with(roleVariable+"=linux").want(0, escaped)
	s.verb("watch", "--ack", "--json").until(escaped).interrupt().want(0)
}

func TestTimeoutsCoverEveryWait(t *testing.T) {
	t.Parallel()
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer mute.Close()
	flags := []string{"--broker", "mqtt://" + mute.Addr().String(), "--timeout", "100ms"}
	cellpost(t, append([]string{"fleet"}, flags...)...).want(1, "did not answer within 100ms")
	cellpost(t, append([]string{"send", "--device", "gw", phone, "hi"}, flags...)...).want(1, "did not answer within 100ms", "nothing was sent")
	cellpost(t, "watch", flags[0], flags[1]).until("Waiting for the broker").interrupt().want(1, "interrupted")
	cellpost(t, "send", "--broker", harness.StartBroker(t, broker.Options{}).URL(), "--device", "wrong", "--timeout", "3s", phone, "hi").want(1, "check --")
}

func TestSignalsEndAWatchWhoseOutputIsBlocked(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Options{})
	s.modem.Receive(phone, strings.Repeat("x", 5000))
	s.untilUnacked(1)
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		unread, pipe, err := os.Pipe()
		must(t, err)
		_, err = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, 4096)
		must(t, err)
		watch := s.verb("watch", "--ack")
		watch.Stdout = pipe
		watch.until("Watching")
		harness.Eventually(t, "it is in the middle of the line", func() bool {
			held, _ := unix.IoctlGetInt(int(unread.Fd()), unix.TIOCINQ)
			return held > 0
		})
		must(t, watch.Process.Signal(signal))
		watch.want(0)
		must(t, errors.Join(unread.Close(), pipe.Close()))
	}
	s.verb("watch", "--ack").until("xxx\n").interrupt().want(0) // the half line was not acked
}

func TestWatchSaysWhyItShowsNothingNew(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Options{})
	unknown := s.verb("watch", "--device", "gw9").until("Watching")
	proxy, err := broker.NewProxy(s.broker.URL())
	must(t, err)
	defer proxy.Close()
	proxy.Intercept(func(packet broker.Packet) bool { return packet.Topic != harness.Topic(protocol.ChannelAcks) })
	s.modem.Receive(phone, "hello")
	cellpost(t, "watch", "--ack", "--broker", proxy.URL()).until("may write to its acks").interrupt().want(0)
	unknown.until("no gateway gw9 under cellpost/; check --device").interrupt().want(0)
}
