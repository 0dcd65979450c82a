package inbox

import (
	"fmt"
	"slices"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/pdu"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
)

// partial is a message of which some parts have come.
type partial struct {
	Due     clock.Instant `json:"due"`
	SentAt  int64         `json:"sentAt,omitempty"` // Unix time of the first to come
	Total   int           `json:"total"`
	Indexes []int         `json:"indexes"` // in order
}

var (
	partials  = store.NewTable[partial]("partial")
	partsHeld = store.NewTable[string]("part") // hex PDUs
	overdue   = store.NewAgenda[clock.Instant]("partial-due")
)

// sameMessageSpan is how far apart the service centre may stamp the parts of
// one message, unless reassembly_timeout is longer.
const sameMessageSpan = 15 * time.Minute

func partKey(key string, index int) string { return fmt.Sprintf("%s/%d", key, index) }

func (in *Inbox) addPart(tx *store.Tx, arrived arrival) {
	part, concat := arrived.message, arrived.message.Concat
	key := fmt.Sprintf("%q/%t/%d/%d", part.Address, concat.Wide, concat.Reference, concat.Total)
	held, found := partials.Get(tx, key)
	if found && in.reusesReference(held, part) {
		in.release(tx, key, held)
		found = false
	}
	if !found {
		held = partial{Due: tx.Now().Add(in.settings.ReassemblyTimeout), Total: concat.Total}
		if !part.Time.IsZero() {
			held.SentAt = part.Time.Unix()
		}
		overdue.Add(tx, held.Due, key)
		in.timers.Ring()
	}
	held.Indexes = append(held.Indexes, concat.Index)
	slices.Sort(held.Indexes)
	partsHeld.Put(tx, partKey(key, concat.Index), arrived.hex)
	partials.Put(tx, key, held)
	if len(held.Indexes) == held.Total {
		in.release(tx, key, held)
	}
}

// reusesReference recognises a new message under the reference of an
// unfinished one, so that the two are never mixed.
func (in *Inbox) reusesReference(held partial, part pdu.Message) bool {
	if slices.Contains(held.Indexes, part.Concat.Index) {
		return true
	}
	apart := part.Time.Sub(time.Unix(held.SentAt, 0)).Abs()
	return held.SentAt != 0 && !part.Time.IsZero() && apart > max(sameMessageSpan, in.settings.ReassemblyTimeout)
}

func (in *Inbox) timeOut(tx *store.Tx, key string) {
	if held, found := partials.Get(tx, key); found && held.Due <= tx.Now() {
		in.release(tx, key, held)
	}
}

// release publishes what there is.
func (in *Inbox) release(tx *store.Tx, key string, held partial) {
	var parts []pdu.Message
	for _, hexPDU := range takeParts(tx, key, held) {
		part, err := pdu.Decode(hexPDU)
		if err != nil {
			panic(err) // it decoded when it came
		}
		parts = append(parts, part)
	}
	if len(parts) > 0 {
		in.publish(tx, parts, held.Total)
	}
}

func (in *Inbox) quarantineParts(tx *store.Tx, key string, fault error) {
	held, _ := partials.Get(tx, key)
	for _, hexPDU := range takeParts(tx, key, held) {
		in.quarantine(tx, hexPDU, protocol.Errorf(protocol.Internal, protocol.CodeInternal, "%v", fault))
	}
}

func takeParts(tx *store.Tx, key string, held partial) (hexPDUs []string) {
	for _, index := range held.Indexes {
		if hexPDU, found := partsHeld.Get(tx, partKey(key, index)); found {
			hexPDUs = append(hexPDUs, hexPDU)
			partsHeld.Delete(tx, partKey(key, index))
		}
	}
	partials.Delete(tx, key)
	overdue.Remove(tx, held.Due, key)
	tx.Erase()
	return hexPDUs
}

// Repair gives each unfinished message of a salvaged store its timeout back.
func (in *Inbox) Repair() error {
	return partials.Each(in.Store, func(tx *store.Tx, key string) {
		held, _ := partials.Get(tx, key)
		held.Due = tx.Now().Add(in.settings.ReassemblyTimeout)
		partials.Put(tx, key, held)
		overdue.Add(tx, held.Due, key)
	})
}
