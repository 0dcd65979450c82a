package main

import (
	"cmp"
	"fmt"
	"slices"
)

const (
	goalAddedDelay = 0.5 // of what the best peer adds
	goalLineShare  = 0.9 // of a UART's own rate
)

// goalUSBRate is in times the best peer's.
var goalUSBRate = [...]float64{inward: 2, outward: 4}

// verdict is how cellpost stands to one target.
type verdict struct {
	target, against string
	ratio, goal     float64
	met             bool
}

func (v verdict) cells() []string {
	bound := "at least "
	if v.goal == goalAddedDelay {
		bound = "at most "
	}
	return []string{v.target, v.against, judged(showTimes(v.ratio), v.met), bound + showTimes(v.goal)}
}

// verdicts leaves out a target for which no peer is installed.
func (r race) verdicts() (all []verdict) {
	for way, direction := range bothWays {
		mustSync := way == inward && !r.line.paced()
		rivals := slices.DeleteFunc(slices.Clone(r.peers), func(e entrant) bool { return !e.stores || mustSync && !e.syncs })
		if len(rivals) == 0 {
			continue
		}
		best := slices.MinFunc(rivals, func(a, b entrant) int { return cmp.Compare(a.paces[way].delay.typical, b.paces[way].delay.typical) })
		added, theirs := r.added(r.ours, way), r.added(best.paces, way)
		target := fmt.Sprintf("%s delay added on %s", direction.name, r.line.name)
		all = append(all, verdict{target, best.name, added / theirs, goalAddedDelay, added <= goalAddedDelay*theirs})
	}
	for way, direction := range bothWays {
		if r.line.paced() {
			all = append(all, lineRateVerdict(way, r.ours, r.own))
		} else {
			for _, best := range r.fastest(way) {
				ratio := r.ours[way].rate.typical / best.paces[way].rate.typical
				all = append(all, verdict{direction.name + " rate on " + r.line.name, best.name, ratio, goalUSBRate[way], ratio >= goalUSBRate[way]})
			}
		}
	}
	return all
}

// fastest returns the peer with the best rate and, if that stores nothing, the best that does.
func (r race) fastest(way int) (best []entrant) {
	byRate := func(a, b entrant) int { return cmp.Compare(b.paces[way].rate.typical, a.paces[way].rate.typical) }
	for i, peer := range slices.SortedFunc(slices.Values(r.peers), byRate) {
		if peer.stores {
			return append(best, peer)
		} else if i == 0 {
			best = append(best, peer)
		}
	}
	return best
}

// added is a delay beyond the line's own, in seconds.
func (r race) added(p paces, way int) float64 { return p[way].delay.typical - r.own[way].delay.typical }

func lineRateVerdict(way int, measured, own paces) verdict {
	ratio := measured[way].rate.typical / own[way].rate.typical
	return verdict{bothWays[way].name + " rate on " + uart.name, "the line", ratio, goalLineShare, ratio >= goalLineShare}
}
