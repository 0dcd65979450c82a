package store

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/segmentio/encoding/json"

	"github.com/cellpost/cellpost/agent/protocol"
)

// Table maps keys, ordered as bytes, to records kept as JSON. Its name and
// its record's field names are part of the stored format.
type Table[V any] struct{ prefix string }

var tableNames = map[string]bool{"store": true}

// NewTable declares a table. Call it once, for a package-level variable.
func NewTable[V any](name string) Table[V] {
	if tableNames[name] {
		panic("two tables are named " + name)
	}
	tableNames[name] = true
	return Table[V]{prefix: name + "/"}
}

// Get returns a record, or the zero value and false. Raw JSON in it must not be changed.
func (t Table[V]) Get(tx *Tx, key string) (record V, found bool) {
	value := tx.get(t.prefix + key)
	if value == nil {
		return record, false
	}
	// A message is read a dozen times on its way, and this decoder is six times as fast as the standard one.
	if _, err := json.Parse(value, &record, json.DontCopyRawMessage); err != nil {
		panic(fmt.Sprintf("a record of table %s is unreadable: %v", t.prefix, err))
	}
	return record, true
}

// Has is Get without the cost of decoding.
func (t Table[V]) Has(tx *Tx, key string) bool {
	return tx.get(t.prefix+key) != nil
}

// Put adds or replaces a record.
func (t Table[V]) Put(tx *Tx, key string, record V) {
	value, err := protocol.Marshal(record)
	if err != nil {
		panic(fmt.Sprintf("a record of table %s cannot be stored: %v", t.prefix, err))
	}
	tx.put(t.prefix, key, value)
}

// Delete removes a record, if it is there.
func (t Table[V]) Delete(tx *Tx, key string) { tx.put(t.prefix, key, nil) }

// Keys lists up to limit keys in order, starting at from.
func (t Table[V]) Keys(tx *Tx, from string, limit int) []string {
	return tx.keys(t.prefix, from, limit)
}

// Within is the part of the table whose keys begin with a name, as a table of its
// own. No name may be the start of another, and once a part has been written,
// the whole must not be listed until the store is opened again.
func (t Table[V]) Within(name string) Table[V] { return Table[V]{prefix: t.prefix + name} }

// Prefetch makes the Gets of so many records from a key on cheap, for a while.
func (t Table[V]) Prefetch(tx *Tx, from string, count int) { tx.prefetch(t.prefix, from, count) }

// First returns the lowest key.
func (t Table[V]) First(tx *Tx) (key string, found bool) {
	if keys := t.Keys(tx, "", 1); len(keys) > 0 {
		return keys[0], true
	}
	return "", false
}

// Each visits every key, each in a transaction of its own, so that memory does
// not grow with the table. A record whose visit ends in a Fault is deleted:
// Each is for rebuilding and clearing.
func (t Table[V]) Each(s *Store, visit func(tx *Tx, key string)) error {
	return t.EachBetween(s, "", "", visit)
}

// EachBetween is Each from one key up to another, or to the end for "".
func (t Table[V]) EachBetween(s *Store, from, to string, visit func(tx *Tx, key string)) error {
	return t.walk(s, from, to, func(key string) error {
		_, err := s.Stage(Soon, func(tx *Tx) error { visit(tx, key); return nil })
		if IsFault(err) {
			_, err = s.Stage(Soon, func(tx *Tx) error { t.Delete(tx, key); return nil })
		}
		return err
	})
}

// Count reads every key. It is for opening, while nothing else writes.
func (t Table[V]) Count(s *Store) (count int, err error) {
	err = t.walk(s, "", "", func(string) error { count++; return nil })
	return count, err
}

func (t Table[V]) walk(s *Store, from, to string, visit func(key string) error) error {
	const page = 512
	for {
		var keys []string
		if err := s.View(func(tx *Tx) { keys = t.Keys(tx, from, page) }); err != nil || len(keys) == 0 {
			return err
		}
		for _, key := range keys {
			if to != "" && key > to {
				return nil
			}
			if err := visit(key); err != nil {
				return err
			}
		}
		from = keys[len(keys)-1] + "\x00"
	}
}

// Clear deletes every record.
func (t Table[V]) Clear(s *Store) error { return t.Each(s, t.Delete) }

// Cell is a table of one record, which starts as the zero value.
type Cell[V any] struct{ table Table[V] }

// NewCell declares a cell, as NewTable does a table.
func NewCell[V any](name string) Cell[V] { return Cell[V]{NewTable[V](name)} }

// Get returns the record.
func (c Cell[V]) Get(tx *Tx) V {
	record, _ := c.table.Get(tx, "")
	return record
}

// Put replaces the record.
func (c Cell[V]) Put(tx *Tx, record V) { c.table.Put(tx, "", record) }

// Change replaces the record with an edited one.
func (c Cell[V]) Change(tx *Tx, edit func(*V)) {
	record := c.Get(tx)
	edit(&record)
	c.Put(tx, record)
}

// NumberKey makes a key that sorts as its number does.
func NumberKey(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }

// SplitNumberKey undoes NumberKey, and returns what was appended to it.
func SplitNumberKey(key string) (n uint64, rest string) {
	return binary.BigEndian.Uint64([]byte(key[:8])), key[8:]
}

// IsFault reports whether err is a Fault.
func IsFault(err error) bool {
	_, is := errors.AsType[*Fault](err)
	return is
}
