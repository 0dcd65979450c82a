package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

const smstoolsProgram = "/usr/sbin/smsd"

var smstools = peer{
	name:     "smstools (no sync)",
	packages: "smstools inotify-tools",
	needs:    []string{smstoolsProgram, "/usr/bin/inotifywait"},
	start:    startSmstools,
}

func startSmstools(_ context.Context, s *stand) error {
	path := func(name string) string { return filepath.Join(s.dir, name) }
	settings := []string{
		"devices = modem", "logfile = " + path("smsd.log"), "loglevel = 4",
		"infofile = " + path("smsd.working"), "pidfile = " + path("smsd.pid"),
		"delaytime = 0", "delaytime_mainprocess = 1", "notifier = yes", "trust_outgoing = yes",
	}
	for _, spool := range []string{"outgoing", "checked", "incoming"} {
		if err := os.Mkdir(path(spool), 0o700); err != nil {
			return err
		}
		settings = append(settings, spool+" = "+path(spool))
	}
	settings = append(settings,
		"[modem]", "device = "+s.port, fmt.Sprint("baudrate = ", uart.baud), "incoming = yes", "memory_start = 0",
		"check_memory_method = 31", "check_network = 0", "poll_faster = 100", "status_signal_quality = no",
		"pre_init = no", "select_pdu_mode = no", "detect_message_routing = no", "detect_unexpected_input = no",
		// Without pre_init, echo would double the bytes on the line.
		"init = ATE0",
	)
	s.submit = func(_ context.Context, messages []message) error { return spoolOut(messages, s.dir, path("outgoing")) }
	if err := watchSpool(s, path("incoming")); err != nil {
		return err
	}
	return s.runPeer(settings, smstoolsProgram, "-t")
}

// spoolOut renames each file into place, as trust_outgoing requires.
func spoolOut(messages []message, draftDir, spool string) error {
	for _, m := range messages {
		name := rand.Text()
		draft := filepath.Join(draftDir, name)
		if err := os.WriteFile(draft, fmt.Appendf(nil, "To: %s\n\n%s", strings.TrimPrefix(m.number, "+"), m.text), 0o600); err != nil {
			return err
		}
		if err := os.Rename(draft, filepath.Join(spool, name)); err != nil {
			return err
		}
	}
	return nil
}

func watchSpool(s *stand, spool string) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	s.atClose(func() { watcher.Close() })
	go func() {
		taken := map[string]bool{}
		for event := range watcher.Events {
			if !event.Has(fsnotify.Write) || taken[event.Name] {
				continue
			}
			at := time.Now()
			if m, whole := readSpooled(event.Name); whole {
				taken[event.Name] = true
				s.handedOff.record(m.key(), at)
			}
		}
	}()
	return watcher.Add(spool)
}

// readSpooled reports false for a lock file, or one that is still being written.
func readSpooled(path string) (m message, whole bool) {
	content, _ := os.ReadFile(path) // a lock file may be gone already
	headers, text, _ := strings.Cut(string(content), "\n\n")
	_, err := fmt.Sscanf(headers, "From: %s", &m.number)
	return message{number: "+" + m.number, text: text}, err == nil && text != ""
}
