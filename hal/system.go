// Package hal is cellpost's only contact with hardware: the modem's serial
// port, USB device and network interface, the power key, and what the Pi knows
// of its supply, clock and card.
//
// It promises that:
//   - a wedged device cannot hold a caller: opening, writing, closing and
//     resetting are all bounded in time, and only Read waits;
//   - a device is looked up anew at each use, so it may return under any name;
//   - opening a port discards none of its input, and no child process
//     inherits it;
//   - taking the pins presses nothing, and they are biased to rest when the
//     kernel takes them back;
//   - missing hardware is an answer ("", false, ErrNoPort), never a panic.
//
// It decides nothing: when to reset or to press is the caller's business.
package hal

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// System is the machine that the agent runs on.
type System struct {
	// Root is where /sys, /proc, /run and /dev are looked for; "" is "/".
	// Paths that a caller names are used as they are.
	Root string
}

func (s System) path(elem ...string) string {
	if s.Root == "" {
		return filepath.Join("/", filepath.Join(elem...))
	}
	return filepath.Join(s.Root, filepath.Join(elem...))
}

// entries returns the paths in dir whose names start with prefix, sorted.
func entries(dir, prefix string) []string {
	found, _ := os.ReadDir(dir) // a missing directory has no entries
	var paths []string
	for _, entry := range found {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// attribute reads a small kernel file; "" if it cannot be read.
func attribute(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.Trim(string(text), " \t\n\x00")
}

// number reads a kernel file that holds one unsigned number.
func number(dir, name string, base int) (uint64, bool) {
	n, err := strconv.ParseUint(attribute(dir, name), base, 64)
	return n, err == nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// nearestExisting returns path, or the closest of its ancestors that exists.
func nearestExisting(path string) string {
	for !exists(path) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return path
}

// notify leaves a signal in a channel of capacity 1, unless one waits there.
func notify(changed chan<- struct{}) {
	select {
	case changed <- struct{}{}:
	default:
	}
}
