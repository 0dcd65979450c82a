// Package deadletter quarantines what the gateway could not handle, so that it
// neither blocks the rest nor vanishes. A letter stays until it is dropped, or
// until a thousand newer ones have come.
package deadletter

import (
	"log/slog"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
)

const most = 1000

// Letter is an incoming PDU, or the command of an outgoing message.
type Letter struct {
	ID        uint64          `json:"id"`
	At        time.Time       `json:"at"`
	Error     *protocol.Error `json:"error"`
	PDU       string          `json:"pdu,omitempty"`
	CommandID string          `json:"commandId,omitempty"`
}

var (
	letters = store.NewTable[Letter]("dead")
	lastID  = store.NewCell[uint64]("dead-last")
)

// Office takes letters in.
type Office struct {
	Wall *clock.Wall
	Log  *slog.Logger
}

// Add quarantines a letter, giving it its ID and time. The caller tells the backend.
func (o Office) Add(tx *store.Tx, letter Letter) {
	letter.ID, letter.At = lastID.Get(tx)+1, o.Wall.Stamp()
	lastID.Put(tx, letter.ID)
	letters.Put(tx, store.NumberKey(letter.ID), letter)
	if letter.ID > most {
		Drop(tx, letter.ID-most)
	}
	tx.AfterSync(func() {
		o.Log.Error("quarantined as a dead letter", "letter", letter.ID, "code", letter.Error.Code, "command", letter.CommandID)
	})
}

// Count returns how many letters there are.
func Count(tx *store.Tx) int { return len(letters.Keys(tx, "", most)) }

// List returns every letter, oldest first.
func List(tx *store.Tx) []Letter {
	list := []Letter{}
	for _, key := range letters.Keys(tx, "", most) {
		letter, _ := letters.Get(tx, key)
		list = append(list, letter)
	}
	return list
}

// Drop removes a letter, and reports whether it was there.
func Drop(tx *store.Tx, id uint64) bool {
	found := letters.Has(tx, store.NumberKey(id))
	if found {
		letters.Delete(tx, store.NumberKey(id))
		tx.Erase()
	}
	return found
}
