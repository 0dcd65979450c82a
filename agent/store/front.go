package store

import "slices"

const (
	// lookAhead is how many keys one scan finds for a table's front.
	lookAhead = 256
	// grownFront bounds a front that keys are put into, since each copies it.
	grownFront = 32
)

// front is what is known of where a table's live keys begin. Without it each
// look at a queue would open every one of Badger's tables, and crawl over the
// tombstones of all that has left the queue. It is never changed in place, so a
// transaction that is rolled back leaves the store's as it was.
type front struct {
	// keys are, in order, all the live keys before rest.
	keys []string
	rest string
	// whole means that there is none from rest on.
	whole bool
}

// with returns the front after a key has been put or deleted.
func (f front) with(key string, live bool) (changed front, differs bool) {
	at, listed := slices.BinarySearch(f.keys, key)
	switch {
	case listed == live, !f.whole && key >= f.rest:
		return f, false
	case !live && at == 0:
		f.keys = f.keys[1:]
	case !live:
		f.keys = slices.Concat(f.keys[:at], f.keys[at+1:])
	default:
		f.keys = slices.Concat(f.keys[:at], []string{key}, f.keys[at:])
		if len(f.keys) > grownFront {
			f = front{keys: f.keys[:grownFront], rest: f.keys[grownFront]}
		}
	}
	return f, true
}

func (tx *Tx) front(table string) front {
	if f, moved := tx.fronts[table]; moved {
		return f
	}
	return tx.store.fronts[table]
}

// keys lists up to limit live keys of a table, in order, starting at from.
func (tx *Tx) keys(table, from string, limit int) []string {
	f := tx.front(table)
	if len(f.keys) == 0 && !f.whole {
		if f.keys = tx.scan(table, f.rest, lookAhead+1); len(f.keys) > lookAhead {
			f.keys, f.rest = f.keys[:lookAhead], f.keys[lookAhead]
		} else {
			f.whole = true
		}
		tx.fronts[table] = f
	}
	at, _ := slices.BinarySearch(f.keys, from)
	known := f.keys[at:min(len(f.keys), at+max(limit, 0))]
	if f.whole || len(known) >= limit {
		return slices.Clone(known)
	}
	return slices.Concat(known, tx.scan(table, max(f.rest, from), limit-len(known)))
}
