package eventlog

import (
	"encoding/json"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
)

// maxDrop keeps a drop, which shares a transaction, well within its bounds.
const maxDrop = 100

// dropOldest makes room for an event and for the news of the drop. It drops a
// batch, since one at a time the news would crowd out the events.
func (l *Log) dropOldest(tx *store.Tx, book *ledger) {
	var news []protocol.EventsDropped // one for each epoch
	report := func(dropped protocol.EventsDropped) {
		for i := range news {
			if n := &news[i]; n.Epoch == dropped.Epoch {
				n.FromSeq, n.ToSeq, n.Count = min(n.FromSeq, dropped.FromSeq), max(n.ToSeq, dropped.ToSeq), n.Count+dropped.Count
				return
			}
		}
		news = append(news, dropped)
	}
	batch := min(max(l.maxEvents/10, 1), maxDrop)
	for _, key := range events.Keys(tx, "", 2*maxDrop) {
		if batch+len(news) <= 0 {
			break
		}
		at := positionOf(key)
		event, _ := remove(tx, book, at)
		batch--
		report(protocol.EventsDropped{Epoch: event.Epoch, FromSeq: at.seq(), ToSeq: at.seq(), Count: 1})
		// News that is itself dropped is carried on, so the counts still add up.
		var earlier protocol.EventsDropped
		if event.Type == protocol.TypeEventsDropped && json.Unmarshal(event.Payload, &earlier) == nil {
			report(earlier)
		}
	}
	for _, dropped := range news {
		l.append(tx, book, dropped)
		book.LastDrop = book.Last
	}
}
