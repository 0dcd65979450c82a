package backend

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/cellpost/cellpost/agent/protocol"
	_ "github.com/cellpost/cellpost/testrig/seeded"
)

// world is a gateway, a careless broker, and a Client that can crash, around
// one real sequencer.
type world struct {
	t *rapid.T

	last    uint64
	unacked []uint64
	dropped map[uint64]bool // by retention
	transit []inbound

	events  *sequencer
	disk    map[string]uint64
	writing map[string]uint64
	cursor  uint64 // how far the caller has got
}

func (w *world) floor() uint64 {
	if len(w.unacked) == 0 {
		return w.last
	}
	return w.unacked[0] - 1
}

func (w *world) replay() {
	w.transit = append(w.transit, resyncMessage("e", w.floor()))
	for _, seq := range w.unacked[:min(len(w.unacked), protocol.EventWindow)] {
		w.transit = append(w.transit, eventMessage("e", seq, w.floor()))
	}
}

func (w *world) arrive(message inbound) {
	if message.channel == protocol.ChannelResync {
		w.events.resync("e", message.resync.LastAckedInboundEventSeq)
	} else {
		w.events.receive(message.event)
	}
}

func (w *world) handle(most int) {
	for range most {
		next, ready := w.events.next()
		if !ready {
			return
		}
		if next.from != w.cursor+1 || next.event != nil && next.event.Seq != next.to {
			w.t.Fatalf("after %d came %+v", w.cursor, next)
		}
		for seq := next.from; next.event == nil && seq <= next.to; seq++ {
			if !w.dropped[seq] {
				w.t.Fatalf("event %d was called a gap, but the gateway never dropped it", seq)
			}
		}
		w.cursor = next.to
		w.events.handled(next)
	}
}

// store begins a write, or finishes the one that is under way.
func (w *world) store() {
	if w.writing == nil {
		w.writing = w.events.takePositions()
		return
	}
	maps.Copy(w.disk, w.writing)
	w.writing = nil
	w.events.stored()
}

func (w *world) ack(lost bool) {
	for _, id := range w.events.takeAcks() {
		_, seq, _ := protocol.SplitEventID(id)
		if seq > w.disk["e"] {
			w.t.Fatalf("acked %d with only %d stored", seq, w.disk["e"])
		}
		if !lost {
			w.unacked = slices.DeleteFunc(w.unacked, func(other uint64) bool { return other == seq })
		}
	}
}

func (w *world) actions() map[string]func(*rapid.T) {
	some := func(t *rapid.T) int { return rapid.IntRange(1, 100).Draw(t, "count") }
	return map[string]func(*rapid.T){
		"record": func(t *rapid.T) {
			for range some(t) {
				w.last++
				w.unacked = append(w.unacked, w.last)
			}
		},
		"retention": func(*rapid.T) {
			if len(w.unacked) > 0 {
				w.dropped[w.unacked[0]], w.unacked = true, w.unacked[1:]
			}
		},
		"replay": func(*rapid.T) { w.replay() },
		"broker": func(t *rapid.T) {
			for n := some(t); n > 0 && len(w.transit) > 0; n-- {
				at := rapid.IntRange(0, len(w.transit)-1).Draw(t, "overtaker")
				fate := rapid.SampledFrom([]string{"passed", "passed", "repeated", "lost"}).Draw(t, "fate")
				if fate != "lost" {
					w.arrive(w.transit[at])
				}
				if fate != "repeated" {
					w.transit = slices.Delete(w.transit, at, at+1)
				}
			}
		},
		"handle": func(t *rapid.T) { w.handle(some(t)) },
		"store":  func(*rapid.T) { w.store() },
		"ack":    func(t *rapid.T) { w.ack(rapid.Bool().Draw(t, "lost")) },
		"crash": func(*rapid.T) {
			w.events, w.writing, w.cursor = newSequencer(w.disk), nil, w.disk["e"]
		},
		"": func(t *rapid.T) {
			if len(w.events.unstored) > protocol.EventWindow {
				t.Fatalf("a crash would repeat %d steps", len(w.events.unstored))
			}
		},
	}
}

func TestEventsAreHandledInOrderAndAckedOnlyOnceStored(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{t: t, dropped: map[uint64]bool{}, events: newSequencer(nil), disk: map[string]uint64{}}
		t.Repeat(w.actions())

		// Once the faults stop, everything must drain.
		for range w.last/protocol.EventWindow + 5 {
			w.replay()
			for _, message := range w.transit {
				w.arrive(message)
			}
			w.transit = nil
			w.handle(protocol.EventWindow)
			w.store()
			w.store()
			w.ack(false)
		}
		if w.disk["e"] != w.last || len(w.unacked) > 0 {
			t.Fatalf("stored %d of %d, with %d unacked", w.disk["e"], w.last, len(w.unacked))
		}
	})
}
