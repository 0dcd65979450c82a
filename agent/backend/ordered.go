package backend

import (
	"container/list"
	"iter"
)

// ordered is a map that keeps the order of insertion, at a constant cost for
// each operation. Its zero value is empty, and it must not be copied.
type ordered[V any] struct {
	order list.List
	byID  map[string]*list.Element
}

func (o *ordered[V]) len() int { return len(o.byID) }

func (o *ordered[V]) get(id string) (value V, ok bool) {
	if element, ok := o.byID[id]; ok {
		return element.Value.(V), true
	}
	return value, false
}

// put appends a value, or replaces that of the same id in its place.
func (o *ordered[V]) put(id string, value V) {
	if element, ok := o.byID[id]; ok {
		element.Value = value
		return
	}
	if o.byID == nil {
		o.byID = map[string]*list.Element{}
	}
	o.byID[id] = o.order.PushBack(value)
}

func (o *ordered[V]) remove(id string) {
	if element, ok := o.byID[id]; ok {
		o.order.Remove(element)
		delete(o.byID, id)
	}
}

// first yields up to n values, oldest first.
func (o *ordered[V]) first(n int) iter.Seq[V] {
	return func(yield func(V) bool) {
		element := o.order.Front()
		for left := n; left > 0 && element != nil && yield(element.Value.(V)); left-- {
			element = element.Next()
		}
	}
}
