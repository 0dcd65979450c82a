package backend

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/cellpost/cellpost/agent/protocol"
)

// A journal is lines of a checksum, a space and a record in JSON. The first
// record is a snapshot, put in place by a rename; each later one is a commit.
const (
	journalFormat  = 1
	checksumDigits = 8
)

// ErrDamaged marks a FileStore that has lost more than a crash can explain.
var ErrDamaged = errors.New("the store is damaged")

type record struct {
	Format  int      `json:"format,omitempty"` // in the snapshot only
	Changes []Change `json:"changes"`
}

func checksum(body []byte) []byte {
	return fmt.Appendf(nil, "%0*x ", checksumDigits, crc32.ChecksumIEEE(body))
}

func encodeRecord(r record) ([]byte, error) {
	body, err := protocol.Marshal(r)
	if err != nil {
		return nil, err
	}
	return append(append(checksum(body), body...), '\n'), nil
}

// intactBody returns the JSON of a line that is whole and matches its checksum.
func intactBody(line []byte) ([]byte, bool) {
	line, whole := bytes.CutSuffix(line, []byte("\n"))
	if !whole || len(line) <= checksumDigits {
		return nil, false
	}
	body := line[checksumDigits+1:]
	return body, bytes.HasPrefix(line, checksum(body))
}

// parseJournal returns the changes in a journal. Each commit is synced before
// the next begins, so a crash can tear only the last line, which is skipped.
func parseJournal(journal []byte) ([]Change, error) {
	if len(journal) == 0 {
		return nil, fmt.Errorf("%w: it is empty", ErrDamaged)
	}
	var changes []Change
	number, unread := 0, len(journal)
	for line := range bytes.Lines(journal) {
		number++
		unread -= len(line)
		body, intact := intactBody(line)
		if !intact && number > 1 && unread == 0 {
			break
		}
		var r record
		err := json.Unmarshal(body, &r)
		if intact && number == 1 && r.Format > journalFormat {
			return nil, fmt.Errorf("it has format %d, and this version reads %d; upgrade", r.Format, journalFormat)
		}
		if !intact || err != nil || (number == 1) != (r.Format == journalFormat) {
			return nil, fmt.Errorf("%w at line %d; restore it, or move it aside to start afresh", ErrDamaged, number)
		}
		changes = append(changes, r.Changes...)
	}
	return changes, nil
}
