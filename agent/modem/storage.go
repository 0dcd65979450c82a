package modem

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"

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
