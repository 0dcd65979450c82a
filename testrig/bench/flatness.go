package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// gauge is something that a leak would make grow.
type gauge struct {
	name string
	show func(float64) string
	// It may rise by share of itself, and by slack.
	share, slack float64
}

func showCount(count float64) string { return fmt.Sprintf("%.1f", count) }

var gauges = [...]gauge{
	{"Resident", showBytes, 0.1, 0},
	{"Goroutines", showCount, 0, 2},
	{"Descriptors, but for the store's tables", showCount, 0, 2},
	{"Disk", showBytes, 0.25, 0}, // it follows the rate, by retention.ids
}

// reading is in the order of gauges.
type reading [len(gauges)]float64

func (c *cellpost) read(ctx context.Context) (reading, error) {
	metrics, unasked := c.callAPI(ctx, "/metrics", nil)
	_, value, _ := strings.Cut(string(metrics), "\ngo_goroutines ")
	value, _, _ = strings.Cut(value, "\n")
	goroutines, unparsed := strconv.ParseFloat(value, 64)
	resident, unread := residentOf(c.pids())
	descriptors, unlisted := descriptorsOf(c.agent.PID())
	return reading{resident, goroutines, descriptors, spaceUsedBy(c.agent.DataDir)},
		cmp.Or(unasked, during("go_goroutines", unparsed), unread, unlisted)
}

// descriptorsOf leaves out the store's tables, which come and go with each compaction. One
// that had been deleted and was still open would count, and the others show on the disk.
func descriptorsOf(pid int) (count float64, err error) {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	descriptors, err := os.ReadDir(dir)
	for _, descriptor := range descriptors {
		if file, gone := os.Readlink(dir + descriptor.Name()); gone == nil && !strings.HasSuffix(file, ".sst") {
			count++
		}
	}
	return count, err
}

const stretches = 5

// trend is a gauge's typical value in each stretch of the readings.
func trend(readings []reading, gauge int) (typical [stretches]float64) {
	for i := range typical {
		var values []float64
		for _, r := range readings[i*len(readings)/stretches : (i+1)*len(readings)/stretches] {
			values = append(values, r[gauge])
		}
		typical[i] = spreadOf(values).typical
	}
	return typical
}

// flat passes over the first stretch, in which a new process still fills its caches.
func (g gauge) flat(typical [stretches]float64) bool {
	return typical[stretches-1] <= typical[1]*(1+g.share)+g.slack
}

func showFlatness(p page, readings []reading) error {
	if len(readings) < stretches {
		return fmt.Errorf("%d readings after the last kill are too few to judge; raise --endure", len(readings))
	}
	p.header(fmt.Sprint("The last process, over ", len(readings), " readings"), "In each fifth of its life", "Peak", "From the second to the last", "Goal")
	for i, g := range gauges {
		typical, peak := trend(readings, i), 0.0
		var shown []string
		for _, value := range typical {
			shown = append(shown, g.show(value))
		}
		for _, r := range readings {
			peak = max(peak, r[i])
		}
		p.row(g.name, strings.Join(shown, ", "), g.show(peak), judged(showTimes(typical[stretches-1]/typical[1]), g.flat(typical)),
			"at most "+g.show(typical[1]*(1+g.share)+g.slack))
	}
	return nil
}
