package outbox

import (
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
)

func TestWhichCopyAReportIsAbout(t *testing.T) {
	const to = "+4915112345678"
	minute := func(n int) wallTime { return wallTime(1_800_000_000_000 + n*60_000) }
	sent := func(order uint64, at int) copyRecord {
		return copyRecord{Order: order, To: to, Date: minute(at), Running: clock.Instant(time.Duration(at) * time.Minute)}
	}
	finished := func(c copyRecord) copyRecord { c.Finished, c.Stamp = true, c.Date; return c }
	undated := func(c copyRecord) copyRecord { c.Date = 0; return c }
	dated := func(c copyRecord, at int) copyRecord { c.Date = minute(at); return c }
	after := func(c copyRecord, trips int64, reference byte) copyRecord {
		c.Count, c.After = trips, reference
		return c
	}
	addressed := func(c copyRecord, to string) copyRecord { c.To = to; return c }
	type list = []copyRecord
	for name, c := range map[string]struct {
		referenced, doubted list
		stamp               int
		want                uint64 // 0: none
		inDoubt             bool
	}{
		"the only one":                   {referenced: list{sent(1, 0)}, want: 1},
		"a centre in the wrong zone":     {referenced: list{sent(1, 0)}, stamp: 120, want: 1},
		"a national number":              {referenced: list{addressed(sent(1, 0), "015112345678")}, want: 1},
		"another recipient":              {referenced: list{addressed(sent(1, 0), "+4917012345678")}},
		"wrapped, the older":             {referenced: list{sent(1, 0), sent(2, 9)}, stamp: 1, want: 1},
		"wrapped, the newer":             {referenced: list{sent(1, 0), sent(2, 9)}, stamp: 8, want: 2},
		"wrapped, both as near":          {referenced: list{sent(1, 0), sent(2, 2)}, stamp: 1},
		"wrapped, neither near":          {referenced: list{sent(1, 0), sent(2, 9)}, stamp: 120},
		"wrapped, with no clock":         {referenced: list{undated(sent(1, 0)), undated(sent(2, 9))}},
		"wrapped, the older finished":    {referenced: list{finished(sent(1, 0)), sent(2, 9)}, stamp: 9, want: 2},
		"a repeat":                       {referenced: list{finished(sent(1, 0))}},
		"a repeat after a wrap":          {referenced: list{finished(sent(1, 0)), sent(2, 9)}},
		"a repeat beside a doubt":        {referenced: list{finished(sent(1, 0))}, doubted: list{sent(2, 1)}},
		"a doubt":                        {doubted: list{sent(1, 0)}, want: 1, inDoubt: true},
		"a doubt of long ago":            {doubted: list{sent(1, 0)}, stamp: 120},
		"two copies of one part":         {doubted: list{sent(1, 0), sent(1, 1)}, want: 1, inDoubt: true},
		"a second, after a clock jump":   {doubted: list{sent(1, 0), dated(sent(2, 1), 600)}},
		"a second, of long ago":          {doubted: list{sent(1, 0), sent(2, 600)}, stamp: 600, want: 2, inDoubt: true},
		"a reference after a clock jump": {referenced: list{dated(sent(1, 1), 600)}, doubted: list{sent(2, 0)}, want: 1},
		"wrapped, across a clock jump":   {referenced: list{sent(1, 0), dated(sent(2, 9), 600)}, stamp: 9},
		"wrapped onto a doubt":           {referenced: list{sent(1, 0)}, doubted: list{after(sent(2, 9), 256, 255)}, stamp: 9},
		"a doubt just before it":         {referenced: list{sent(2, 0)}, doubted: list{after(sent(1, 0), -1, 254)}, want: 2},
		"a doubt elsewhere in the round": {referenced: list{sent(1, 0)}, doubted: list{after(sent(2, 9), 200, 199)}, want: 1},
		"two messages in doubt":          {doubted: list{sent(1, 0), sent(2, 1)}},
		"a reference before a doubt":     {referenced: list{sent(1, 5)}, doubted: list{sent(2, 0)}, want: 1},
		"a far reference, a near doubt":  {referenced: list{sent(1, 0)}, doubted: list{sent(2, 120)}, stamp: 120},
	} {
		chosen, inDoubt, found := report{To: to, Stamp: minute(c.stamp)}.choose(c.referenced, c.doubted)
		if found != (c.want != 0) || found && (chosen.Order != c.want || inDoubt != c.inDoubt) {
			t.Errorf("%s: message %d, in doubt %v, found %v", name, chosen.Order, inDoubt, found)
		}
	}
}
