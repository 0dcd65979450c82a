package eventlog

import (
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
)

const readAhead = 256

// Entry is an event, ready to publish but for its DeviceID.
type Entry struct {
	Position Position
	protocol.Event
}

func (r record) entry(at Position) Entry {
	return Entry{at, protocol.Event{
		Envelope: protocol.Envelope{V: protocol.Version, TS: r.TS, Type: r.Type, Payload: r.Payload},
		Epoch:    r.Epoch, Seq: at.seq(), ID: protocol.EventID(r.Epoch, at.seq()),
	}}
}

// Read returns up to limit unacked events that come after a position, in order.
func (l *Log) Read(after Position, limit int) (entries []Entry, err error) {
	synced := Position(l.synced.Load())
	if after >= synced || limit <= 0 {
		return nil, nil
	}
	err = l.store.View(func(tx *store.Tx) {
		floors := map[int]uint64{}
		for at := after + 1; at <= synced && len(entries) < limit; at++ {
			if at%readAhead == 0 && synced-at > readAhead { // a backlog
				events.Prefetch(tx, at.key(), readAhead)
			}
			event, found := events.Get(tx, at.key())
			if !found {
				next, more := oldestFrom(tx, at)
				if !more {
					return
				}
				at = next - 1
				continue
			}
			if _, known := floors[at.ordinal()]; !known {
				oldest, _ := oldestFrom(tx, epochStart(at.ordinal()))
				floors[at.ordinal()] = oldest.seq() - 1
			}
			entry := event.entry(at)
			entry.Floor = floors[at.ordinal()]
			entries = append(entries, entry)
		}
	})
	return entries, err
}

func oldestFrom(tx *store.Tx, from Position) (Position, bool) {
	keys := events.Keys(tx, from.key(), 1)
	if len(keys) == 0 {
		return 0, false
	}
	return positionOf(keys[0]), true
}

// Oldest returns the position before which every event is acked or dropped.
func (l *Log) Oldest(tx *store.Tx) Position {
	if oldest, found := oldestFrom(tx, 0); found {
		return oldest
	}
	return state.Get(tx).Last + 1
}

// Epoch returns the present epoch.
func (l *Log) Epoch(tx *store.Tx) string { return state.Get(tx).epoch() }

// Summary describes the log.
type Summary struct {
	Epoch string
	// Floor and LastSeq are those of Epoch. Unacked counts earlier epochs too.
	Floor, LastSeq uint64
	Unacked        int
	// Dropped means that the backend has not yet acked the news of a drop.
	Dropped bool
}

// Summary counts only synced events in LastSeq, since a crash undoes the others.
func (l *Log) Summary(tx *store.Tx) Summary {
	book := state.Get(tx)
	summary := Summary{Epoch: book.epoch(), LastSeq: Position(l.synced.Load()).seq(), Unacked: book.Count}
	summary.Floor = summary.LastSeq
	if oldest, found := oldestFrom(tx, epochStart(book.Last.ordinal())); found {
		summary.Floor = min(summary.Floor, oldest.seq()-1)
	}
	summary.Dropped = book.LastDrop != 0 && events.Has(tx, book.LastDrop.key())
	return summary
}
