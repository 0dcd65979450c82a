package main

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"github.com/cellpost/cellpost/agent/redact"
)

// routine are the commands of the gateway's probes and sweeps, which would bury the rest.
var routine = regexp.MustCompile(`^AT(\+(CNMI\?|CPIN\?|CREG\?|CEREG\?|CSQ|COPS\?|CPSI\?|CPMS=.*))?$`)

// transcript prints what happens, a line at a time, from any goroutine.
type transcript struct {
	mu      sync.Mutex
	out     io.Writer
	showing bool
	// hiding lasts from a routine command to its result.
	hiding bool
}

func (t *transcript) mute()   { t.set(false) }
func (t *transcript) unmute() { t.set(true) }

func (t *transcript) set(showing bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.showing = showing
}

func (t *transcript) say(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintln(t.out, text)
}

func (t *transcript) line(from, text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.print(from, text)
}

func (t *transcript) print(from, text string) {
	if t.showing {
		fmt.Fprintf(t.out, "  %-8s %s\n", from, redact.Printable(text))
	}
}

// Write takes the gateway's log.
func (t *transcript) Write(record []byte) (int, error) {
	t.line("log", strings.TrimSpace(string(record)))
	return len(record), nil
}

func (t *transcript) serial(fromHost bool, data []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.NewReplacer("\x1a", "\r<Ctrl-Z>", "\x1b", "").Replace(string(data))
	for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		switch {
		case fromHost:
			if t.hiding = routine.MatchString(line); !t.hiding {
				t.print("to AT", line)
			}
		case t.hiding:
			t.hiding = line != "OK" && !strings.Contains(line, "ERROR")
		default:
			t.print("from AT", line)
		}
	}
}
