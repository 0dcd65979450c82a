package backend

import (
	"cmp"
	"slices"

	"github.com/cellpost/cellpost/agent/protocol"
)

// maxHeld bounds the events that wait in one stream. A gateway sends no more
// than its window ahead, and sends again whatever is turned away.
const maxHeld = 4 * protocol.EventWindow

// step moves a position forward: by one event, or over a gap if event is nil.
type step struct {
	epoch    string
	from, to uint64
	event    *protocol.Event
}

// stream is what is known of one epoch beyond its position. It does no I/O.
type stream struct {
	epoch    string
	position uint64
	floor    uint64
	highest  uint64           // the highest seq seen, held or not
	held     []protocol.Event // ascending, all above position

	// silentReplays counts the replays in a row that had nothing of this epoch.
	silentReplays int
	heard         bool // since the last request for a replay
}

func (s *stream) finished() bool { return s.position >= max(s.floor, s.highest) }

// hold keeps an event until its turn. When full it prefers the earlier ones.
func (s *stream) hold(event protocol.Event) {
	s.heard = true
	s.highest = max(s.highest, event.Seq)
	// No gateway publishes an event that its own floor covers, and trusting
	// such a floor could skip any number of real ones.
	s.floor = max(s.floor, min(event.Floor, event.Seq-1))
	at, repeat := slices.BinarySearchFunc(s.held, event.Seq, func(e protocol.Event, seq uint64) int {
		return cmp.Compare(e.Seq, seq)
	})
	if !repeat {
		s.held = slices.Insert(s.held, at, event)
		s.held = slices.Delete(s.held, min(len(s.held), maxHeld), len(s.held))
	}
}

// next returns the step after position, unless there is a hole. An event in
// hand is never part of a gap, even if the floor has passed it.
func (s *stream) next() (step, bool) {
	from, to := s.position+1, s.floor
	if len(s.held) > 0 {
		first := s.held[0]
		if first.Seq == from {
			return step{s.epoch, from, from, &first}, true
		}
		to = min(to, first.Seq-1)
	}
	return step{s.epoch, from, to, nil}, to >= from
}

func (s *stream) advance(position uint64) {
	s.position = position
	for len(s.held) > 0 && s.held[0].Seq <= position {
		s.held[0] = protocol.Event{} // frees the payload
		s.held = s.held[1:]
	}
}
