package inbox

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/modem"
	"github.com/cellpost/cellpost/agent/retry"
	"github.com/cellpost/cellpost/agent/store"
)

const (
	// sweepEvery finds what no notice announced.
	sweepEvery = time.Minute
	// readings is how often a listing is read before its doubtful PDUs are left for later.
	readings = 3
	// headStart lets a lone message's event go out before its delete, which nobody waits for.
	headStart = time.Millisecond
)

func (in *Inbox) sweepLoop(ctx context.Context) {
	var generation, failures int
	var fullSweepAt time.Time
	all := []modem.Memory{modem.SIM, modem.Flash}
	for wait := time.Duration(0); in.sweeps.Wait(ctx, wait); {
		wait = sweepEvery
		service := in.Slot.Get()
		if service.Modem == nil {
			continue
		}
		var short bool
		if err := in.Store.View(func(tx *store.Tx) { short = tx.SpaceShort() }); err != nil || short {
			wait = store.SpacePoll
			continue
		}
		in.mu.Lock()
		hinted := maps.Clone(in.hinted)
		clear(in.hinted)
		in.mu.Unlock()

		// Most modems have no memory for reports, so it is swept only once named.
		if hinted[modem.Reports] && !slices.Contains(all, modem.Reports) {
			all = slices.Insert(all, 0, modem.Reports)
		}
		memories := slices.DeleteFunc(slices.Clone(all), func(m modem.Memory) bool { return !hinted[m] })
		if hinted[""] || service.Generation != generation || !time.Now().Before(fullSweepAt) {
			memories, generation, fullSweepAt = all, service.Generation, time.Now().Add(sweepEvery)
		}
		if len(memories) > 0 {
			done := in.Watchdog.Working("inbox", in.TurnLimit)
			if err := in.sweep(ctx, service.Modem, memories); err == nil || ctx.Err() != nil {
				failures = 0
			} else {
				if failures++; failures == 1 {
					in.Log.Warn("reading the modem's memory failed; nothing was lost", "error", err)
				}
				in.Slot.Complain(service)
				clock.Sleep(ctx, retry.Modem.Wait(failures))
			}
			done()
		}
		wait = time.Until(fullSweepAt)
	}
}

// sweep reads, commits, and only then deletes.
func (in *Inbox) sweep(ctx context.Context, from *modem.Modem, memories []modem.Memory) error {
	listing, arrivals, err := list(ctx, from, memories)
	if err != nil || len(arrivals) == 0 {
		return err
	}
	for _, arrived := range inOrder(arrivals) {
		if err := in.file(ctx, arrived, store.Soon); err != nil {
			return err
		}
	}
	if err := in.Store.Flush(); err != nil {
		return err
	}
	if len(arrivals) == 1 {
		clock.Sleep(ctx, headStart)
	}
	return from.Delete(ctx, listing)
}

// list believes a PDU that is damaged, or does not decode, only when it has
// read the same twice: noise on the line must not cost a message that is whole
// in the modem. The listing holds only what it believes.
func list(ctx context.Context, from *modem.Modem, memories []modem.Memory) (modem.Listing, []arrival, error) {
	before := map[modem.Stored]bool{}
	for reading := 1; ; reading++ {
		listing, err := from.List(ctx, memories...)
		if err != nil {
			return listing, nil, err
		}
		var believed []modem.Stored
		var arrivals []arrival
		for _, stored := range listing.Messages {
			if arrived := read(stored.PDU); stored.Intact && arrived.fault == nil || before[stored] {
				believed, arrivals = append(believed, stored), append(arrivals, arrived)
			}
			before[stored] = true
		}
		if len(believed) == len(listing.Messages) || reading == readings {
			listing.Messages = believed
			return listing, arrivals, nil
		}
	}
}

// inOrder sorts by the service centre's time. Those of one second, and those
// without a time, stay in the order in which they were announced.
func inOrder(arrivals []arrival) []arrival {
	var last time.Time
	for i := range arrivals {
		if sent := arrivals[i].message.Time; !sent.IsZero() {
			last = sent
		}
		arrivals[i].sortAt = last
	}
	slices.SortStableFunc(arrivals, func(a, b arrival) int { return a.sortAt.Compare(b.sortAt) })
	return arrivals
}
