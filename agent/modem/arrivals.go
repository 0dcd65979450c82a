package modem

import (
	"cmp"
	"math"
	"slices"
	"sync"
)

// arrivals remembers the order of notices. Timestamps count only whole seconds,
// and slots are reused, so nothing else orders a burst.
type arrivals struct {
	mu    sync.Mutex
	count int
	rank  map[Place]int
}

func (a *arrivals) note(place Place) {
	const mostSlots = 1024
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.rank == nil || len(a.rank) > mostSlots {
		a.rank = map[Place]int{}
	}
	a.count++
	a.rank[place] = a.count
}

func (a *arrivals) forget(place Place) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.rank, place)
}

// sort puts last, in slot order, those whose notice has not come yet.
func (a *arrivals) sort(messages []Stored) {
	a.mu.Lock()
	defer a.mu.Unlock()
	rank := func(s Stored) int { return cmp.Or(a.rank[s.Place], math.MaxInt) }
	slices.SortStableFunc(messages, func(x, y Stored) int { return cmp.Compare(rank(x), rank(y)) })
}
