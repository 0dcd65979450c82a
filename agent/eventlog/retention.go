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
	var news protocol.EventsDropped
	for _, key := range events.Keys(tx, "", 1+min(max(l.maxEvents/10, 1), maxDrop)) {
		at := positionOf(key)
		event, _ := remove(tx, book, at)
		if event.Epoch != news.Epoch { // the range is that of the last epoch reached
			news.Epoch, news.FromSeq = event.Epoch, at.seq()
		}
		news.ToSeq = at.seq()
		news.Count++
		// News that is itself dropped is carried on, so the counts still add up.
		var earlier protocol.EventsDropped
		if event.Type == protocol.TypeEventsDropped && json.Unmarshal(event.Payload, &earlier) == nil {
			if news.Count += earlier.Count; earlier.Epoch == news.Epoch {
				news.FromSeq = min(news.FromSeq, earlier.FromSeq)
			}
		}
	}
	l.append(tx, book, news)
	book.LastDrop = book.Last
}
