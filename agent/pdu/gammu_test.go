package pdu_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/pdu"
)

// Debian installs python3-gammu for this interpreter only.
const systemPython = "/usr/bin/python3"

const gammuScript = `
import gammu, json, sys
parts = [gammu.DecodePDU(bytes.fromhex("00" + line)) for line in sys.stdin]
json.dump([dict(p, Validity=p["SMSC"]["Validity"]) for p in parts], sys.stdout, default=str)
`

type gammuPart struct {
	Number, Text, Type, Validity string
	Class                        int
	UDH                          struct{ ID8bit, PartNumber, AllParts int }
}

// A round trip cannot show a mistake that our encoder and decoder share.
func TestGammuReadsWhatWeEncode(t *testing.T) {
	if err := exec.Command(systemPython, "-c", "import gammu").Run(); err != nil {
		if os.Getenv("CELLPOST_NO_SKIP") != "" {
			t.Fatalf("needs python3-gammu: %v", err)
		}
		t.Skip("python3-gammu is not installed")
	}
	for name, submit := range map[string]pdu.Submit{
		"alphabet":      {To: "+15555550123", Text: gsmCharacters},
		"spare bits":    {To: "1234", Text: "seven77"},
		"last is at":    {To: "12345", Text: "mail me@"},
		"flash":         {To: "0207946", Text: "Gate open", Flash: true, Validity: 72 * time.Hour},
		"flash UCS-2":   {To: "0207946", Text: "Привет", Flash: true},
		"long":          {To: "+15555550123", Text: strings.Repeat(gsmCharacters, 3), ConcatReference: 200},
		"long escapes":  {To: "+15555550123", Text: strings.Repeat("€", 200), Validity: 72 * time.Hour},
		"long UCS-2":    {To: "+15555550123", Text: strings.Repeat("你好, κόσμε! ", 20), ConcatReference: 1},
		"long of emoji": {To: "+15555550123", Text: strings.Repeat("😁", 80), ConcatReference: 2},
	} {
		t.Run(name, func(t *testing.T) {
			parts := decodeWithGammu(t, mustEncode(t, submit))
			var text strings.Builder
			for i, part := range parts {
				// The binding counts an escape as a character, and so returns
				// stale memory after the text's terminator.
				terminated, _, _ := strings.Cut(part.Text, "\x00")
				text.WriteString(terminated)
				want(t, "type", part.Type, "Submit")
				want(t, "number", part.Number, submit.To)
				want(t, "class 0", part.Class == 0, submit.Flash)
				want(t, "validity "+part.Validity+" is 3 days", part.Validity == "3D", submit.Validity != 0)
				if len(parts) > 1 {
					want(t, "reference", part.UDH.ID8bit, int(submit.ConcatReference))
					want(t, "index", part.UDH.PartNumber, i+1)
					want(t, "total", part.UDH.AllParts, len(parts))
				}
			}
			want(t, "text", text.String(), submit.Text)
		})
	}
}

func decodeWithGammu(t *testing.T, tpdus [][]byte) []gammuPart {
	t.Helper()
	var lines, complaints strings.Builder
	for _, tpdu := range tpdus {
		fmt.Fprintf(&lines, "%X\n", tpdu)
	}
	python := exec.CommandContext(t.Context(), systemPython, "-c", gammuScript)
	python.Stdin, python.Stderr = strings.NewReader(lines.String()), &complaints
	output, err := python.Output()
	if err != nil {
		t.Fatalf("gammu: %v\n%s", err, &complaints)
	}
	var parts []gammuPart
	if err := json.Unmarshal(output, &parts); err != nil {
		t.Fatal(err)
	}
	return parts
}
