package link

import (
	"net"
	"runtime"
	"sync"
	"time"
)

// maxCoalesced is how much may wait to be written before a writer has to.
const maxCoalesced = 64 << 10

// coalescing joins the packets that come while the last write is under way. paho
// writes each by itself, which in a burst costs a system call, a TLS record and a
// TCP segment apiece.
type coalescing struct {
	net.Conn
	mu      sync.Mutex
	drained *sync.Cond
	waiting []byte
	spare   []byte // the last write's buffer
	writing bool
	failure error
}

func coalesce(conn net.Conn) *coalescing {
	c := &coalescing{Conn: conn}
	c.drained = sync.NewCond(&c.mu)
	return c
}

// Write reports the failure of an earlier one.
func (c *coalescing) Write(packet []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.waiting) >= maxCoalesced && c.failure == nil {
		c.drained.Wait()
	}
	if c.failure != nil {
		return 0, c.failure
	}
	if c.waiting = append(c.waiting, packet...); !c.writing {
		c.writing = true
		go c.flush()
	}
	return len(packet), nil
}

func (c *coalescing) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.waiting) > 0 && c.failure == nil {
		packets := c.waiting
		c.waiting = c.spare[:0]
		c.drained.Broadcast()
		c.mu.Unlock()
		err := c.Conn.SetWriteDeadline(time.Now().Add(pubackTimeout))
		if err == nil {
			_, err = c.Conn.Write(packets)
		}
		if err != nil {
			c.Conn.Close() // so that the reader says so
		}
		runtime.Gosched() // for whoever has more packets ready
		c.mu.Lock()
		c.failure, c.spare = err, packets
	}
	c.writing = false
	c.drained.Broadcast()
}

// SetWriteDeadline does nothing: flush sets its own.
func (c *coalescing) SetWriteDeadline(time.Time) error { return nil }

// Close gives what waits, such as a DISCONNECT, a moment to leave.
func (c *coalescing) Close() error {
	defer time.AfterFunc(goodbyeTimeout, func() { c.Conn.Close() }).Stop()
	c.mu.Lock()
	for c.writing {
		c.drained.Wait()
	}
	c.mu.Unlock()
	return c.Conn.Close()
}
