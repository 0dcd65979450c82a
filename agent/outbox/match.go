package outbox

import (
	"slices"
	"strings"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/pdu"
)

// report is a delivery report.
type report struct {
	SIM       string     `json:"sim"`
	To        string     `json:"to"`
	Reference byte       `json:"reference"`
	Stamp     wallTime   `json:"stamp,omitempty"` // when the service centre took the part
	Status    pdu.Status `json:"status"`
}

// copyRecord is one trip of one part to the modem.
type copyRecord struct {
	ID      string        `json:"id"`
	Order   uint64        `json:"order"`
	Part    int           `json:"part"`
	To      string        `json:"to"`
	Date    wallTime      `json:"date,omitempty"`
	Running clock.Instant `json:"running"`
	// Count numbers the trips. After is the last reference that the modem had given.
	Count int64 `json:"count"`
	After byte  `json:"after"`
	// Finished copies are kept, with their report's Stamp, to know its repeats.
	Finished bool     `json:"finished,omitempty"`
	Stamp    wallTime `json:"stamp,omitempty"`
}

func (c copyRecord) sameTrip(other copyRecord) bool {
	return c.Order == other.Order && c.Part == other.Part && c.Running == other.Running
}

// farFrom is false for copies sent at much the same running time. Their dates
// must not tell those apart, since they can differ by a jump of our clock.
func (c copyRecord) farFrom(other copyRecord) bool {
	return c.Running.Sub(other.Running).Abs() > clockSkew
}

const (
	// clockSkew is how far a service centre's clock may be from ours, a slow send included.
	clockSkew = 15 * time.Minute
	// oneStampSpan is how close two sends must be to get one stamp.
	oneStampSpan = 2 * time.Second
	// repeatSpan is how long a report without a stamp may be the repeat of another.
	repeatSpan = time.Hour
)

// sameRecipient allows for a centre that reports a national number in its
// international form, or the other way round.
func sameRecipient(a, b string) bool {
	a, b = strings.TrimLeft(a, "+0"), strings.TrimLeft(b, "+0")
	if len(a) > len(b) {
		a, b = b, a
	}
	return a == b || len(a) >= tailDigits && strings.HasSuffix(b, a)
}

// distance is how far apart a copy and a report are; unknown without both times.
func (r report) distance(c copyRecord) (apart time.Duration, known bool) {
	return r.Stamp.time().Sub(c.Date.time()).Abs(), r.Stamp != 0 && c.Date != 0
}

func (r report) plausibleFor(c copyRecord) bool {
	apart, known := r.distance(c)
	return !known || apart <= clockSkew
}

// choose finds the copy that a report is about, among those that got its
// reference and those in doubt, whose reference nobody knows. The reference
// wraps at 256, so it may fit several. A report that is a repeat, or ambiguous,
// is about none.
func (r report) choose(referenced, doubted []copyRecord) (chosen copyRecord, inDoubt, found bool) {
	keep := func(copies []copyRecord, fits func(copyRecord) bool) []copyRecord {
		return slices.DeleteFunc(slices.Clone(copies), func(c copyRecord) bool { return !fits(c) || !sameRecipient(c.To, r.To) })
	}
	awaiting := keep(referenced, func(c copyRecord) bool { return !c.Finished })
	if twins := keep(referenced, func(c copyRecord) bool { return c.Finished && c.Stamp == r.Stamp }); len(twins) > 0 {
		awaiting = keep(awaiting, func(c copyRecord) bool {
			apart := c.Running.Sub(twins[len(twins)-1].Running).Abs()
			return r.Stamp != 0 && apart < oneStampSpan || r.Stamp == 0 && apart > repeatSpan
		})
		doubted = nil
	}
	doubted = keep(doubted, func(copyRecord) bool { return true })
	near, nearDoubts := keep(awaiting, r.plausibleFor), keep(doubted, r.plausibleFor)

	switch {
	case len(near) > 0:
		chosen, found = r.nearest(near)
	case len(awaiting) == 1: // some clock or zone is wrong
		chosen, found = awaiting[0], len(keep(nearDoubts, awaiting[0].farFrom)) == 0
	case len(awaiting) == 0 && len(nearDoubts) > 0:
		chosen = nearDoubts[0]
		return chosen, true, !slices.ContainsFunc(doubted, func(c copyRecord) bool {
			return (c.Order != chosen.Order || c.Part != chosen.Part) && r.mayConfuse(c, chosen)
		})
	}
	misdated := slices.ContainsFunc(awaiting, func(c copyRecord) bool {
		return !c.sameTrip(chosen) && !r.plausibleFor(c) && r.mayConfuse(c, chosen)
	})
	wrapped := slices.ContainsFunc(doubted, func(c copyRecord) bool { return r.mayHaveWrappedTo(c, chosen) && r.mayConfuse(c, chosen) })
	return chosen, false, found && !misdated && !wrapped
}

// mayConfuse reports that time does not tell a rival from the chosen copy.
func (r report) mayConfuse(rival, chosen copyRecord) bool {
	return r.plausibleFor(rival) || !rival.farFrom(chosen)
}

// mayHaveWrappedTo reports that a copy in doubt may have got the chosen copy's
// reference too. Modems count upwards, so it got one soon after the last that is known.
func (r report) mayHaveWrappedTo(doubt, chosen copyRecord) bool {
	const soon, halfRound = 8, 128
	trips := doubt.Count - chosen.Count
	return r.Reference-doubt.After <= soon && max(trips, -trips) >= halfRound
}

func (r report) nearest(copies []copyRecord) (nearest copyRecord, found bool) {
	var least time.Duration
	for i, c := range copies {
		apart, known := r.distance(c)
		if !known && len(copies) > 1 {
			return nearest, false
		}
		if i == 0 || apart < least {
			nearest, least, found = c, apart, true
		} else if apart == least {
			found = false
		}
	}
	return nearest, found
}
