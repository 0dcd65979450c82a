package installer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"aead.dev/minisign"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/update"
	"github.com/cellpost/cellpost/agent/update/handover"
	"github.com/cellpost/cellpost/image/bundle"
	"github.com/cellpost/cellpost/image/slots"
	"github.com/cellpost/cellpost/testrig/harness"
)

const slotBytes = 3 << 20

var (
	public, private, _ = minisign.GenerateKey(rand.NewChaCha8([32]byte{1}))
	flashed            = bundle.Release{Version: "v1", Date: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), StoreFormat: 2}
	healthy            = protocol.Status{Link: protocol.LinkReady, Modem: protocol.ModemStatus{State: protocol.ModemReady}}
)

var must = harness.Must

func release(n int) bundle.Release {
	return bundle.Release{Version: fmt.Sprint("v", n), Date: flashed.Date.AddDate(0, 0, n-1), StoreFormat: flashed.StoreFormat}
}

// imageOf is of three pieces, and starts with the version.
func imageOf(version string) []byte { return bytes.Repeat([]byte(version), 1<<20+1000) }

func bundleOf(t *testing.T, r bundle.Release, key minisign.PrivateKey) []byte {
	var file bytes.Buffer
	must(t, bundle.Write(&file, bytes.NewReader(imageOf(r.Version)), r, key))
	return file.Bytes()
}

// machine is a card in files, a stand-in for the boot script, and an agent's status.
type machine struct {
	*testing.T
	*Installer
	dir      string
	status   func(up time.Duration) (protocol.Status, error)
	restarts int
	// writing hears of each write to the card before it is made.
	writing func(file string, p []byte, offset int64)
}

func always(status protocol.Status) func(time.Duration) (protocol.Status, error) {
	return func(up time.Duration) (protocol.Status, error) {
		status.UptimeSec = int64(up.Seconds())
		return status, nil
	}
}

// newMachine runs v1 in slot a, and has v0 in slot b.
func newMachine(t *testing.T) *machine {
	m := &machine{T: t, dir: t.TempDir(), status: always(healthy)}
	must(t, errors.Join(os.Mkdir(m.path("keys"), 0o755), os.Mkdir(m.path("record"), 0o700)))
	must(t, os.WriteFile(m.path("keys/update.pub"), []byte(public.String()), 0o644))
	for file, content := range map[string][]byte{"card": nil, "a": imageOf("v1"), "b": imageOf("v0")} {
		must(t, errors.Join(os.WriteFile(m.path(file), content, 0o600), os.Truncate(m.path(file), slotBytes)))
	}
	m.boot()
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.dir, name) }

func (m *machine) read(name string) []byte {
	content, err := os.ReadFile(m.path(name))
	must(m.T, err)
	return content
}

// watched insists that each write is synced before the next, so that a cut can
// cost only the last.
type watched struct {
	Partition
	m        *machine
	file     string
	unsynced bool
}

func (w *watched) WriteAt(p []byte, offset int64) (int, error) {
	if w.unsynced {
		w.m.Errorf("two writes to %s share a sync", w.file)
	}
	if w.unsynced = true; w.m.writing != nil {
		w.m.writing(w.file, p, offset)
	}
	return w.Partition.WriteAt(p, offset)
}

func (w *watched) Sync() error { w.unsynced = false; return nil }

func (m *machine) open(file string) Partition {
	partition, err := OpenPartition(m.path(file))
	must(m.T, err)
	w := &watched{Partition: partition, m: m, file: file}
	m.Cleanup(func() {
		if partition.Close(); w.unsynced {
			m.Errorf("the last write to %s is not synced", file)
		}
	})
	return w
}

// loads stands for U-Boot finding a superblock.
func (m *machine) loads(slot slots.Slot) bool {
	return !bytes.Contains(m.read(string(slot))[:2048], []byte{0})
}

// boot returns the version that runs, and fails if the boot script could take half of one.
func (m *machine) boot() string {
	m.Helper()
	card := m.open("card")
	state, err := slots.Read(card)
	must(m.T, err)
	order := []slots.Slot{state.Active, state.Active.Other()}
	if state.Tries > 0 {
		state.Tries--
		must(m.T, slots.Write(card, state))
		order = append([]slots.Slot{state.Trial}, order...)
	}
	for !m.loads(order[0]) {
		order = order[1:]
	}
	content := m.read(string(order[0]))
	running := flashed
	if running.Version = string(content[:2]); !bytes.HasPrefix(content, imageOf(running.Version)) {
		m.Fatalf("slot %s boots, and is not whole", order[0])
	}
	run, err := os.MkdirTemp("", "run") // short enough for a socket
	must(m.T, err)
	m.Cleanup(func() { os.RemoveAll(run) })
	booted := time.Now()
	m.Installer = &Installer{
		Card: card, Booted: order[0], Running: running, KeyDir: m.path("keys"), RecordDir: m.path("record"), RunDir: handover.Dir(run),
		OpenSlot: func(slot slots.Slot) (Partition, error) { return m.open(string(slot)), nil },
		Status:   func(context.Context) (protocol.Status, error) { return m.status(time.Since(booted)) },
		Restart:  func() error { m.restarts++; return nil },
		Log:      slog.New(slog.DiscardHandler),
	}
	must(m.T, errors.Join(m.Boot(), os.WriteFile(m.RunDir.Socket(), nil, 0o600)))
	return running.Version
}

// listen serves the socket. Its stop waits for the request that is being served.
func (m *machine) listen() (stop func()) {
	must(m.T, os.Remove(m.RunDir.Socket()))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: m.RunDir.Socket()})
	must(m.T, err)
	listener.SetUnlinkOnClose(false)
	served := make(chan error)
	go func() {
		var failures error
		for conn, err := listener.AcceptUnix(); err == nil; conn, err = listener.AcceptUnix() {
			failures = errors.Join(failures, m.Serve(m.Context(), conn))
		}
		served <- failures
	}()
	return func() {
		listener.Close()
		must(m.T, <-served)
	}
}

// offer goes through the agent's side and the socket.
func (m *machine) offer(file []byte, commandID string) *protocol.Error {
	path := filepath.Join(string(m.RunDir), "bundle")
	must(m.T, os.WriteFile(path, file, 0o600))
	defer m.listen()()
	_, failure := update.Update{Installer: m.RunDir, CommandID: commandID}.FromFile(m.Context(), path)
	return failure
}

func (m *machine) installs(n int) {
	m.Helper()
	if failure := m.offer(bundleOf(m.T, release(n), private), "up-1"); failure != nil {
		m.Fatal(failure)
	}
}

func (m *machine) boots(version string, state protocol.UpdateState) {
	m.Helper()
	if got := m.boot(); got != version {
		m.Fatalf("%s boots, want %s", got, version)
	}
	m.says(state)
}

func (m *machine) says(state protocol.UpdateState) {
	m.Helper()
	if news, _ := m.RunDir.News(); news.Status.State != state || m.RunDir.OnTrial() != (state == protocol.UpdateOnTrial) {
		m.Fatalf("the news is %+v and the marker %v, want %s", news, m.RunDir.OnTrial(), state)
	}
}
