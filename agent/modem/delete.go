package modem

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cellpost/cellpost/agent/at"
)

// The manual allows 39 commands and 559 characters on a line.
const (
	maxChain      = 32
	deleteTimeout = time.Second // for each slot: a SIM is slow to write
)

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
