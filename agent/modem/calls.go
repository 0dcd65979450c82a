package modem

import (
	"context"
	"sync"
	"time"

	"github.com/cellpost/cellpost/agent/at"
)

const (
	// ringGap is longer than the pause between the rings of one call.
	ringGap = 8 * time.Second
	// callerIDWait is how long a RING waits for its +CLIP.
	callerIDWait = 300 * time.Millisecond
	// hangUpTimeout is the manual's longest time for AT+CHUP.
	hangUpTimeout = 120 * time.Second
)

// calls folds the rings of one call into one.
type calls struct {
	mu       sync.Mutex
	lastRing time.Time
	told     bool
	from     string
	nameless *time.Timer
}

// heard notes a ring. The caller holds c.mu.
func (c *calls) heard() {
	if time.Since(c.lastRing) > ringGap {
		c.told = false
	}
	c.lastRing = time.Now()
}

func (c *calls) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.told = false
}

func (m *Modem) ring(at.Unsolicited) {
	c := &m.calls
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.heard(); !c.told && c.nameless == nil {
		c.nameless = time.AfterFunc(callerIDWait, func() { m.announceCall("") })
	}
}

func (m *Modem) callerID(u at.Unsolicited) {
	const international = 145
	from := at.Field(u.Line, 0)
	if from != "" && from[0] != '+' && at.Number(u.Line, 1) == international {
		from = "+" + from
	}
	m.announceCall(from)
}

func (m *Modem) announceCall(from string) {
	c := &m.calls
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nameless != nil {
		c.nameless.Stop()
		c.nameless = nil
	}
	if c.heard(); !c.told || from != c.from && from != "" && c.from != "" {
		c.told, c.from = true, from
		m.listener.Call(from)
	}
}

// HangUp rejects the call that is ringing.
func (m *Modem) HangUp(ctx context.Context) error {
	return m.inTurn(ctx, func() error {
		_, err := m.conn.Do(ctx, at.Command{Line: "AT+CHUP", Timeout: hangUpTimeout})
		if err == nil {
			m.calls.end()
		}
		return err
	})
}
