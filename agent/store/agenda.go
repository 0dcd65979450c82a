package store

import "math"

// Agenda is a table of ids that fall due at a time, which is not negative.
type Agenda[T ~int64] struct{ table Table[struct{}] }

// NewAgenda declares an agenda, as NewTable does a table.
func NewAgenda[T ~int64](name string) Agenda[T] { return Agenda[T]{NewTable[struct{}](name)} }

// Add enters an id.
func (a Agenda[T]) Add(tx *Tx, at T, id string) {
	a.table.Put(tx, NumberKey(uint64(at))+id, struct{}{})
}

// Remove undoes an Add.
func (a Agenda[T]) Remove(tx *Tx, at T, id string) { a.table.Delete(tx, NumberKey(uint64(at))+id) }

// Clear removes every entry.
func (a Agenda[T]) Clear(s *Store) error { return a.table.Clear(s) }

// Work takes the entries that are due by now, each in a transaction of its
// own, and returns when the next is due: at once if there were too many for
// one call, and math.MaxInt64 if there is none. An entry whose handling ends
// in a Fault goes to giveUp, so that it cannot block the others.
func (a Agenda[T]) Work(s *Store, now T, handle func(tx *Tx, id string), giveUp func(tx *Tx, id string, fault error)) (next T, err error) {
	const most = 256
	for range most {
		var key, id string
		next = math.MaxInt64
		err = s.View(func(tx *Tx) {
			var found bool
			if key, found = a.table.First(tx); found {
				at, rest := SplitNumberKey(key)
				next, id = T(at), rest
			}
		})
		if err != nil || next > now {
			return next, err
		}
		take := func(then func(*Tx)) error {
			_, err := s.Stage(0, func(tx *Tx) error { a.table.Delete(tx, key); then(tx); return nil })
			return err
		}
		err = take(func(tx *Tx) { handle(tx, id) })
		if fault := err; IsFault(fault) && giveUp != nil {
			err = take(func(tx *Tx) { giveUp(tx, id, fault) })
		}
		if IsFault(err) {
			err = take(func(*Tx) {})
		}
		if err != nil {
			return next, err
		}
	}
	return now, nil
}
