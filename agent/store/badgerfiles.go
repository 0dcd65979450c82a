package store

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"iter"
	"os"

	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
	"github.com/dgraph-io/ristretto/v2/z"
)

// What Badger v4 writes but does not export.
const (
	logHeaderBytes = 20
	versionBytes   = 8 // at the end of each key
	metaDeleted    = 1 << 0
	metaInCommit   = 1 << 6
	metaEndsCommit = 1 << 7
	maxKeyBytes    = 1024 // ours are shorter
)

// rawEntry is one version of one key, read from a file without opening Badger.
type rawEntry struct {
	key, value []byte
	version    uint64
	deleted    bool
	endsCommit bool // a marker, not data
	afterTear  bool // Badger would not have read this far
}

// logEntries yields every entry of a log whose checksum holds, searching on
// past those whose checksum does not.
func logEntries(log []byte) iter.Seq[rawEntry] {
	return func(yield func(rawEntry) bool) {
		torn := false
		for at := logHeaderBytes; at < len(log); {
			entry, size := logEntry(log[at:])
			if size == 0 {
				torn = true
				at++
				continue
			}
			entry.afterTear = torn
			if !yield(entry) {
				return
			}
			at += size
		}
	}
}

// logEntry reads: meta, user meta, the lengths of key and value, an expiry,
// key, value, and a CRC-32C of all that. The size is 0 if there is no entry.
func logEntry(data []byte) (entry rawEntry, size int) {
	if len(data) < 2 || data[0]&(metaInCommit|metaEndsCommit) == 0 || data[1] != 0 {
		return entry, 0
	}
	at := 2
	var fields [3]uint64
	for i := range fields {
		value, n := binary.Uvarint(data[at:])
		if n <= 0 {
			return entry, 0
		}
		fields[i], at = value, at+n
	}
	keyLength, valueLength, expiry := fields[0], fields[1], fields[2]
	if keyLength <= versionBytes || keyLength > maxKeyBytes || valueLength > maxCommitBytes || expiry != 0 {
		return entry, 0
	}
	keyEnd := at + int(keyLength)
	end := keyEnd + int(valueLength)
	if end+crc32.Size > len(data) || crc32.Checksum(data[:end], y.CastagnoliCrcTable) != binary.BigEndian.Uint32(data[end:]) {
		return entry, 0
	}
	key := data[at:keyEnd]
	return rawEntry{
		key: y.ParseKey(key), value: data[keyEnd:end], version: y.ParseTs(key),
		deleted: data[0]&metaDeleted != 0, endsCommit: data[0]&metaEndsCommit != 0,
	}, end + crc32.Size
}

// withTable opens one table for reading. Badger panics on some kinds of damage.
func withTable(dir string, id int, use func(*table.Table) error) (err error) {
	file, err := z.OpenMmapFile(table.NewFilename(uint64(id), dir), os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close(-1) // not the table's own Close, which deletes it
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("table %d is malformed", id)
		}
	}()
	opened, err := table.OpenTable(file, table.Options{BlockSize: 4 << 10, Compression: options.Snappy, ChkMode: options.OnBlockRead})
	if err != nil {
		return err
	}
	return use(opened)
}

func verifyTable(dir string, id int) (newest uint64, err error) {
	err = withTable(dir, id, func(t *table.Table) error {
		newest = t.MaxVersion()
		return t.VerifyChecksum()
	})
	return newest, err
}

// tableEntries yields the entries of each block that can be read. Damage to the
// index, or to the last block, costs the whole table.
func tableEntries(dir string, id int) iter.Seq[rawEntry] {
	return func(yield func(rawEntry) bool) {
		_ = withTable(dir, id, func(t *table.Table) error {
			starts := t.KeySplits(int(t.KeyCount()), nil)
			for i, start := range starts {
				for _, entry := range blockEntries(t, start, starts[i+1:]) {
					if !yield(entry) {
						return nil
					}
				}
			}
			return nil
		})
	}
}

// blockEntries reads from one block's first key up to the next block's.
func blockEntries(t *table.Table, start string, later []string) (found []rawEntry) {
	defer func() { _ = recover() }() // Badger trusts a block's lengths before its checksum
	entries := t.NewIterator(table.NOCACHE)
	defer entries.Close()
	for entries.Seek([]byte(start)); entries.Valid() && (len(later) == 0 || y.CompareKeys(entries.Key(), []byte(later[0])) < 0); entries.Next() {
		key, value := y.Copy(entries.Key()), entries.ValueCopy()
		found = append(found, rawEntry{key: y.ParseKey(key), value: value.Value, version: y.ParseTs(key), deleted: value.Meta&metaDeleted != 0})
	}
	return found
}
