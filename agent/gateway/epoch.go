package gateway

import (
	"errors"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
)

// homeCard is the SD card on which the store was last opened.
var homeCard = store.NewCell[string]("card")

// distrust says why the store may not be the one that the backend knows: it was
// salvaged, or is a copy that may be old. It is nil if all is well.
func (g *Gateway) distrust() (why *protocol.Error, err error) {
	if cause, salvaged := g.store.Damage(); salvaged {
		return protocol.Errorf(protocol.Internal, protocol.CodeStoreDamaged, "the store was damaged (%s); what could be read was saved", cause), nil
	}
	card := g.Machine.System.CardID(g.Config.DataDir)
	err = g.store.Update(func(tx *store.Tx) error {
		switch home := homeCard.Get(tx); {
		case home == "" && card != "":
			homeCard.Put(tx, card)
		case home != card && card != "":
			why = protocol.Errorf(protocol.Internal, protocol.CodeStoreMoved, "the store was copied from another SD card")
		}
		return nil
	})
	return why, err
}

// repair runs in the new epoch. Its cause is cleared last, so a crash repeats it.
func (g *Gateway) repair(why *protocol.Error) error {
	g.Log.Error("a new epoch begins, and unsent messages become UNCONFIRMED", "cause", why.Message)
	err := g.store.Update(func(tx *store.Tx) error { g.events.Append(tx, protocol.ErrorReport{Error: why}); return nil })
	if err = errors.Join(err, g.outbox.Disown(why), g.inbox.Repair()); err != nil {
		return err
	}
	err = g.store.Update(func(tx *store.Tx) error { homeCard.Put(tx, g.Machine.System.CardID(g.Config.DataDir)); return nil })
	if err != nil {
		return err
	}
	return g.store.Repaired()
}
