package pdu_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/pdu"
)

// The cases come from other projects under their own licences, so they are kept
// outside this repository.
const casesFile = "../../../shared/pdus/cases.jsonl"

type fieldCase struct {
	Name, Type, From, Recipient, Text string
	PDUs                              []string
	DataHex                           *string `json:"data_hex"`
	SentAt                            string  `json:"sent_at"`
	MR, Status                        byte
	Complete                          bool
}

func TestPDUsFromTheField(t *testing.T) {
	lines, err := os.ReadFile(casesFile)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the collection of PDUs is not installed")
	}
	if err != nil || len(lines) == 0 {
		t.Fatalf("read %d bytes of cases: %v", len(lines), err)
	}
	for line := range bytes.Lines(lines) {
		var c fieldCase
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		t.Run(c.Name, c.check)
	}
}

func (c fieldCase) check(t *testing.T) {
	if c.Type == "malformed" {
		if _, err := pdu.Decode(c.PDUs[0]); err == nil {
			t.Error("a malformed PDU was decoded")
		}
		return
	}
	var parts []pdu.Message
	for _, hexPDU := range c.PDUs {
		parts = append(parts, mustDecode(t, hexPDU))
	}
	first, content := parts[0], pdu.Join(parts)
	kinds := map[pdu.Kind]string{pdu.KindDeliver: "deliver", pdu.KindSubmit: "submit", pdu.KindStatusReport: "status_report"}
	want(t, "kind", kinds[first.Kind], c.Type)
	want(t, "address", first.Address, c.From+c.Recipient)
	want(t, "time", formatTime(first.Time), c.SentAt)
	want(t, "complete", max(1, valueOf(first.Concat).Total) == len(parts), c.Complete)
	if first.Kind == pdu.KindStatusReport {
		want(t, "reference", first.Reference, c.MR)
		want(t, "status", byte(first.Status), c.Status)
		return
	}
	want(t, "8-bit", content.Encoding == pdu.EightBit, c.DataHex != nil)
	want(t, "data", fmt.Sprintf("%X", content.Data), valueOf(c.DataHex))
	want(t, "text", content.Text, c.Text)
}

func formatTime(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Format("2006-01-02T15:04:05-07:00")
}
