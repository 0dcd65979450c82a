package modemsim

import (
	"bytes"
	"sync"
	"time"
)

const (
	bitsPerByte = 10
	// burstSize is the most that a paced wire hands over at once, like the FIFO
	// of a UART.
	burstSize = 16
)

// wire is one direction of the serial line: a queue that never blocks its
// sender and hands over each byte no sooner than the baud rate allows.
type wire struct {
	baud  int
	alarm alarm

	mu     sync.Mutex
	wake   *sync.Cond
	queue  []burst
	idleAt time.Time // when the last queued byte will have crossed
	closed bool
}

type burst struct {
	data    []byte
	due     time.Time
	deliver func([]byte)
}

func newWire(baud int, alarm alarm) *wire {
	w := &wire{baud: baud, alarm: alarm}
	w.wake = sync.NewCond(&w.mu)
	return w
}

// send queues data, which the wire then owns. Each deadline follows from the
// one before, so a late wake-up does not slow the bytes behind it.
func (w *wire) send(data []byte, deliver func([]byte)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.wake.Signal()
	if w.baud == 0 || len(data) == 0 {
		w.queue = append(w.queue, burst{data: data, deliver: deliver})
		return
	}
	if now := time.Now(); w.idleAt.Before(now) {
		w.idleAt = now
	}
	for len(data) > 0 {
		size := min(len(data), burstSize)
		// The end of a command must not wait for bytes that follow it.
		if end := bytes.IndexAny(data[:size], "\r\x1a"); end >= 0 && !bytes.HasPrefix(data[end:], []byte("\r\n")) {
			size = end + 1
		}
		w.idleAt = w.idleAt.Add(time.Duration(size*bitsPerByte) * time.Second / time.Duration(w.baud))
		w.queue = append(w.queue, burst{data[:size], w.idleAt, deliver})
		data = data[size:]
	}
}

// discard drops what has not begun to cross.
func (w *wire) discard() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue, w.idleAt = nil, time.Time{}
}

func (w *wire) run() {
	for {
		next, open := w.next()
		if !open {
			return
		}
		if wait := time.Until(next.due); wait > 0 && !w.alarm.sleep(wait) {
			return
		}
		next.deliver(next.data)
	}
}

func (w *wire) next() (next burst, open bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.queue) == 0 && !w.closed {
		w.wake.Wait()
	}
	if w.closed {
		return burst{}, false
	}
	next, w.queue[0] = w.queue[0], burst{}
	w.queue = w.queue[1:]
	return next, true
}

func (w *wire) close() {
	w.mu.Lock()
	wasOpen := !w.closed
	w.closed = true
	w.wake.Signal()
	w.mu.Unlock()
	if wasOpen {
		w.alarm.close()
	}
}
