package main

import (
	"fmt"
	"strings"
	"time"
)

const (
	megabyte = 1e6
	// absent fills a cell that has no figure.
	absent = "-"
)

func note(format string, args ...any) { fmt.Printf("\n"+format+"\n", args...) }

func header(columns ...string) {
	fmt.Println()
	row(columns...)
	fmt.Println(strings.Repeat("|---", len(columns)) + "|")
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func showTime(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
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
	case count >= megabyte:
		return fmt.Sprintf("%.1f MB", count/megabyte)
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
