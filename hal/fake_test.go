package hal

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/cellpost/cellpost/board"
	"github.com/cellpost/cellpost/testrig/harness"
)

// patience only keeps a broken test from hanging.
const patience = 30 * time.Second

var must = harness.Must

func await[T any](t *testing.T, what string, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}

func hat() board.Board {
	b, _ := board.Lookup("waveshare-sim7600x")
	return b
}

type files map[string]string

// tree is a fake root directory.
type tree struct {
	System
	t *testing.T
}

func newTree(t *testing.T, content files) tree {
	fake := tree{System{Root: t.TempDir()}, t}
	fake.write("", content)
	return fake
}

func (f tree) write(dir string, content files) {
	for name, text := range content {
		path := f.path(dir, name)
		must(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(f.t, os.WriteFile(path, []byte(text+"\n"), 0o644))
	}
}

func (f tree) link(name, target string) {
	must(f.t, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	must(f.t, os.Symlink(target, f.path(name)))
}

// plug puts a device on the bus, linked as sysfs does it.
func (f tree) plug(socket, vendor, product string) {
	f.write("sys/devices/usb1/"+socket, files{"idVendor": vendor, "idProduct": product, "busnum": "1", "devnum": "7"})
	f.link("sys/bus/usb/devices/"+socket, "../../../devices/usb1/"+socket)
}

func (f tree) unplug(socket string) {
	must(f.t, os.Remove(f.path("sys/bus/usb/devices", socket)))
	must(f.t, os.RemoveAll(f.path("sys/devices/usb1", socket)))
}

func interfaceDir(socket string, n int) string {
	return fmt.Sprintf("sys/devices/usb1/%s/%[1]s:1.%d", socket, n)
}

// addTTY gives an interface a tty, and returns the modem's end of it.
func (f tree) addTTY(socket string, n int, name string) *os.File {
	far, node := newPTY(f.t)
	f.write(interfaceDir(socket, n), files{"bInterfaceNumber": fmt.Sprintf("%02x", n), name + "/port_number": "0"})
	f.link("dev/"+name, node)
	return far
}

func newPTY(t *testing.T) (far *os.File, node string) {
	far, near, err := pty.Open()
	must(t, err)
	must(t, near.Close())
	t.Cleanup(func() { far.Close() })
	return far, near.Name()
}

func newPort(t *testing.T, s System, setting string) *Port {
	p := s.Port(setting, 115200, hat())
	t.Cleanup(p.Close)
	return p
}

func open(t *testing.T, p *Port) io.ReadWriteCloser {
	t.Helper()
	conn, err := p.Open()
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func wantRead(t *testing.T, r io.Reader, want string) {
	t.Helper()
	read := make(chan string, 1)
	go func() {
		got := make([]byte, len(want))
		n, _ := io.ReadFull(r, got)
		read <- string(got[:n])
	}()
	if got := await(t, "input", read); got != want {
		t.Fatalf("read %q, want %q", got, want)
	}
}

func wantCarries(t *testing.T, from io.Writer, to io.Reader) {
	t.Helper()
	const text = "AT\r\n\x1a\x1b\x03\x11\x13\xff" // a line that is not raw would alter these
	_, err := io.WriteString(from, text)
	must(t, err)
	wantRead(t, to, text)
}

// startChild runs a process that only keeps the given files open.
func startChild(t *testing.T, held ...*os.File) (pid int) {
	child := exec.Command("sleep", "600")
	child.ExtraFiles = held
	must(t, child.Start())
	t.Cleanup(func() { _ = child.Process.Kill(); _ = child.Wait() })
	return child.Process.Pid
}

// inOwnNetwork reports whether the test now has a network namespace of its own.
// If not, it has run the test again in one, and the caller must return.
func inOwnNetwork(t *testing.T) bool {
	const mark = "HAL_TEST_OWN_NETWORK"
	if os.Getenv(mark) == t.Name() {
		return true
	}
	again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), mark+"="+t.Name())
	again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	output, err := again.CombinedOutput()
	if again.Process == nil {
		t.Skipf("no right to make a network namespace: %v", err)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}
