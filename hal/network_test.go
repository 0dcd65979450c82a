package hal

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// modemWithLink is a fake modem whose network interface has the given name.
func modemWithLink(t *testing.T, name string) (tree, *NetDevice) {
	fake := newTree(t, nil)
	fake.plug("1-2", "1e0e", "9011")
	fake.write(interfaceDir("1-2", 0)+"/net/"+name, files{"statistics/rx_bytes": "5000000000", "statistics/tx_bytes": "42"})
	return fake, fake.NetDevice(hat())
}

// resolver listens on loopback and answers all but the first ignored queries.
func resolver(t *testing.T, ignored int) netip.AddrPort {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		for packet := make([]byte, 512); ; ignored-- {
			_, from, err := conn.ReadFromUDP(packet)
			if err != nil {
				return
			}
			if ignored <= 0 {
				_, _ = conn.WriteToUDP([]byte("any reply"), from)
			}
		}
	}()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort()
}

func TestLinkIsFoundByItsUSBParent(t *testing.T) {
	fake, link := modemWithLink(t, "usb1")
	fake.plug("1-1", "0bda", "8153")
	fake.write(interfaceDir("1-1", 0), files{"net/usb0/flags": "0x1003"})
	if received, sent, ok := link.Bytes(); link.Name() != "usb1" || received != 5e9 || sent != 42 || !ok {
		t.Errorf("%q: %d, %d, %t", link.Name(), received, sent, ok)
	}

	fake.unplug("1-2")
	fake.plug("1-2", "1e0e", "9001")
	fake.write(interfaceDir("1-2", 5), files{"net/wwan0/flags": "0x1002"})
	fake.link(interfaceDir("1-2", 5)+"/driver", "../drivers/qmi_wwan")
	if _, _, ok := link.Bytes(); link.Name() != "" || ok {
		t.Errorf("took %q for the modem's link", link.Name())
	}
	if link.SetUp(false) != nil || link.SetUp(true) == nil || link.Reach(t.Context(), resolver(t, 0)) == nil {
		t.Error("an absent link must count as down")
	}
}

func TestSetUpLeavesALinkThatIsAlreadySo(t *testing.T) {
	fake, link := modemWithLink(t, "no-such-link") // any ioctl on it would fail
	for flags, up := range map[string]bool{"0x1003": true, "0x1002": false} {
		fake.write(interfaceDir("1-2", 0), files{"net/no-such-link/flags": flags})
		must(t, link.SetUp(up))
	}
}

func TestSetUpSwitchesTheLink(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	_, link := modemWithLink(t, "lo")
	for _, up := range []bool{true, false, true} {
		must(t, link.SetUp(up))
		lo, err := net.InterfaceByName("lo")
		must(t, err)
		if (lo.Flags&net.FlagUp != 0) != up {
			t.Fatalf("after SetUp(%t): %v", up, lo.Flags)
		}
	}
}

func TestReachTakesAnyReply(t *testing.T) {
	_, link := modemWithLink(t, "lo")
	must(t, link.Reach(t.Context(), resolver(t, 0)))
}

func TestReachTriesAgainAndGivesUp(t *testing.T) {
	must(t, query(t.Context(), "lo", resolver(t, 1), time.Second))
	if err := query(t.Context(), "lo", resolver(t, reachTries), 10*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal(err)
	}
}

func TestReachUsesNoOtherInterface(t *testing.T) {
	_, link := modemWithLink(t, "no-such-link")
	if err := link.Reach(t.Context(), resolver(t, 0)); !errors.Is(err, unix.ENODEV) {
		t.Fatal(err)
	}
}

func TestReachEndsWithItsContext(t *testing.T) {
	_, link := modemWithLink(t, "lo")
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(10*time.Millisecond, cancel)
	if err := link.Reach(ctx, resolver(t, reachTries)); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func TestWatchRoutesSignalsANewAddress(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	changed, stop, err := WatchRoutes()
	must(t, err)
	defer stop()
	if len(changed) != 0 {
		t.Error("signalled before any change")
	}
	must(t, setLink("lo", true))
	await(t, "a signal", changed)
	stop()
}
