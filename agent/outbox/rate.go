package outbox

import (
	"slices"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/store"
)

// spent is what has been sent lately, for each limit.
type spent struct {
	Minute window `json:"minute,omitempty"`
	Day    window `json:"day,omitempty"`
}

var usage = store.NewCell[spent]("rate")

// limit allows so many parts in any span of time.
type limit struct {
	parts int // 0: any number
	span  time.Duration
}

// window is a sliding log, kept small by merging neighbours. A batch counts
// until a span after its last part, so a limit is never exceeded.
type window []batch

type batch struct {
	First clock.Instant `json:"first"`
	Last  clock.Instant `json:"last"`
	Parts int           `json:"parts"`
}

const batchesPerSpan = 24

func (s Settings) perMinute() limit { return limit{s.MaxPerMinute, time.Minute} }
func (s Settings) perDay() limit    { return limit{s.MaxPerDay, 24 * time.Hour} }

func (l limit) current(w window, now clock.Instant) window {
	return slices.DeleteFunc(slices.Clone(w), func(b batch) bool { return now.Sub(b.Last) >= l.span })
}

// spend counts one part.
func (l limit) spend(w window, now clock.Instant) window {
	if l.parts == 0 {
		return nil
	}
	w = l.current(w, now)
	if n := len(w) - 1; n >= 0 && now.Sub(w[n].First) < l.span/batchesPerSpan {
		w[n].Last = now
		w[n].Parts++
		return w
	}
	return append(w, batch{First: now, Last: now, Parts: 1})
}

// wait returns how long until the n-th part from now may go, if those before
// it go as soon as they may.
func (l limit) wait(w window, now clock.Instant, n int) time.Duration {
	if l.parts == 0 {
		return 0
	}
	w = l.current(w, now)
	free := l.parts
	for _, b := range w {
		free -= b.Parts
	}
	rounds, within := (n-1)/l.parts, (n-1)%l.parts+1
	var wait time.Duration
	for _, b := range w {
		if free >= within {
			break
		}
		free, wait = free+b.Parts, b.Last.Add(l.span).Sub(now)
	}
	return wait + time.Duration(min(rounds, int(maxTTL/l.span)))*l.span
}

func (s Settings) heldFor(used spent, now clock.Instant, n int) time.Duration {
	return max(s.perMinute().wait(used.Minute, now, n), s.perDay().wait(used.Day, now, n))
}

func (s Settings) spend(tx *store.Tx) {
	if s.MaxPerMinute > 0 || s.MaxPerDay > 0 {
		usage.Change(tx, func(used *spent) {
			used.Minute, used.Day = s.perMinute().spend(used.Minute, tx.Now()), s.perDay().spend(used.Day, tx.Now())
		})
	}
}
