package store

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cellpost/cellpost/agent/protocol"
	_ "github.com/cellpost/cellpost/testrig/seeded"
)

// Plain has each kind of field that the tables' records have.
type Plain struct {
	Text    string   `json:"text"`
	Data    []byte   `json:"data,omitzero"`
	Signed  int64    `json:"signed,omitempty"`
	Count   uint64   `json:"count"`
	Late    *byte    `json:"late,omitempty"`
	Lanes   [3]int   `json:"lanes"`
	Names   []string `json:"names"`
	Failure *protocol.Error
	ByName  map[string]bool
}

type mixed struct {
	Plain
	At  time.Time       `json:"at,omitzero"`
	Raw json.RawMessage `json:"raw"`
}

var mixtures = NewTable[mixed]("mixed")

// Records are written by encoding/json, and read by another decoder.
func TestARecordReadsAsTheStandardDecoderWouldReadIt(t *testing.T) {
	s := open(t, t.TempDir())
	defer s.Close()
	rapid.Check(t, func(t *rapid.T) {
		written := mixed{Plain: rapid.Make[Plain]().Draw(t, "fields")}
		written.Text += string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes that need not be UTF-8"))
		zone := time.FixedZone("", 15*60*rapid.IntRange(-48, 56).Draw(t, "quarter hours"))
		written.At = time.UnixMilli(rapid.Int64Range(0, 1<<42).Draw(t, "time")).In(zone)
		written.Raw, _ = protocol.Marshal(written.Plain)

		var got, want mixed
		text, _ := protocol.Marshal(written)
		if err := json.Unmarshal(text, &want); err != nil {
			t.Fatal(err)
		}
		err := s.View(func(tx *Tx) { mixtures.Put(tx, "", written); got, _ = mixtures.Get(tx, "") })
		sameTime := got.At.Format(time.RFC3339Nano) == want.At.Format(time.RFC3339Nano)
		if got.At = want.At; err != nil || !sameTime || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s\nread as %#v, %v", text, got, err)
		}
	})
}
