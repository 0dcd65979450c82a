package eventlog

import (
	"time"

	"github.com/cellpost/cellpost/agent/store"
)

// Consumer is offered an event in the transaction that appends it, and keeps a
// copy if it wants one. So it is never offered what came before its time, and
// however far it falls behind, it holds up no other.
type Consumer func(tx *store.Tx, entry Entry) (wanted bool)

// Consumers are all who take events. While there is none, events are kept for the first.
type Consumers struct {
	// Backend wants every event, and acks it by MQTT or by the fallback.
	Backend bool
	Others  []Consumer
	// Unwanted is offered what nobody else wants.
	Unwanted func(tx *store.Tx, entry Entry)
	// Acked, if set, is told how long an event waited for the backend's ack.
	Acked func(time.Duration)
}

func (c Consumers) none() bool { return !c.Backend && len(c.Others) == 0 }

func (c Consumers) offer(tx *store.Tx, entry Entry) {
	wanted := c.Backend || c.none()
	for _, consumer := range c.Others {
		wanted = consumer(tx, entry) || wanted
	}
	if !wanted {
		c.Unwanted(tx, entry)
	}
}

// Attach names the consumers. Call it once, before anything is appended.
func (l *Log) Attach(consumers Consumers) {
	l.consumers, l.attachedAt = consumers, Position(l.synced.Load())
}

// HandOver gives the consumers the events that were kept for the first.
func (l *Log) HandOver() error {
	consumers := l.consumers
	var book ledger
	if err := l.store.View(func(tx *store.Tx) { book = state.Get(tx) }); err != nil || book.Unclaimed == 0 || consumers.none() {
		return err
	}
	if len(consumers.Others) > 0 {
		err := events.EachBetween(l.store, book.Unclaimed.key(), l.attachedAt.key(), func(tx *store.Tx, key string) { l.claim(tx, positionOf(key)) })
		if err != nil {
			return err
		}
	}
	return l.store.Update(func(tx *store.Tx) error {
		state.Change(tx, func(book *ledger) { book.Unclaimed = 0 })
		return nil
	})
}

func (l *Log) claim(tx *store.Tx, at Position) {
	event, found := events.Get(tx, at.key())
	state.Change(tx, func(book *ledger) {
		if book.Unclaimed = at + 1; !l.consumers.Backend {
			remove(tx, book, at)
		}
	})
	if found {
		l.consumers.offer(tx, event.entry(at))
	}
}
