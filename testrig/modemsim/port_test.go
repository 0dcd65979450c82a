package modemsim_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cellpost/cellpost/testrig/modemsim"
)

func (r *rig) expectDeadPort() {
	r.t.Helper()
	if n, err := r.port.Read(make([]byte, 1)); err == nil {
		r.t.Fatalf("read %d bytes from a port that should have vanished", n)
	}
}

func TestUSBPortVanishesAndReturns(t *testing.T) {
	onBothPorts(t, modemsim.Options{}, func(r *rig) {
		r.ResetUSB()
		<-r.PortChanged()
		r.expectDeadPort()
		r.open()
		r.ask("AT", ok)

		r.Unplug()
		<-r.PortChanged()
		r.expectDeadPort()
		r.expectNoPort()
		r.Plug()
		<-r.PortChanged()
		r.open()
		r.echoOff()

		r.Close()
		r.expectDeadPort()
		r.expectNoPort()
	})
}

func TestResetIsAnsweredBeforeThePortGoes(t *testing.T) {
	for _, baud := range []int{0, 115200} {
		onBothPorts(t, modemsim.Options{Baud: baud, BootTime: time.Hour}, func(r *rig) {
			r.ask("AT+CRESET", ok)
			r.expectDeadPort()
			<-r.PortChanged()
			r.expectNoPort()
		})
	}
}

func TestOutputWithNoHostIsLost(t *testing.T) {
	onBothPorts(t, modemsim.Options{}, func(r *rig) {
		r.Emit(strings.Repeat("unread ", 100_000))
		r.expect("unread ")
		same(r.t, "close", r.port.Close(), nil)
		r.Emit(strings.Repeat("unheard ", 100_000))
		r.open()
		r.ask("AT", ok)
	})
}

func TestPromptOutlivesItsHost(t *testing.T) {
	onBothPorts(t, modemsim.Options{}, func(r *rig) {
		r.ask("AT+CMGS=19", prompt)
		same(r.t, "close", r.port.Close(), nil)
		r.open()
		r.ask("AT\r\x1bAT+CSQ", ok+line("+CSQ: 22,99")+ok)
	})
}

func TestExclusiveModeEndsWithTheLastHost(t *testing.T) {
	r := onPTY(t, modemsim.Options{})
	descriptor := func() int { return int(r.port.(*os.File).Fd()) }
	first := r.port
	r.open()
	same(t, "TIOCEXCL", unix.IoctlSetInt(descriptor(), unix.TIOCEXCL, 0), nil)
	same(t, "close", first.Close(), nil)
	r.ask("AT", ok)
	exclusive, err := unix.IoctlGetUint32(descriptor(), unix.TIOCGEXCL)
	same(t, "TIOCGEXCL", err, nil)
	same(t, "exclusive while a host remains", exclusive, 1)

	same(t, "close", r.port.Close(), nil)
	r.Emit("the modem has noticed by now")
	r.open()
	exclusive, err = unix.IoctlGetUint32(descriptor(), unix.TIOCGEXCL)
	same(t, "TIOCGEXCL", err, nil)
	same(t, "exclusive for the next host", exclusive, 0)
}

func TestLinkNeverReplacesAFile(t *testing.T) {
	link := filepath.Join(t.TempDir(), "modem")
	same(t, "write", os.WriteFile(link, nil, 0o600), nil)
	if _, err := modemsim.New(modemsim.Options{Link: link}); !errors.Is(err, os.ErrExist) {
		t.Fatalf("New gave %v, want an error about the file", err)
	}
	_, err := os.Stat(link)
	same(t, "stat", err, nil)
}

func TestPacingIsExactAndFullDuplex(t *testing.T) {
	const byteTime = time.Millisecond
	inBubble(t, modemsim.Options{Baud: 10_000}, func(r *rig) {
		r.takes(9*byteTime, func() { r.ask("AT", ok) })
		// The first answer crosses while the second command does.
		r.takes((10+10+6)*byteTime, func() { r.ask("AT+CMMS=1\rAT+CMMS=0", ok+ok) })
		noise := strings.Repeat("x", 1000)
		r.takes(1000*byteTime, func() {
			r.Emit(noise)
			r.write(noise)
			r.expect(noise)
		})
	})
}

func TestTraceSeesBothDirections(t *testing.T) {
	seen := map[bool]string{}
	options := modemsim.Options{Trace: func(fromHost bool, data []byte) { seen[fromHost] += string(data) }}
	inBubble(t, options, func(r *rig) {
		r.Close()
		same(r.t, "from the host", seen[true], "ATE0\r")
		same(r.t, "to the host", seen[false], "ATE0\r"+ok)
	})
}

// The bubble also fails this test if a goroutine outlives it.
func TestCloseEndsWorkInProgress(t *testing.T) {
	inBubble(t, modemsim.Options{Baud: 300, SendDelay: time.Hour, ReportDelay: time.Hour}, func(r *rig) {
		r.submitHello()
		time.Sleep(time.Minute)
		r.Call(phone)
		r.takes(0, r.Close)
		rest, _ := io.ReadAll(r.port)
		same(r.t, "output after Close", string(rest), "")
	})
}

func TestCloseFromAHook(t *testing.T) {
	inBubble(t, modemsim.Options{}, func(r *rig) {
		r.Intercept(func(modemsim.Step) modemsim.Verdict {
			r.Close()
			return modemsim.Verdict{}
		})
		r.write("AT\r")
		synctest.Wait()
		r.expectNoPort()
	})
}
