package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	gammuProgram  = "/usr/bin/gammu-smsd"
	gammuSchema   = "/usr/share/doc/gammu-smsd/examples/sqlite.sql"
	sqliteProgram = "/usr/bin/sqlite3"
)

var gammu = peer{
	name:     "gammu-smsd, SQLite",
	packages: "gammu-smsd libdbd-sqlite3 sqlite3",
	needs:    []string{gammuProgram, gammuSchema, sqliteProgram, "/usr/lib/*/dbd/libdbdsqlite3.so"},
	start:    startGammu,
}

func startGammu(_ context.Context, s *stand) error {
	const name = "gammu.db"
	db, err := openSQLite(s, filepath.Join(s.dir, name))
	if err != nil {
		return err
	}
	// With a write-ahead log, watching the inbox does not lock gammu out. It still syncs.
	if _, err := db.query(".timeout 10000\nPRAGMA journal_mode = WAL;\n.read " + gammuSchema); err != nil {
		return err
	}
	s.submit = func(_ context.Context, messages []message) error {
		rows := make([]string, len(messages))
		for i, m := range messages {
			// gammu takes a row only once these times, in whole seconds, have passed.
			rows[i] = fmt.Sprintf("('%s', '%s', 'bench', 'no', '2000-01-01', '2000-01-01')", m.number, m.text)
		}
		_, err := db.query("INSERT INTO outbox (DestinationNumber, TextDecoded, CreatorID, DeliveryReport, SendingDateTime, SendingTimeOut) VALUES " + strings.Join(rows, ",") + ";")
		return err
	}
	s.largestBurst = 20 // it stalls once the modem says that its memory is full
	go watchInbox(s, db)
	return s.runPeer([]string{
		"[gammu]", "device = " + s.port, fmt.Sprint("connection = at", uart.baud),
		"[smsd]", "service = sql", "driver = sqlite3", "dbdir = " + s.dir, "database = " + name,
		"logfile = " + filepath.Join(s.dir, "gammu.log"),
		"loopsleep = 0", "commtimeout = 0", "receivefrequency = 0", "statusfrequency = 0",
		"checksecurity = 1", "checkbattery = 0", "checksignal = 0", "checknetwork = 0",
	}, gammuProgram)
}

// watchInbox polls until the database closes, since nothing announces a commit.
func watchInbox(s *stand, db *sqlite) {
	interval := unix.NsecToTimespec((250 * time.Microsecond).Nanoseconds()) // finer than time.Sleep
	for lastID := "0"; ; _ = unix.Nanosleep(&interval, nil) {
		at := time.Now()
		rows, err := db.query("SELECT ID, SenderNumber, TextDecoded FROM inbox WHERE ID > " + lastID + " ORDER BY ID;")
		if err != nil {
			s.handedOff.fail(err)
			return
		}
		for _, columns := range rows {
			lastID = columns[0]
			s.handedOff.record(message{number: columns[1], text: columns[2]}.key(), at)
		}
	}
}

// sqlite is one long-lived shell, so that no process start is counted against gammu.
type sqlite struct {
	mu     sync.Mutex
	input  io.Writer
	output *bufio.Scanner
}

func openSQLite(s *stand, path string) (*sqlite, error) {
	shell := exec.Command(sqliteProgram, "-batch", "-bail", "-init", "/dev/null", path)
	input, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := shell.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &sqlite{input: input, output: bufio.NewScanner(output)}, s.runGroup(shell)
}

func (db *sqlite) query(statements string) (rows [][]string, err error) {
	const end = "end-of-answer"
	db.mu.Lock()
	defer db.mu.Unlock()
	if _, err := fmt.Fprintf(db.input, "%s\n.print %s\n", statements, end); err != nil {
		return nil, err
	}
	for db.output.Scan() {
		if db.output.Text() == end {
			return rows, nil
		}
		rows = append(rows, strings.Split(db.output.Text(), "|"))
	}
	return nil, errors.New("sqlite3 has ended")
}
