package store

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/dgraph-io/badger/v4"

	"github.com/cellpost/cellpost/agent/clock"
)

// Tx is a transaction. It must not outlive the function that it was given to.
// Its methods and the tables' return no errors: one ends the whole transaction.
type Tx struct {
	changes
	store *Store
	now   clock.Instant
	heads map[string]head
}

// head is where a table's live keys begin, at the earliest. Without it each
// look at a queue would crawl over the tombstones of all that has left it.
type head struct {
	key   string
	empty bool
}

// readError is a failure of the disk, not of the transaction.
type readError struct{ error }

// Now is the running time at which the transaction began.
func (tx *Tx) Now() clock.Instant { return tx.now }

// AfterSync calls notify once the transaction's writes are on disk, in the order of the
// transactions. It must not block, nor use the store.
func (tx *Tx) AfterSync(notify func()) { tx.after = append(tx.after, notify) }

// Erase asks that what this transaction deletes be removed from the files
// too, not merely hidden.
func (tx *Tx) Erase() { tx.erasure = true }

// SpaceShort reports that the disk has room only to finish work, not to take more.
func (tx *Tx) SpaceShort() bool { return !tx.store.reserve.empty() || tx.store.space.short() }

// overlaid finds a key among the writes that Badger does not have yet.
func (tx *Tx) overlaid(key string) (value []byte, found bool) {
	value, found = tx.writes[key]
	for i := len(tx.store.batches) - 1; i >= 0 && !found; i-- {
		value, found = tx.store.batches[i].writes[key]
	}
	if !found {
		return tx.store.reserve.get(key)
	}
	return value, true
}

func (tx *Tx) get(key string, use func(value []byte)) bool {
	value, staged := tx.overlaid(key)
	if staged {
		if value != nil {
			use(value)
		}
		return value != nil
	}
	item, err := tx.store.snapshot.Get([]byte(key))
	if errors.Is(err, badger.ErrKeyNotFound) {
		return false
	}
	if err == nil {
		err = item.Value(func(value []byte) error { use(value); return nil })
	}
	if err != nil {
		panic(readError{err})
	}
	return true
}

func (tx *Tx) put(table, key string, value []byte) {
	if tx.writes == nil {
		tx.writes = map[string][]byte{}
	}
	full := table + key
	if old, rewritten := tx.writes[full]; rewritten {
		tx.bytes -= len(full) + len(old)
	}
	tx.writes[full] = value
	tx.bytes += len(full) + len(value)
	if !fitsCommit(len(tx.writes), tx.bytes) {
		panic("the transaction is too large")
	}
	if h := tx.head(table); value != nil && (h.empty || key < h.key) {
		tx.setHead(table, head{key: key})
	}
}

func (tx *Tx) head(table string) head {
	if h, moved := tx.heads[table]; moved {
		return h
	}
	return tx.store.heads[table]
}

func (tx *Tx) setHead(table string, h head) {
	if tx.heads == nil {
		tx.heads = map[string]head{}
	}
	tx.heads[table] = h
}

func (tx *Tx) keepHeads() { maps.Copy(tx.store.heads, tx.heads) }

// keys lists up to limit live keys of a table, in order, starting at from.
func (tx *Tx) keys(table, from string, limit int) []string {
	first, found := tx.first(table)
	switch {
	case !found || limit <= 0:
		return nil
	case limit == 1 && first >= from:
		return []string{first}
	}
	return tx.scan(table, max(first, from), limit)
}

// first also moves the table's head up to its first live key.
func (tx *Tx) first(table string) (key string, found bool) {
	h := tx.head(table)
	if !h.empty && !tx.get(table+h.key, func([]byte) {}) {
		h = head{empty: true}
		for _, key := range tx.scan(table, tx.head(table).key, 1) {
			h = head{key: key}
		}
		tx.setHead(table, h)
	}
	return h.key, !h.empty
}

func (tx *Tx) scan(table, from string, limit int) []string {
	start := table + from
	var keys []string
	synced := tx.store.snapshot.NewIterator(badger.IteratorOptions{Prefix: []byte(table)})
	defer synced.Close()
	for synced.Seek([]byte(start)); synced.Valid() && len(keys) < limit; synced.Next() {
		key := string(synced.Item().Key())
		if _, overlaid := tx.overlaid(key); !overlaid {
			keys = append(keys, key[len(table):])
		}
	}
	add := func(writes map[string][]byte) {
		for key := range writes {
			if key >= start && strings.HasPrefix(key, table) {
				if newest, _ := tx.overlaid(key); newest != nil {
					keys = append(keys, key[len(table):])
				}
			}
		}
	}
	add(tx.writes)
	add(tx.store.reserve.live)
	for _, batch := range tx.store.batches {
		add(batch.writes)
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	return keys[:min(limit, len(keys))]
}
