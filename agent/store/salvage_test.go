package store

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func valueOf(key string) string { return fmt.Sprintf("%s=%x", key, rand.NewPCG(0, 0).Uint64()) }

// usedStore has 2,000 records in a table and 200 more in its log.
func usedStore(t *testing.T) string {
	dir := t.TempDir()
	s := open(t, dir)
	for i := range 2200 {
		if i == 2000 {
			must(t, s.Close())
			s = open(t, dir)
		}
		put(t, s, fmt.Sprint(i), valueOf(fmt.Sprint(i)))
	}
	defer s.Close()
	return crashCopy(t, dir)
}

func rewrite(pattern string, edit func([]byte) []byte) func(*testing.T, string) {
	return func(t *testing.T, dir string) {
		paths, _ := filepath.Glob(filepath.Join(dir, storeDir, pattern))
		path := paths[len(paths)-1]
		content, err := os.ReadFile(path)
		must(t, err)
		if content = edit(content); content == nil {
			must(t, os.Remove(path))
			return
		}
		must(t, os.WriteFile(path, content, 0o600))
	}
}

func TestDamageIsReportedKeptAsideAndSalvaged(t *testing.T) {
	used := usedStore(t)
	remove := func([]byte) []byte { return nil }
	flip := func(at func([]byte) int) func([]byte) []byte {
		return func(b []byte) []byte { b[at(b)] ^= 0x55; return b }
	}
	record := func(key string) func([]byte) int {
		return func(b []byte) int { return bytes.Index(b, []byte(valueOf(key))) }
	}
	for name, c := range map[string]struct {
		harm    func(*testing.T, string)
		atLeast int
	}{
		"a byte of a table":       {rewrite("*.sst", flip(func(b []byte) int { return len(b) / 4 })), 2000},
		"the end of a table":      {rewrite("*.sst", func(b []byte) []byte { return b[:len(b)-9] }), 200},
		"a table is gone":         {rewrite("*.sst", remove), 200},
		"a byte in mid-log":       {rewrite("*.mem", flip(record("2100"))), 2199},
		"the last commit":         {rewrite("*.mem", flip(record("2199"))), 2199},
		"the log is gone":         {rewrite("*.mem", remove), 2000},
		"the manifest is gone":    {rewrite("MANIFEST", remove), 2200},
		"the manifest is cut":     {rewrite("MANIFEST", func(b []byte) []byte { return b[:len(b)-3] }), 2200},
		"the manifest is garbage": {rewrite("MANIFEST", func([]byte) []byte { return []byte("garbage garbage") }), 2200},
		"the key registry":        {rewrite("KEYREGISTRY", flip(func(b []byte) int { return len(b) - 2 })), 2200},
		"the format file":         {rewrite(formatFile, func([]byte) []byte { return []byte{0, 1} }), 2200},
	} {
		t.Run(name, func(t *testing.T) {
			dir := crashCopy(t, used)
			c.harm(t, dir)
			s := open(t, dir)
			if _, salvaged := s.Damage(); !salvaged || len(s.DamagedCopies()) != 1 {
				t.Errorf("salvaged %v, copies %v", salvaged, s.DamagedCopies())
			}
			saved := contents(t, s)
			if len(saved) < c.atLeast {
				t.Errorf("saved %d records, want %d or more", len(saved), c.atLeast)
			}
			for key, value := range saved {
				if value != valueOf(key) {
					t.Fatalf("record %q came back as %q", key, value)
				}
			}
			put(t, s, "0", "newer")
			must(t, s.Repaired())
			must(t, s.Close())
			s = open(t, dir)
			defer s.Close()
			if _, again := s.Damage(); again || contents(t, s)["0"] != "newer" {
				t.Errorf("the salvaged store does not work: damaged %v", again)
			}
		})
	}

	t.Run("a torn last commit and empty files are no damage", func(t *testing.T) {
		dir := crashCopy(t, used)
		rewrite("*.mem", flip(record("2199")))(t, dir)
		rewrite(witnessFile, remove)(t, dir)
		for _, name := range []string{"00009.mem", "000009.vlog"} {
			must(t, os.WriteFile(filepath.Join(dir, storeDir, name), nil, 0o600))
		}
		s := open(t, dir)
		defer s.Close()
		if cause, salvaged := s.Damage(); salvaged || len(contents(t, s)) != 2199 {
			t.Errorf("%d records, damage %q", len(contents(t, s)), cause)
		}
	})
}

func FuzzLogEntries(f *testing.F) {
	f.Add(append(make([]byte, logHeaderBytes), 0x40, 0, 9, 1, 0, 'k', 1, 2, 3, 4, 5, 6, 7, 8, 'v', 0, 0, 0, 0))
	f.Fuzz(func(t *testing.T, log []byte) {
		for entry := range logEntries(log) {
			if len(entry.key) == 0 || !bytes.Contains(log, entry.value) {
				t.Errorf("invented %+v", entry)
			}
		}
	})
}
