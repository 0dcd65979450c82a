package outbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cellpost/cellpost/agent/pdu"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
)

// copies finds sent parts by SIM, the recipient's last digits, and reference.
var copies = store.NewTable[[]copyRecord]("copies")

const (
	tailDigits = 7
	// maxCopies under one key is some 4,000 parts to one recipient.
	maxCopies = 16
	maxEarly  = 32
)

func doubtKey(sim, to string) string {
	to = strings.TrimLeft(to, "+0")
	return sim + "/" + to[max(0, len(to)-tailDigits):]
}

func referenceKey(sim, to string, reference byte) string {
	return fmt.Sprintf("%s/%d", doubtKey(sim, to), reference)
}

// fileCopy lets reports find a copy. Past the bound, the oldest that has
// finished makes room, or else the oldest.
func fileCopy(tx *store.Tx, m *message, key string, c copyRecord) {
	if !m.Report {
		return
	}
	list, _ := copies.Get(tx, key)
	if len(list) >= maxCopies {
		oldest := max(0, slices.IndexFunc(list, func(c copyRecord) bool { return c.Finished }))
		list = slices.Delete(list, oldest, oldest+1)
	}
	copies.Put(tx, key, append(list, c))
	if !slices.Contains(m.Filed, key) {
		m.Filed = append(m.Filed, key)
	}
}

func removeCopies(tx *store.Tx, key string, which func(copyRecord) bool) (removed bool) {
	list, _ := copies.Get(tx, key)
	before := len(list)
	if list = slices.DeleteFunc(list, which); len(list) == 0 {
		copies.Delete(tx, key)
	} else {
		copies.Put(tx, key, list)
	}
	return len(list) < before
}

func unfileCopies(tx *store.Tx, m *message) {
	for _, key := range m.Filed {
		removeCopies(tx, key, func(c copyRecord) bool { return c.Order == m.Order })
	}
}

// resolveDoubt files a copy in doubt under the reference that it turns out to have.
func resolveDoubt(tx *store.Tx, m *message, sim string, c copyRecord, reference byte) (wasInDoubt bool) {
	if wasInDoubt = removeCopies(tx, doubtKey(sim, c.To), c.sameTrip); wasInDoubt {
		fileCopy(tx, m, referenceKey(sim, c.To, reference), c)
	}
	return wasInDoubt
}

// Report takes a delivery report. It may come early, late, or twice.
func (o *Outbox) Report(tx *store.Tx, status pdu.Message) {
	f := lastFlight.Get(tx)
	// One may be waiting in the port before the SIM has been identified.
	r := report{SIM: cmp.Or(o.Slot.Get().SIM, f.SIM), To: status.Address, Reference: status.Reference, Stamp: wallTimeOf(status.Time), Status: status.Status}
	if f.Open && sameRecipient(f.Copy.To, r.To) && len(f.Early) < maxEarly {
		f.Early = append(f.Early, r)
		lastFlight.Put(tx, f)
		return
	}
	o.match(tx, r)
}

func (o *Outbox) match(tx *store.Tx, r report) {
	key := referenceKey(r.SIM, r.To, r.Reference)
	referenced, _ := copies.Get(tx, key)
	doubted, _ := copies.Get(tx, doubtKey(r.SIM, r.To))
	c, inDoubt, found := r.choose(referenced, doubted)
	if !found {
		o.Log.Debug("a delivery report is a repeat, or fits no one part", "reference", r.Reference)
		return
	}
	m, found := load(tx, c.ID)
	if !found || m.Order != c.Order {
		return
	}
	if inDoubt {
		resolveDoubt(tx, m, r.SIM, c, r.Reference)
		if slices.Contains(refusals.Get(tx).Recipients, m.To) { // so that was no refusal
			refusals.Put(tx, noRefusals)
			o.sender.Ring()
		}
	}
	if r.Status.Final() {
		removeCopies(tx, key, c.sameTrip)
		c.Finished, c.Stamp = true, r.Stamp
		fileCopy(tx, m, key, c)
	}
	m.reported(c.Part, r.Status, inDoubt)
	o.save(tx, m)
}

// confirm takes proof that the network has a part that was in doubt.
func (m *message) confirm(index int) {
	p := &m.Parts[index]
	p.Doubts = max(p.Doubts-1, 0)
	if p.State == protocol.StateQueued {
		m.WaitUntil, m.Trying = 0, true
	}
	if p.State == protocol.StateQueued || p.State == protocol.StateUnconfirmed {
		p.State = protocol.StateSent
	}
}

func (m *message) reported(index int, status pdu.Status, inDoubt bool) {
	p := &m.Parts[index]
	anotherCopyLeft := inDoubt && p.State == protocol.StateSent
	if inDoubt {
		m.confirm(index)
	}
	switch {
	case !status.Final(), p.State == protocol.StateDelivered:
	case status.Delivered():
		p.State, p.Overdue = protocol.StateDelivered, false
	case !anotherCopyLeft:
		m.news = p.Overdue // the state stays, but now there is a cause
		p.State, p.Overdue = protocol.StateUndelivered, false
		m.Error = protocol.Errorf(protocol.Terminal, protocol.Code(fmt.Sprintf("status_%d", byte(status))), "the delivery report says: %v", status)
	}
}
