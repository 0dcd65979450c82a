package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
)

// damage says why a store cannot be trusted.
type damage string

func (d damage) Error() string { return string(d) }

func damaged(format string, args ...any) error { return damage(fmt.Sprintf(format, args...)) }

// inspect looks for damage before Badger does, since Badger would cut a log at
// its first bad entry, and delete or skip tables, without a word. It relies on
// each commit's version being one more than the last.
func inspect(dir string) error {
	if err := removeScraps(dir); err != nil {
		return err
	}
	newest, err := inspectTables(dir)
	if err != nil {
		return err
	}
	for _, id := range fileIDs(dir, ".mem") {
		name := fmt.Sprintf("%05d.mem", id)
		log, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		for entry := range logEntries(log) {
			// A cut may tear the one commit that was under way, and no later one.
			if entry.version > newest+1 {
				return damaged("commits are missing before or within %s", name)
			}
			if entry.endsCommit && !entry.afterTear {
				newest = max(newest, entry.version)
			}
		}
	}
	if synced := attested(dir).Version; synced > newest {
		return damaged("its last %d commits are missing", synced-newest)
	}
	return nil
}

// removeScraps deletes files that hold nothing of ours and that a cut can
// leave in a state that fails badger.Open: empty logs, and the value log with
// its statistics, which is never used.
func removeScraps(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		kind := filepath.Ext(entry.Name())
		if kind == ".vlog" || entry.Name() == "DISCARD" || kind == ".mem" && info.Size() <= logHeaderBytes {
			if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// inspectTables verifies every table of the manifest, and returns their newest version.
func inspectTables(dir string) (newest uint64, err error) {
	file, err := os.Open(filepath.Join(dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		if len(fileIDs(dir, ".sst")) > 0 {
			return 0, damaged("its manifest is missing")
		}
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer file.Close()
	manifest, _, err := badger.ReplayManifestFile(file, 0, badger.DefaultOptions(dir).WithLogger(nil))
	if err != nil {
		return 0, damaged("its manifest is unreadable: %v", err)
	}
	for id := range manifest.Tables {
		version, err := verifyTable(dir, int(id))
		if err != nil && isEnvironment(err) {
			return 0, err
		}
		if err != nil {
			return 0, damaged("table %d is unreadable", id)
		}
		newest = max(newest, version)
	}
	return newest, nil
}
