package outbox

import (
	"context"
	"math"
	"time"

	"github.com/cellpost/cellpost/agent/store"
	"github.com/cellpost/cellpost/agent/watchdog"
)

// clockPoll bounds how long a jump of the wall clock goes unnoticed while a
// message waits for a date.
const clockPoll = 2 * time.Second

// timerLoop is apart from the sender, which one slow send can hold for minutes.
func (o *Outbox) timerLoop(ctx context.Context) {
	for wait := time.Duration(0); o.timers.Wait(ctx, wait); {
		done := o.Watchdog.Working("outbox timers", watchdog.Usual)
		var err error
		if wait, err = o.wakeDue(); err != nil {
			wait = store.SpacePoll
		}
		done()
	}
}

func (o *Outbox) wakeDue() (wait time.Duration, err error) {
	nextRunning, err := byRunning.Work(o.Store, o.Store.Now(), o.wake, o.quarantine)
	if err != nil {
		return 0, err
	}
	wall, set := o.Wall.Now()
	nextDate, err := byDate.Work(o.Store, moment{wall: wall, clockSet: set}.date(), o.wake, o.quarantine)
	wait = min(nextRunning.Sub(o.Store.Now()), idle)
	if nextDate != math.MaxInt64 {
		wait = min(wait, clockPoll)
		if set {
			wait = min(wait, nextDate.time().Sub(wall))
		}
	}
	return wait, err
}

func (o *Outbox) wake(tx *store.Tx, id string) {
	m, found := load(tx, id)
	if !found {
		return
	}
	// The entry that woke it is gone; the clock may have jumped back meanwhile.
	reschedule(tx, byRunning, id, m.indexed.due, 0)
	reschedule(tx, byDate, id, m.indexed.date, 0)
	m.indexed.due, m.indexed.date = 0, 0
	m.age(o.now(tx))
	o.save(tx, m)
}
