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
	store  *Store
	now    clock.Instant
	fronts map[string]front
}

// readError is a failure of the disk, not of the transaction.
type readError struct{ error }

// begin is for a caller that holds s.mu.
func (s *Store) begin() *Tx {
	s.tx = Tx{store: s, now: s.Now(), changes: changes{writes: emptied(s.tx.writes)}, fronts: emptied(s.tx.fronts)}
	return &s.tx
}

// emptied lets a large map go, since each later use would pay for its size.
func emptied[V any](used map[string]V) map[string]V {
	const worthKeeping = 24
	if used == nil || len(used) > worthKeeping {
		return map[string]V{}
	}
	clear(used)
	return used
}

// Now is the running time at which the transaction began.
func (tx *Tx) Now() clock.Instant { return tx.now }

// AfterSync calls notify once the transaction's writes are on disk, in the order of the
// transactions. It must not block, nor use the store.
func (tx *Tx) AfterSync(notify func()) { tx.after = append(tx.after, notify) }

// Afterwards is AfterSync for what nobody should wait for, such as a line of the log.
func (tx *Tx) Afterwards(notify func()) { tx.later = append(tx.later, notify) }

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

// get returns nil for a key that is not there. The value must not be changed.
func (tx *Tx) get(key string) []byte {
	value, known := tx.overlaid(key)
	if !known {
		value, known = tx.store.cache.get(key)
	}
	if known {
		return value
	}
	item, err := tx.store.snapshot.Get([]byte(key))
	if err == nil {
		value, err = item.ValueCopy([]byte{})
	}
	if err != nil && !errors.Is(err, badger.ErrKeyNotFound) {
		panic(readError{err})
	}
	tx.store.cache.put(key, value)
	return value
}

func (tx *Tx) put(table, key string, value []byte) {
	full := table + key
	if old, rewritten := tx.writes[full]; rewritten {
		tx.bytes -= len(full) + len(old)
	}
	tx.writes[full] = value
	tx.bytes += len(full) + len(value)
	if !fitsCommit(len(tx.writes), tx.bytes) {
		panic("the transaction is too large")
	}
	if f, moved := tx.front(table).with(key, value != nil); moved {
		tx.fronts[table] = f
	}
}

func (tx *Tx) keepFronts() { maps.Copy(tx.store.fronts, tx.fronts) }

func (tx *Tx) prefetch(table, from string, count int) {
	synced := tx.store.snapshot.NewIterator(badger.IteratorOptions{Prefix: []byte(table)})
	defer synced.Close()
	bytes := 0
	for synced.Seek([]byte(table + from)); synced.Valid() && count > 0 && bytes < cacheBytes/2; synced.Next() {
		value, err := synced.Item().ValueCopy([]byte{})
		if err != nil {
			panic(readError{err})
		}
		tx.store.cache.put(string(synced.Item().Key()), value)
		count, bytes = count-1, bytes+len(value)
	}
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
