package hal

import (
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestAutoFollowsTheInterfaceThroughAChangeOfIDAndName(t *testing.T) {
	fake := newTree(t, nil)
	fake.plug("1-1", "0403", "6001")
	fake.addTTY("1-1", 2, "ttyUSB2")
	fake.plug("1-2", "1e0e", "9001")
	fake.addTTY("1-2", 3, "ttyUSB0")
	far := fake.addTTY("1-2", 2, "ttyUSB7")
	port := newPort(t, fake.System, "auto")
	wantCarries(t, open(t, port), far)

	fake.unplug("1-2")
	if _, err := port.Open(); !errors.Is(err, ErrNoPort) {
		t.Fatalf("unplugged: %v", err)
	}

	fake.plug("1-2", "1e0e", "9011")
	fake.addTTY("1-2", 2, "ttyUSB8")
	far = fake.addTTY("1-2", 4, "ttyUSB10")
	wantCarries(t, open(t, port), far)
}

func TestAutoTakesTheSparePortButNoOther(t *testing.T) {
	fake := newTree(t, nil)
	fake.plug("1-2", "1e0e", "9001")
	fake.addTTY("1-2", 0, "ttyUSB0")
	port := newPort(t, fake.System, "auto")
	if _, err := port.Open(); !errors.Is(err, ErrNoPort) || !strings.Contains(err.Error(), "1e0e:9001") {
		t.Fatalf("with only the diagnostic port: %v", err)
	}
	far := fake.addTTY("1-2", 3, "ttyUSB3")
	wantCarries(t, open(t, port), far)
}

func TestSymlinkIsResolvedAtEveryOpen(t *testing.T) {
	fake := newTree(t, nil)
	port := newPort(t, fake.System, fake.path("modem"))
	for range 2 {
		if _, err := port.Open(); !errors.Is(err, ErrNoPort) {
			t.Fatalf("without the link: %v", err)
		}
		far, node := newPTY(t)
		fake.link("modem", node)
		wantCarries(t, open(t, port), far)
		must(t, os.Remove(fake.path("modem")))
	}
}

func TestOpenRefusesAFileThatIsNoPort(t *testing.T) {
	fake := newTree(t, files{"notes": "text"})
	_, err := newPort(t, fake.System, fake.path("notes")).Open()
	if err == nil || errors.Is(err, ErrNoPort) || !strings.Contains(err.Error(), "not a serial port") {
		t.Fatal(err)
	}
}

func TestPermissionErrorNamesTheGroup(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may open anything")
	}
	_, node := newPTY(t)
	must(t, os.Chmod(node, 0))
	_, err := newPort(t, System{}, node).Open()
	if !errors.Is(err, os.ErrPermission) || !strings.Contains(err.Error(), "dialout") {
		t.Fatal(err)
	}
}

func TestChangedSignalsANewNode(t *testing.T) {
	fake := newTree(t, files{"dev/null": ""})
	port := newPort(t, fake.System, "auto")
	fake.addTTY("1-2", 2, "ttyUSB2")
	await(t, "a signal", port.Changed())
}

func TestChangedSignalsTheTargetOfADanglingLink(t *testing.T) {
	fake := newTree(t, files{"dev/null": ""})
	fake.link("etc/modem", "../dev/ttyS0")
	port := newPort(t, fake.System, fake.path("etc/modem"))
	fake.write("dev", files{"ttyS0": ""})
	await(t, "a signal", port.Changed())
}

func TestChangedOutlivesTheLinksDirectory(t *testing.T) {
	fake := newTree(t, files{"dev/null": ""})
	link := fake.path("dev/serial/by-id/modem")
	port := newPort(t, fake.System, link)
	// A signal may stem from an earlier step, so the last waits for its own.
	for range 20 {
		must(t, os.MkdirAll(fake.path("dev/serial/by-id"), 0o755))
		await(t, "the directory", port.Changed())
		must(t, os.RemoveAll(fake.path("dev/serial")))
		await(t, "its removal", port.Changed())
	}
	must(t, os.MkdirAll(fake.path("dev/serial/by-id"), 0o755))
	for quiet := false; !quiet; {
		select {
		case <-port.Changed():
		case <-time.After(50 * time.Millisecond):
			quiet = true
		}
	}
	must(t, os.Symlink("../../null", link))
	await(t, "the link", port.Changed())
}

func TestCanResetOnlyTheBoardsModem(t *testing.T) {
	fake := newTree(t, nil)
	fake.plug("1-1", "0403", "6001")
	fake.addTTY("1-1", 0, "ttyUSB0")
	auto := newPort(t, fake.System, "auto")
	if auto.CanResetUSB() || !errors.Is(auto.ResetUSB(), ErrNoPort) {
		t.Error("would reset a stranger")
	}
	fake.plug("1-2", "1e0e", "9001")
	if !auto.CanResetUSB() {
		t.Error("cannot reset a modem that has no tty")
	}
	fake.addTTY("1-2", 2, "ttyUSB3")
	for setting, want := range map[string]bool{"auto": true, fake.path("dev/ttyUSB3"): true, fake.path("dev/ttyUSB0"): false} {
		if got := newPort(t, fake.System, setting).CanResetUSB(); got != want {
			t.Errorf("%s: CanResetUSB() = %t", setting, got)
		}
	}
}

func TestResetAddressesTheModemsNode(t *testing.T) {
	fake := newTree(t, files{"dev/bus/usb/001/007": ""})
	fake.plug("1-2", "1e0e", "9001")
	// A plain file refuses the ioctl, which shows that it was sent there.
	err := newPort(t, fake.System, "auto").ResetUSB()
	if !errors.Is(err, unix.ENOTTY) || !strings.Contains(err.Error(), "001/007") {
		t.Fatal(err)
	}
}

func TestStuckCallIsAbandonedNotRepeatedAndUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bounded boundedCall
		calls, undone := make(chan bool, 9), make(chan bool, 9)
		slow := func() error { calls <- true; time.Sleep(time.Minute); return nil }
		for range 2 {
			if err := bounded.do(time.Second, slow, func() { undone <- true }); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatal(err)
			}
		}
		time.Sleep(2 * time.Minute)
		if len(calls) != 1 || len(undone) != 1 {
			t.Fatalf("%d calls, %d undone", len(calls), len(undone))
		}
		must(t, bounded.do(time.Hour, slow, nil))
	})
}
