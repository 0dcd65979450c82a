package eventlog

import (
	"context"
	"slices"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
)

// AckAll stages acks without waiting for the sync: an ack that a crash undoes
// costs only a repeat. It returns the positions that were not acked before.
func (l *Log) AckAll(ctx context.Context, ids []string) (acked []Position) {
	const perTransaction = 200
	for some := range slices.Chunk(ids, perTransaction) {
		var staged []Position
		_, err := l.store.Insist(ctx, store.Soon, func(tx *store.Tx) {
			staged = staged[:0]
			for _, id := range some {
				if at, known := l.Ack(tx, id); known {
					staged = append(staged, at)
				}
			}
		})
		if err == nil {
			acked = append(acked, staged...)
		}
	}
	return acked
}

// Ack removes the event of an id. It reports false for an id that is unknown,
// or acked already.
func (l *Log) Ack(tx *store.Tx, id string) (Position, bool) {
	epoch, seq, ok := protocol.SplitEventID(id)
	book := state.Get(tx)
	ordinal := slices.Index(book.Epochs, epoch)
	if !ok || ordinal < 0 || seq >= 1<<seqBits {
		return 0, false
	}
	at := epochStart(ordinal) + Position(seq)
	if uint64(at) > l.synced.Load() {
		return 0, false // nobody can have seen it
	}
	event, found := remove(tx, &book, at)
	if !found {
		return 0, false
	}
	state.Put(tx, book)
	if took, appended := l.consumers.Acked, event.TS; took != nil {
		tx.Afterwards(func() { took(l.wall.Stamp().Sub(appended)) })
	}
	return at, true
}

func remove(tx *store.Tx, book *ledger, at Position) (record, bool) {
	event, found := events.Get(tx, at.key())
	if found {
		events.Delete(tx, at.key())
		mention(tx, event.Command, -1)
		book.Count--
		tx.Erase()
	}
	return event, found
}
