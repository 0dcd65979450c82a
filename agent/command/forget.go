package command

import (
	"context"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/store"
	"github.com/cellpost/cellpost/agent/watchdog"
)

// forgetLoop works in batches, to spare the card.
func (e *Entrance) forgetLoop(ctx context.Context) {
	every := min(10*time.Minute, e.Remember/4)
	for wait := time.Duration(0); clock.Sleep(ctx, wait); {
		done := e.Watchdog.Working("forgetting", watchdog.Usual)
		now := e.Store.Now()
		if next, err := forgetting.Work(e.Store, now, e.forget, nil); err == nil && next <= now {
			wait = 0
		} else {
			wait = every
		}
		done()
	}
}

func (e *Entrance) forget(tx *store.Tx, id string) {
	first, _ := commands.Get(tx, id)
	idleSince := tx.Now().Add(-e.Remember)
	agrees := e.Handlers[first.Type].Forget
	if first.Touched > idleSince || running.Has(tx, id) || e.Events.Mentions(tx, id) || agrees != nil && !agrees(tx, id, idleSince) {
		forgetting.Add(tx, tx.Now().Add(e.Remember/8), id)
		return
	}
	commands.Delete(tx, id)
}
