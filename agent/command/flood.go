package command

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/retry"
	"github.com/cellpost/cellpost/agent/store"
)

// flood counts the unreadable commands that get no event of their own.
type flood struct {
	limiter *rate.Limiter
	rising  clock.Alarm
	mu      sync.Mutex
	unsaid  int
}

func newFlood() *flood {
	const burst = 10
	return &flood{limiter: rate.NewLimiter(rate.Every(10*time.Second), burst), rising: clock.NewAlarm()}
}

func (f *flood) allow() bool {
	if f.limiter.Allow() {
		return true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unsaid++
	f.rising.Ring()
	return false
}

func (f *flood) take() (unsaid int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	unsaid, f.unsaid = f.unsaid, 0
	return unsaid
}

// summaryLoop sums up less and less often while a flood lasts.
func (e *Entrance) summaryLoop(ctx context.Context) {
	pause := retry.Backoff{First: time.Second, Cap: 5 * time.Minute}
	for summaries := 1; e.flood.rising.Wait(ctx, pause.Cap); summaries++ {
		clock.Sleep(ctx, pause.Wait(summaries))
		count := e.flood.take()
		if count == 0 {
			summaries = 0
			continue
		}
		e.record(ctx, func(tx *store.Tx) {
			e.Events.Append(tx, protocol.ErrorReport{Count: count,
				Error: protocol.Errorf(protocol.Terminal, protocol.CodeBadCommand, "%d more commands were unreadable", count)})
		})
	}
}
