package modemsim_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cellpost/cellpost/testrig/modemsim"
)

const (
	ok      = "\r\nOK\r\n"
	refused = "\r\nERROR\r\n"
	prompt  = "\r\n> "
	simUp   = "\r\n+CPIN: READY\r\n\r\nSMS DONE\r\n\r\nPB DONE\r\n"
	booted  = "\r\nRDY\r\n" + simUp

	phone = "+15550100123"
	// PDUs laid out by hand from TS 23.040, all to or from phone.
	smsc         = "07915155109099F9"
	address      = "0B915155100021F3"
	stamp        = "62304021030000" // networkNoon
	helloDeliver = smsc + "04" + address + "0000" + stamp + "05E8329BFD06"
	flashDeliver = smsc + "04" + address + "0010" + stamp + "05E8329BFD06"
	simDeliver   = smsc + "04" + address + "00F2" + stamp + "05E8329BFD06"
	helloSubmit  = "003100" + address + "0000A7" + "05E8329BFD06"
	helloReport  = smsc + "0600" + address + stamp + stamp + "00"
)

func networkNoon() time.Time { return time.Date(2026, time.March, 4, 12, 30, 0, 0, time.UTC) }

func line(text string) string { return "\r\n" + text + "\r\n" }

// rig is a modem and a host that has its port open.
type rig struct {
	*modemsim.Modem
	t    testing.TB
	link string
	port io.ReadWriteCloser
}

// inBubble runs a test on an in-memory port and virtual time.
func inBubble(t *testing.T, options modemsim.Options, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newRig(t, options)) })
}

func onPTY(t *testing.T, options modemsim.Options) *rig {
	t.Helper()
	options.Link = filepath.Join(t.TempDir(), "modem")
	return newRig(t, options)
}

func onBothPorts(t *testing.T, options modemsim.Options, test func(*rig)) {
	t.Helper()
	t.Run("memory", func(t *testing.T) { inBubble(t, options, test) })
	t.Run("pty", func(t *testing.T) { test(onPTY(t, options)) })
}

// newRig opens the port if there is one, and turns echo off if the modem is up.
func newRig(t testing.TB, options modemsim.Options) *rig {
	t.Helper()
	if options.Now == nil {
		options.Now = networkNoon
	}
	modem, err := modemsim.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(modem.Close)
	r := &rig{Modem: modem, t: t, link: options.Link}
	up := !options.Off && !options.Booting
	if up || options.UART {
		r.open()
	}
	if up {
		r.echoOff()
	}
	return r
}

func (r *rig) dial() (io.ReadWriteCloser, error) {
	if r.link == "" {
		return r.Dial()
	}
	return os.OpenFile(r.link, os.O_RDWR|syscall.O_NOCTTY, 0)
}

func (r *rig) open() {
	r.t.Helper()
	port, err := r.dial()
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = port.Close() })
	r.port = port
}

func (r *rig) echoOff() {
	r.t.Helper()
	r.ask("ATE0", "ATE0\r"+ok)
}

func (r *rig) write(raw string) {
	r.t.Helper()
	if _, err := io.WriteString(r.port, raw); err != nil {
		r.t.Fatal(err)
	}
}

// expect reads exactly these bytes, and gives up rather than hang.
func (r *rig) expect(want string) {
	r.t.Helper()
	port := r.port
	defer time.AfterFunc(r.patience(), func() { _ = port.Close() }).Stop()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(port, got); string(got[:n]) != want {
		r.t.Fatalf("read %q (%v)\nwant %q", got[:n], err, want)
	}
}

func (r *rig) patience() time.Duration {
	if r.link == "" {
		return time.Hour
	}
	return 10 * time.Second
}

func (r *rig) ask(command, want string) {
	r.t.Helper()
	r.write(command + "\r")
	r.expect(want)
}

// query expects some lines and OK.
func (r *rig) query(command string, lines ...string) {
	r.t.Helper()
	r.ask(command, line(strings.Join(lines, "\r\n"))+ok)
}

// expectSilence works in a bubble only.
func (r *rig) expectSilence() {
	r.t.Helper()
	synctest.Wait()
	r.Emit("<nothing before this>")
	r.expect("<nothing before this>")
}

func (r *rig) submitHello() {
	r.t.Helper()
	r.ask("AT+CMGS=19", prompt)
	r.write(helloSubmit + "\x1a")
}

// takes checks how much virtual time an action needs.
func (r *rig) takes(want time.Duration, action func()) {
	r.t.Helper()
	start := time.Now()
	action()
	same(r.t, "virtual time taken", time.Since(start), want)
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %+v, want %+v", what, got, want)
	}
}
