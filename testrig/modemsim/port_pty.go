package modemsim

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// ptyPort makes a pseudo-terminal behave like a serial device.
//
// A real device forgets TIOCEXCL and its unread input at the last close; a
// pseudo-terminal keeps both for as long as its master lives. So the port holds
// the slave open itself, learns from inotify when hosts come and go, and cleans
// up after them.
type ptyPort struct {
	link                  string
	master, slave, events *os.File
	watch                 int // the inotify watch on the slave

	mu      sync.Mutex // never held while blocked
	opens   int
	current *ptyHost
}

type ptyHost struct{ port *ptyPort }

func openPTY(link string) (*ptyPort, error) {
	p := &ptyPort{link: link}
	if err := p.open(); err != nil {
		p.closeFiles()
		return nil, fmt.Errorf("modemsim: create a pseudo-terminal at %s: %w", link, err)
	}
	return p, nil
}

func (p *ptyPort) open() error {
	master, slave, err := pty.Open()
	if err != nil {
		return err
	}
	defer master.Close()
	p.slave = slave
	if p.master, err = pollableCopy(master); err != nil {
		return err
	}
	if _, err := term.MakeRaw(int(slave.Fd())); err != nil {
		return err
	}
	events, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return fmt.Errorf("start inotify: %w", err)
	}
	p.events = os.NewFile(uintptr(events), "inotify")
	const mask = unix.IN_OPEN | unix.IN_CLOSE
	if p.watch, err = unix.InotifyAddWatch(events, slave.Name(), mask); err != nil {
		return fmt.Errorf("watch %s: %w", slave.Name(), err)
	}
	// inotify merges equal events in a row, which would spoil the count of opens.
	// Watching the directory too puts a different event between any two.
	if _, err := unix.InotifyAddWatch(events, filepath.Dir(slave.Name()), mask); err != nil {
		return fmt.Errorf("watch the directory of %s: %w", slave.Name(), err)
	}
	// A killed simulator leaves its link behind. Anything else is not ours to remove.
	if info, err := os.Lstat(p.link); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		_ = os.Remove(p.link)
	}
	return os.Symlink(slave.Name(), p.link)
}

// pollableCopy returns a non-blocking duplicate, whose Close interrupts a Read.
func pollableCopy(file *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), file.Name()), nil
}

func (p *ptyPort) remove() {
	_ = os.Remove(p.link)
	p.closeFiles()
}

func (p *ptyPort) closeFiles() {
	for _, file := range []*os.File{p.events, p.master, p.slave} {
		if file != nil {
			_ = file.Close()
		}
	}
}

// readInto passes on what hosts write, until the port is removed.
func (p *ptyPort) readInto(receive func([]byte)) {
	buffer := make([]byte, 4096)
	for {
		n, err := p.master.Read(buffer)
		if err != nil {
			return
		}
		receive(buffer[:n])
	}
}

// watchHosts cleans up after each host, until the port is removed.
func (p *ptyPort) watchHosts() {
	if raw, err := p.events.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) (done bool) {
			p.catchUp(int(fd))
			return false
		})
	}
}

func (p *ptyPort) host() host {
	var current *ptyHost
	// watchHosts may not have run since the host opened the port.
	_ = control(p.events, func(fd int) error {
		current = p.catchUp(fd)
		return nil
	})
	if current == nil {
		return nil
	}
	return current
}

// catchUp applies the pending inotify events and returns the current host.
func (p *ptyPort) catchUp(events int) *ptyHost {
	p.mu.Lock()
	defer p.mu.Unlock()
	var buffer [512]byte
	for {
		n, _ := unix.Read(events, buffer[:])
		if n <= 0 {
			return p.current
		}
		for event := buffer[:n]; len(event) > 0; {
			watch, mask := binary.NativeEndian.Uint32(event), binary.NativeEndian.Uint32(event[4:])
			if int(watch) == p.watch {
				p.count(mask)
			}
			event = event[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(event[12:]):]
		}
	}
}

func (p *ptyPort) count(mask uint32) {
	switch {
	case mask&unix.IN_OPEN != 0:
		p.opens++
		if p.current == nil {
			p.current = &ptyHost{p}
		}
	case mask&unix.IN_CLOSE != 0:
		p.opens = max(p.opens-1, 0)
		if p.opens == 0 {
			p.forgetHost()
		}
	}
}

func (p *ptyPort) forgetHost() {
	p.current = nil
	_ = control(p.slave, func(fd int) error {
		return errors.Join(unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH), unix.IoctlSetInt(fd, unix.TIOCNXCL, 0))
	})
}

// send waits while the host is there but not reading.
func (h *ptyHost) send(data []byte) {
	p := h.port
	raw, err := p.master.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Write(func(fd uintptr) (done bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		for len(data) > 0 && p.current == h {
			n, err := unix.Write(int(fd), data)
			if err != nil && !errors.Is(err, unix.EINTR) {
				return !errors.Is(err, unix.EAGAIN)
			}
			data = data[max(n, 0):]
		}
		return true
	})
}

// awaitRead polls, because the kernel has no event for an emptied input queue.
func (h *ptyHost) awaitRead() {
	const interval, patience = 200 * time.Microsecond, 200 * time.Millisecond
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(interval) {
		unread := false
		_ = control(h.port.slave, func(fd int) error {
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			unread = n != 0
			return err
		})
		if !unread {
			return
		}
	}
}
