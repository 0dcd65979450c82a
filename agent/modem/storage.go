package modem

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cellpost/cellpost/agent/at"
)

// Memory is a place where the modem stores messages.
type Memory string

// The memories.
const (
	Flash   Memory = "ME"
	SIM     Memory = "SM"
	Reports Memory = "SR"
)

// memoryNamed returns "" for a name that is unknown.
func memoryNamed(name string) Memory {
	return map[string]Memory{"ME": Flash, "MT": Flash, "SM": SIM, "SR": Reports}[strings.ToUpper(name)]
}

// Place is one slot of a memory.
type Place struct {
	Memory Memory
	Index  int
}

// Stored is a message in a slot.
type Stored struct {
	Place
	PDU string
	// Intact means that the PDU is hex, and as long as its heading says.
	Intact bool
}

// Listing is what memories held, in the order in which it was announced. It is
// good for one Delete, since slots are reused.
type Listing struct {
	Messages []Stored
	number   int
}

const invalidIndex = 321

// The manual allows 39 commands and 559 characters on a line.
const (
	maxChain      = 32
	deleteTimeout = time.Second // for each slot: a SIM is slow to write
)

// List reads whole memories, since the index in a notice may be stale or wrong.
// One that cannot be read counts as empty, unless new messages are stored there.
func (m *Modem) List(ctx context.Context, memories ...Memory) (listing Listing, err error) {
	err = m.onDuty(ctx, func() error {
		m.listings++
		listing.number = m.listings
		for _, memory := range memories {
			found, err := m.list(ctx, memory)
			if _, refused := Refusal(err); err != nil && (!refused || memory == m.home) {
				m.tally(receiving, err)
				return err
			}
			listing.Messages = append(listing.Messages, found...)
		}
		if len(listing.Messages) == 0 {
			m.tally(receiving, nil)
		}
		return nil
	})
	m.arrivals.sort(listing.Messages)
	return listing, err
}

func (m *Modem) list(ctx context.Context, memory Memory) ([]Stored, error) {
	if err := m.selectMemory(ctx, memory); err != nil {
		return nil, err
	}
	lines, err := m.conn.Do(ctx, at.Command{Line: "AT+CMGL=4", Reply: "+CMGL:", Bare: true, Timeout: queryTimeout})
	if refusal, refused := Refusal(err); refused && refusal.Code == invalidIndex {
		err = nil // "invalid memory index" is how some firmware says "empty"
	}
	return parseListing(memory, lines), err
}

// selectMemory names all three memories, since a modem that restarted unseen
// would otherwise go on storing where nobody looks first.
func (m *Modem) selectMemory(ctx context.Context, memory Memory) error {
	if m.selected == memory {
		return nil
	}
	m.selected = ""
	line := fmt.Sprintf(`AT+CPMS="%s","%s","%[2]s"`, memory, m.home)
	if _, err := m.conn.Do(ctx, at.Command{Line: line, Reply: "+CPMS:", Required: true, Timeout: queryTimeout}); err != nil {
		return err
	}
	m.selected = memory
	return nil
}

func parseListing(memory Memory, lines []string) []Stored {
	var found []Stored
	var current *Stored
	var octets int
	for _, line := range lines {
		if strings.HasPrefix(line, "+CMGL:") {
			current = nil
			if index := at.Number(line, 0); index >= 0 {
				found = append(found, Stored{Place: Place{memory, index}})
				current, octets = &found[len(found)-1], at.Number(line, len(at.Fields(line))-1)
			}
			continue
		}
		// Of several lines under one heading, the others are noise.
		if intact := isWhole(line, octets); current != nil && !current.Intact && (intact || len(line) > len(current.PDU)) {
			current.PDU, current.Intact = line, intact
		}
	}
	return found
}

// isWhole checks a PDU against its heading, whose length leaves out the
// service centre's address.
func isWhole(hexPDU string, octets int) bool {
	raw, err := hex.DecodeString(hexPDU)
	return err == nil && len(raw) > 0 && len(raw) == 1+int(raw[0])+octets
}

// Delete frees the slots of a listing's Messages. After an error, list again:
// a slot may have been freed and filled anew.
func (m *Modem) Delete(ctx context.Context, listing Listing) error {
	return m.onDuty(ctx, func() error {
		if listing.number != m.listings {
			return ErrNotSetUp
		}
		m.listings++
		if err := m.confirmSelection(ctx); err != nil {
			return err
		}
		for _, memory := range []Memory{SIM, Reports, Flash} {
			var places []Place
			for _, stored := range listing.Messages {
				if stored.Memory == memory {
					places = append(places, stored.Place)
				}
			}
			if err := m.delete(ctx, places); err != nil {
				m.tally(receiving, err)
				return err
			}
		}
		m.tally(receiving, nil)
		return nil
	})
}

// confirmSelection finds a modem that has lost its settings unseen. It is back
// on the SIM then, where the same indexes mean other messages.
func (m *Modem) confirmSelection(ctx context.Context) error {
	answer, err := m.ask(ctx, "AT+CPMS?", "+CPMS:")
	if err != nil {
		m.tally(receiving, err)
	} else if m.selected != "" && memoryNamed(at.Field(answer, 0)) != m.selected {
		m.forgot.Store(true)
		return ErrNotSetUp
	}
	return err
}

// delete goes up through the slots, so that a modem which fills the lowest
// free one stores a held-back burst in order.
func (m *Modem) delete(ctx context.Context, places []Place) error {
	slices.SortFunc(places, func(a, b Place) int { return cmp.Compare(a.Index, b.Index) })
	size := maxChain
	if m.cannotChain {
		size = 1
	}
	for chain := range slices.Chunk(slices.Compact(places), size) {
		if err := m.selectMemory(ctx, chain[0].Memory); err != nil {
			return err
		}
		commands := make([]string, len(chain))
		for i, place := range chain {
			commands[i] = fmt.Sprintf("+CMGD=%d", place.Index)
			m.arrivals.forget(place)
		}
		timeout := queryTimeout + time.Duration(len(chain)-1)*deleteTimeout
		_, err := m.conn.Do(ctx, at.Command{Line: "AT" + strings.Join(commands, ";"), Timeout: timeout})
		switch refusal, refused := Refusal(err); {
		case refused && len(chain) > 1:
			m.cannotChain = true
			return err
		case refused && (refusal.Code == invalidIndex || chain[0].Memory != m.home):
			// An empty slot, or a worn SIM, must not stop all other messages.
		case err != nil:
			return err
		}
	}
	return nil
}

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
