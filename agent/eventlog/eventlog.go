// Package eventlog numbers events, holds them until the backend acks them, and
// offers each to the other consumers, which keep their own copies.
//
// An event is appended in the transaction of the change that it reports, and
// Read shows it only once that is synced. From then on it never changes. Seq
// counts from 1 without gaps in each epoch. Nothing but an ack or retention
// removes an event, and retention says so in an event of its own.
package eventlog

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
)

// Position orders events across epochs: the epoch's ordinal, then the seq.
type Position uint64

const seqBits = 48

func (p Position) seq() uint64        { return uint64(p) & (1<<seqBits - 1) }
func (p Position) ordinal() int       { return int(p >> seqBits) }
func (p Position) key() string        { return store.NumberKey(uint64(p)) }
func epochStart(ordinal int) Position { return Position(ordinal) << seqBits }
func positionOf(key string) Position  { n, _ := store.SplitNumberKey(key); return Position(n) }

type record struct {
	Epoch   string          `json:"epoch"`
	TS      time.Time       `json:"ts"`
	Type    protocol.Type   `json:"type"`
	Command string          `json:"command,omitempty"`
	Payload json.RawMessage `json:"payload"`
}

type ledger struct {
	Epochs   []string `json:"epochs"` // by ordinal
	Last     Position `json:"last"`
	Count    int      `json:"count"`
	LastDrop Position `json:"lastDrop,omitempty"` // the newest events_dropped
	// Unclaimed is the first of the events that came while there was no consumer.
	Unclaimed Position `json:"unclaimed,omitempty"`
}

func (l ledger) epoch() string { return l.Epochs[len(l.Epochs)-1] }

var (
	events = store.NewTable[record]("event")
	state  = store.NewCell[ledger]("eventlog")
	// mentions counts the unacked events that name each command.
	mentions = store.NewTable[int]("mention")
)

// Log is the event log of a store.
type Log struct {
	store      *store.Store
	wall       *clock.Wall
	maxEvents  int
	synced     atomic.Uint64
	consumers  Consumers
	attachedAt Position
	watchers   watchers
	// Grown rings when there is more to Read.
	Grown clock.Alarm
}

// Open begins the first epoch of a new store. With newEpoch it begins another,
// and trusts nothing but the events themselves. maxEvents is at least 3.
func Open(s *store.Store, wall *clock.Wall, maxEvents int, newEpoch bool) (*Log, error) {
	l := &Log{store: s, wall: wall, maxEvents: maxEvents, Grown: clock.NewAlarm()}
	if newEpoch {
		if err := l.recount(); err != nil {
			return nil, err
		}
	}
	for over := true; over; { // the ceiling may have been lowered
		err := s.Update(func(tx *store.Tx) error {
			book := state.Get(tx)
			if len(book.Epochs) == 0 || newEpoch {
				book.Last = epochStart(len(book.Epochs))
				book.Epochs = append(book.Epochs, strings.ToLower(rand.Text()[:12]))
				state.Put(tx, book)
				newEpoch = false
			}
			if over = book.Count > maxEvents; over {
				l.dropOldest(tx, &book)
				state.Put(tx, book)
			}
			l.synced.Store(uint64(book.Last))
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return l, nil
}

// recount makes the ledger and the mentions anew from the events.
func (l *Log) recount() error {
	if err := mentions.Clear(l.store); err != nil {
		return err
	}
	var book ledger
	err := events.Each(l.store, func(tx *store.Tx, key string) {
		event, _ := events.Get(tx, key)
		ordinal := positionOf(key).ordinal()
		book.Epochs = append(book.Epochs, make([]string, ordinal+1-len(book.Epochs))...)
		book.Epochs[ordinal] = event.Epoch
		book.Count++
		mention(tx, event.Command, +1)
	})
	if err != nil {
		return err
	}
	return l.store.Update(func(tx *store.Tx) error { state.Put(tx, book); return nil })
}

// Append adds an event.
func (l *Log) Append(tx *store.Tx, payload protocol.Payload) {
	book := state.Get(tx)
	if book.Count >= l.maxEvents {
		l.dropOldest(tx, &book)
	}
	entry := l.append(tx, &book, payload)
	state.Put(tx, book)
	l.consumers.offer(tx, entry) // last, since a consumer may append
}

func (l *Log) append(tx *store.Tx, book *ledger, payload protocol.Payload) Entry {
	content, err := protocol.Marshal(payload)
	if err != nil {
		panic(err)
	}
	event := record{Epoch: book.epoch(), TS: l.wall.Stamp(), Type: payload.Type(), Payload: content}
	if answer, names := payload.(protocol.Answer); names {
		event.Command = answer.Answers()
	}
	book.Last++
	if l.consumers.none() && book.Unclaimed == 0 {
		book.Unclaimed = book.Last
	}
	if l.consumers.Backend || l.consumers.none() {
		book.Count++
		events.Put(tx, book.Last.key(), event)
		mention(tx, event.Command, +1)
	}
	entry := event.entry(book.Last)
	tx.AfterSync(func() {
		l.synced.Store(uint64(entry.Position))
		l.Grown.Ring()
		l.watchers.tell(entry, payload)
	})
	return entry
}

func mention(tx *store.Tx, commandID string, change int) {
	if commandID == "" {
		return
	}
	if count, _ := mentions.Get(tx, commandID); count+change > 0 {
		mentions.Put(tx, commandID, count+change)
	} else {
		mentions.Delete(tx, commandID)
	}
}

// Mentions reports whether an unacked event names a command.
func (l *Log) Mentions(tx *store.Tx, commandID string) bool { return mentions.Has(tx, commandID) }
