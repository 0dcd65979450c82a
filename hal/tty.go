package hal

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"go.bug.st/serial"
	"golang.org/x/sys/unix"
)

const (
	writeLimit = 5 * time.Second
	drainLimit = 200 * time.Millisecond // enough for the longest PDU at 19200 baud
	closeLimit = time.Second
)

// tty is an open serial port. Its I/O goes through an os.File and not through
// go.bug.st/serial, whose writes have no timeout and may outlive its descriptor.
type tty struct {
	file       *os.File
	writeLimit time.Duration
	closing    sync.Once
}

func openTTY(node string, baud int) (*tty, error) {
	fd, err := unix.Open(node, unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := claim(fd, node, baud); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return &tty{file: os.NewFile(uintptr(fd), node), writeLimit: writeLimit}, nil
}

// claim sets the line up and keeps others out. EBUSY means that one came first.
func claim(fd int, node string, baud int) error {
	exclusive, err := unix.IoctlGetUint32(fd, unix.TIOCGEXCL)
	if errors.Is(err, unix.ENOTTY) {
		return fmt.Errorf("not a serial port: %w", err)
	}
	// A pty keeps the exclusive flag after its owner is killed, so there the
	// flag proves nothing, and setting it would lock out our own next run.
	_, pty := ptyIndex(node)
	if exclusive != 0 && !pty || errors.Is(unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return unix.EBUSY
	}
	if err := configure(node, baud); err != nil || pty {
		return err
	}
	return unix.IoctlSetInt(fd, unix.TIOCEXCL, 0)
}

// configure makes the line raw and 8N1. The settings belong to the tty, so they
// last while the caller holds it open.
func configure(node string, baud int) error {
	// The library opens without O_CLOEXEC: let nothing fork meanwhile.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	port, err := serial.Open(node, &serial.Mode{BaudRate: baud})
	if refusal, ok := errors.AsType[*serial.PortError](err); ok && refusal.Code() == serial.PortBusy {
		return unix.EBUSY
	}
	if err != nil {
		return fmt.Errorf("set %d baud: %w", baud, err)
	}
	return port.Close()
}

func (t *tty) Read(p []byte) (int, error) { return t.file.Read(p) }

func (t *tty) Write(p []byte) (int, error) {
	// This fails only on a closed file, which Write reports better.
	_ = t.file.SetWriteDeadline(time.Now().Add(t.writeLimit))
	return t.file.Write(p)
}

func (t *tty) Close() error {
	t.closing.Do(func() {
		last := t.unlockAndDuplicate()
		closeWithin(closeLimit, func() {
			t.file.Close()
			if last >= 0 {
				unix.Close(last)
			}
		})
	})
	return nil
}

// unlockAndDuplicate frees the port for the next Open. The duplicate it returns
// (or -1) makes sure that the last close, the slow one, falls to Close's own
// thread: os.File would leave it to a goroutine that is still in Read.
func (t *tty) unlockAndDuplicate() int {
	last := -1
	if raw, err := t.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			// Both fail harmlessly once the device has gone.
			_ = unix.IoctlSetInt(int(fd), unix.TIOCNXCL, 0)
			_ = unix.Flock(int(fd), unix.LOCK_UN)
			last, _ = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
		})
	}
	return last
}

// closeWithin runs closeAll and waits at most limit for it. The last close of a
// tty waits 30 s for output that a hung modem will never take, and holds up the
// next open as long. Shortening that wait needs CAP_SYS_ADMIN, but any signal
// ends it, and the Go runtime takes a stray SIGURG calmly.
func closeWithin(limit time.Duration, closeAll func()) {
	thread, done := make(chan int), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		thread <- unix.Gettid()
		closeAll()
		close(done)
	}()
	tid, giveUp := <-thread, time.After(limit)
	for {
		select {
		case <-done:
			return
		case <-giveUp:
			return
		case <-time.After(drainLimit):
			_ = unix.Tgkill(unix.Getpid(), tid, unix.SIGURG)
		}
	}
}
