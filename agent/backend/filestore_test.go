package backend_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/cellpost/cellpost/agent/backend"
	"github.com/cellpost/cellpost/agent/protocol"
)

func position(seq uint64) map[string]uint64 { return map[string]uint64{"e": seq} }

func commit(t *testing.T, store backend.Store, change backend.Change) {
	t.Helper()
	change.DeviceID = "gw"
	must(t, store.Commit([]backend.Change{change}))
}

func wantState(t *testing.T, store backend.Store, want backend.GatewayState) {
	t.Helper()
	states, err := store.Load()
	must(t, err)
	if !reflect.DeepEqual(states["gw"], want) {
		t.Fatalf("the store holds %+v, want %+v", states["gw"], want)
	}
}

func journalOf(t *testing.T, dir string) []byte {
	t.Helper()
	journal, err := os.ReadFile(filepath.Join(dir, "journal"))
	must(t, err)
	return journal
}

func dirWith(t *testing.T, journal []byte) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "journal"), journal, 0o600))
	return dir
}

func TestFileStoreKeepsOrderAcrossReopening(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "yet")
	store := openStore(t, dir)
	commit(t, store, backend.Change{Commands: []protocol.Command{{ID: "c"}, {ID: "b"}, {ID: "a"}}})
	commit(t, store, backend.Change{Positions: position(7), Commands: []protocol.Command{{ID: "c", Epoch: "e"}}, Answered: []string{"b"}})
	for range 2 { // from the commits, then from the snapshot
		must(t, store.Close())
		store = openStore(t, dir)
		wantState(t, store, backend.GatewayState{Positions: position(7), Pending: []protocol.Command{{ID: "c", Epoch: "e"}, {ID: "a"}}})
	}
}

func TestFileStoreRefusesASecondOpenerAndUseAfterClose(t *testing.T) {
	dir := t.TempDir()
	store := openStore(t, dir)
	if _, err := backend.OpenFileStore(dir); !errors.Is(err, backend.ErrLocked) {
		t.Errorf("a second opener got %v", err)
	}
	must(t, store.Close())
	if err := store.Commit(nil); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("a commit after Close got %v", err)
	}
}

func TestTornCommitIsUndoneWhole(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	store := openStore(t, dir)
	before := backend.GatewayState{Positions: position(1), Pending: []protocol.Command{{ID: "a"}}}
	commit(t, store, backend.Change{Positions: before.Positions, Commands: before.Pending})
	intact := len(journalOf(t, dir))
	commit(t, store, backend.Change{Positions: position(2), Answered: []string{"a"}})
	journal := journalOf(t, dir)

	for cut := intact; cut < len(journal); cut++ {
		torn := dirWith(t, append(journal[:cut:cut], make([]byte, cut%3)...))
		store := openStore(t, torn)
		wantState(t, store, before)
		commit(t, store, backend.Change{Positions: position(3), Answered: []string{"a"}})
		must(t, store.Close())
		wantState(t, openStore(t, torn), backend.GatewayState{Positions: position(3)})
	}
}

func TestDamageIsRefusedAndLeftInPlace(t *testing.T) {
	dir := t.TempDir()
	store := openStore(t, dir)
	snapshot := journalOf(t, dir)
	commit(t, store, backend.Change{Positions: position(1)})
	commit(t, store, backend.Change{Positions: position(2)})
	for name, journal := range map[string][]byte{
		"empty":          {},
		"short snapshot": snapshot[:len(snapshot)-2],
		"no snapshot":    journalOf(t, dir)[len(snapshot):],
		"earlier commit": bytes.Replace(journalOf(t, dir), []byte(`"e":1`), []byte(`"e":9`), 1),
	} {
		damaged := dirWith(t, journal)
		if _, err := backend.OpenFileStore(damaged); !errors.Is(err, backend.ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
		if !bytes.Equal(journalOf(t, damaged), journal) {
			t.Errorf("%s: the journal was altered", name)
		}
	}
}

func TestCostOfAnEventIgnoresPendingCommands(t *testing.T) {
	growth := func(pending int) int {
		dir := t.TempDir()
		store := openStore(t, dir)
		commands := make([]protocol.Command, pending)
		for i := range commands {
			commands[i].ID = fmt.Sprint(i)
		}
		commit(t, store, backend.Change{Commands: commands})
		before := journalOf(t, dir)
		commit(t, store, backend.Change{Positions: position(1), Answered: []string{"0"}})
		return len(bytes.TrimPrefix(journalOf(t, dir), before))
	}
	if few, many := growth(1), growth(10000); few != many {
		t.Errorf("an event wrote %d bytes with one command pending, and %d with many", few, many)
	}
}

func TestJournalDoesNotGrowWithoutEnd(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	store := openStore(t, dir)
	bulky := protocol.Command{ID: "a", Payload: encode(strings.Repeat("x", 60000))}
	for seq := range uint64(60) {
		commit(t, store, backend.Change{Commands: []protocol.Command{bulky}})
		commit(t, store, backend.Change{Positions: position(seq + 1), Answered: []string{"a"}})
	}
	if size := len(journalOf(t, dir)); size > 2<<20 {
		t.Errorf("the journal has %d bytes", size)
	}
	must(t, store.Close())
	wantState(t, openStore(t, dir), backend.GatewayState{Positions: position(60)})
}
