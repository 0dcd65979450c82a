package main

import (
	"fmt"
	"io"
	"strings"
	"time"
)

const (
	megabyte = 1e6
	// absent fills a cell that has no figure.
	absent = "-"
)

// page is where a section writes.
type page struct{ io.Writer }

func (p page) note(format string, args ...any) { fmt.Fprintf(p, "\n"+format+"\n", args...) }

func (p page) header(columns ...string) {
	fmt.Fprintln(p)
	p.row(columns...)
	fmt.Fprintln(p, strings.Repeat("|---", len(columns))+"|")
}

func (p page) row(cells ...string) { fmt.Fprintln(p, "| "+strings.Join(cells, " | ")+" |") }

func showSeconds(seconds float64) string {
	return showTime(time.Duration(seconds * float64(time.Second)))
}

func showTime(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	if d.Abs() < time.Millisecond/10 {
		return fmt.Sprintf("%.3f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
}

func showRate(perSecond float64) string {
	if perSecond >= 100 {
		return fmt.Sprintf("%.0f/s", perSecond)
	}
	return fmt.Sprintf("%.1f/s", perSecond)
}

func showBytes(count float64) string {
	switch {
	case count >= 10*megabyte:
		return fmt.Sprintf("%.1f MB", count/megabyte)
	case count >= megabyte:
		return fmt.Sprintf("%.2f MB", count/megabyte)
	case count >= 1000:
		return fmt.Sprintf("%.1f kB", count/1000)
	}
	return fmt.Sprintf("%.0f B", count)
}

// judged marks a figure that has a goal.
func judged(figure string, met bool) string {
	if met {
		return figure + ", met"
	}
	return figure + ", **missed**"
}

func showShare(share float64) string { return fmt.Sprintf("%.3f%%", 100*share) }

// winning marks a peer's figure that is better than cellpost's.
func winning(figure string, wins bool) string {
	if wins {
		return figure + ", **wins**"
	}
	return figure
}

func showTimes(ratio float64) string {
	if ratio >= 100 {
		return fmt.Sprintf("%.0f×", ratio)
	}
	return fmt.Sprintf("%.3g×", ratio)
}
