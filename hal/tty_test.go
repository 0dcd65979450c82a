package hal

import (
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestLineIsRawBothWays(t *testing.T) {
	far, node := newPTY(t)
	conn := open(t, newPort(t, System{}, node))
	wantCarries(t, far, conn)
	wantCarries(t, conn, far)
}

func TestOpenKeepsWaitingInput(t *testing.T) {
	far, node := newPTY(t)
	port := newPort(t, System{}, node)
	must(t, open(t, port).Close())
	const report = "\r\n+CDS: 25\r\n"
	_, err := io.WriteString(far, report)
	must(t, err)
	wantRead(t, open(t, port), report)
}

func TestWriteToADeafModemTimesOut(t *testing.T) {
	_, node := newPTY(t)
	conn := open(t, newPort(t, System{}, node))
	conn.(*tty).writeLimit = 10 * time.Millisecond
	if _, err := conn.Write(make([]byte, 1<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal(err)
	}
}

func TestCloseEndsReadAndWrite(t *testing.T) {
	far, node := newPTY(t)
	conn := open(t, newPort(t, System{}, node))
	ended := make(chan error, 2)
	go func() { _, err := conn.Read(make([]byte, 1)); ended <- err }()
	go func() { _, err := conn.Write(make([]byte, 1<<20)); ended <- err }()
	wantRead(t, far, "\x00")
	must(t, conn.Close())
	must(t, conn.Close())
	for range 2 {
		if err := await(t, "a call to end", ended); !errors.Is(err, os.ErrClosed) {
			t.Error(err)
		}
	}
}

func TestLateWriteMissesTheNextConnection(t *testing.T) {
	far, node := newPTY(t)
	port := newPort(t, System{}, node)
	old := open(t, port)
	must(t, old.Close())
	next := open(t, port)
	if _, err := io.WriteString(old, "late"); !errors.Is(err, os.ErrClosed) {
		t.Fatal(err)
	}
	wantCarries(t, next, far)
}

func TestReadEndsWhenTheModemLeaves(t *testing.T) {
	far, node := newPTY(t)
	conn := open(t, newPort(t, System{}, node))
	ended := make(chan error, 1)
	go func() { _, err := conn.Read(make([]byte, 1)); ended <- err }()
	must(t, far.Close())
	if await(t, "Read to end", ended) == nil {
		t.Fatal("no error")
	}
}

func TestChildDoesNotInheritThePort(t *testing.T) {
	_, node := newPTY(t)
	open(t, newPort(t, System{}, node))
	startChild(t)
	if holder := (System{}).openedBy(node); holder != "" {
		t.Fatalf("inherited by %s", holder)
	}
}

func TestSlowCloseIsInterrupted(t *testing.T) {
	result := make(chan error, 1)
	// A pty never waits in close, so another interruptible sleep stands in.
	closeWithin(patience, func() { result <- unix.Nanosleep(&unix.Timespec{Sec: 600}, nil) })
	if err := await(t, "the sleep to end", result); !errors.Is(err, unix.EINTR) {
		t.Fatal(err)
	}
}

func TestStuckCloseIsLeftBehind(t *testing.T) {
	stuck, returned := make(chan struct{}), make(chan struct{})
	defer close(stuck)
	go func() { closeWithin(time.Millisecond, func() { <-stuck }); close(returned) }()
	await(t, "closeWithin", returned)
}
