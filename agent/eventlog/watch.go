package eventlog

import (
	"sync"

	"github.com/cellpost/cellpost/agent/protocol"
)

// Watcher sees each event once it is synced, in order. It must not block, nor use the store.
type Watcher func(entry Entry, payload protocol.Payload)

type watchers struct {
	mu  sync.Mutex
	all map[*Watcher]bool
}

// Watch adds a Watcher, until stop is called. It is for showing and waking: a
// watcher holds nothing, and misses what a crash cuts short.
func (l *Log) Watch(watcher Watcher) (stop func()) {
	w := &l.watchers
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.all == nil {
		w.all = map[*Watcher]bool{}
	}
	w.all[&watcher] = true
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.all, &watcher)
	}
}

func (w *watchers) tell(entry Entry, payload protocol.Payload) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for watcher := range w.all {
		(*watcher)(entry, payload)
	}
}
