package modemsim

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"syscall"
)

var errPortVanished = fmt.Errorf("modemsim: the port has vanished: %w", syscall.EIO)

// Dial opens the in-memory port. The error wraps [fs.ErrNotExist] while the
// port is gone. Writes never block. Once the port vanishes, writes fail, and so
// do reads after what had already arrived. Dialling again ends the earlier
// connection, as if its owner had been killed.
func (m *Modem) Dial() (io.ReadWriteCloser, error) {
	if m.options.Link != "" {
		return nil, errors.New("modemsim: this modem is on a pseudo-terminal; open Options.Link instead")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	p, present := m.port.(*memoryPort)
	if !present {
		return nil, fmt.Errorf("modemsim: open the port: %w", fs.ErrNotExist)
	}
	if p.connection != nil {
		_ = p.connection.Close()
	}
	c := &connection{modem: m, port: p}
	c.wake = sync.NewCond(&c.mu)
	p.connection = c
	m.applyCure(CureReopen)
	m.settle()
	return c, nil
}

// memoryPort is guarded by the modem's lock.
type memoryPort struct{ connection *connection }

func (p *memoryPort) host() host {
	if p.connection == nil || p.connection.ended() != nil {
		return nil
	}
	return p.connection
}

func (p *memoryPort) remove() {
	if c := p.connection; c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.err == nil {
			c.err = errPortVanished
		}
		c.wake.Broadcast()
	}
}

// connection is the host's end of a memoryPort.
type connection struct {
	modem *Modem
	port  *memoryPort

	mu     sync.Mutex
	wake   *sync.Cond
	unread bytes.Buffer
	err    error
}

func (c *connection) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.unread.Len() == 0 {
		if c.err != nil {
			return 0, c.err
		}
		c.wake.Wait()
	}
	return c.unread.Read(p)
}

func (c *connection) Write(p []byte) (int, error) {
	if err := c.ended(); err != nil {
		return 0, err
	}
	c.modem.fromHost(c.port, p)
	return len(p), nil
}

func (c *connection) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = fs.ErrClosed
	c.unread.Reset()
	c.wake.Broadcast()
	return nil
}

func (c *connection) ended() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

func (c *connection) send(data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.unread.Write(data)
		c.wake.Broadcast()
	}
}

// awaitRead has nothing to wait for, since unread bytes outlive the port.
func (*connection) awaitRead() {}

// PortPresent reports whether the port is there to be opened.
func (m *Modem) PortPresent() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.port != nil
}
