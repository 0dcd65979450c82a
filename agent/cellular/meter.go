package cellular

import (
	"time"

	"github.com/cellpost/cellpost/agent/store"
)

// saveEvery bounds what a power cut takes off the count.
const saveEvery = 10 * time.Minute

type traffic struct {
	Received uint64 `json:"received"`
	Sent     uint64 `json:"sent"`
}

func (t traffic) plus(more traffic) traffic {
	return traffic{t.Received + more.Received, t.Sent + more.Sent}
}

var used = store.NewCell[traffic]("cellular-bytes")

// meter adds up the kernel's counters, which start again with each new device.
type meter struct {
	started bool
	last    traffic
	unsaved traffic
	saved   time.Time
}

func (m *meter) read(received, sent uint64, present bool) {
	if received < m.last.Received || sent < m.last.Sent || !present {
		m.last = traffic{}
	}
	if present {
		if m.started { // what the device shows at first, the last run has counted
			m.unsaved = m.unsaved.plus(traffic{received - m.last.Received, sent - m.last.Sent})
		}
		m.last = traffic{received, sent}
	}
	m.started = true
}

func (l *Link) count(final bool) {
	var taken traffic
	_, err := l.Store.Stage(store.Soon, func(tx *store.Tx) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.meter.read(l.Device.Bytes())
		if l.meter.unsaved != (traffic{}) && (final || time.Since(l.meter.saved) >= saveEvery) {
			taken, l.meter.unsaved, l.meter.saved = l.meter.unsaved, traffic{}, time.Now()
			used.Put(tx, used.Get(tx).plus(taken))
		}
		return nil
	})
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.meter.unsaved = l.meter.unsaved.plus(taken)
	}
}
