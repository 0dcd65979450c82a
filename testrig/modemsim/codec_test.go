package modemsim

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"
)

func TestDeliverPDUs(t *testing.T) {
	const prefix, number, stamp = "07915155109099F9", "0B915155100021F3", "62304021030049"
	at := time.Date(2026, time.March, 4, 12, 30, 0, 0, time.FixedZone("", -14*15*60))
	for _, c := range []struct{ from, text, want string }{
		{"+15550100123", "€", "04" + number + "0000" + stamp + "029B32"},
		{"+15550100123", "😀", "04" + number + "0008" + stamp + "04D83DDE00"},
		{"hello", "", "0409D0E8329BFD06" + "0000" + stamp + "00"},
		{"5550", "@", "0404815505" + "0000" + stamp + "0100"},
		{"+15550100123", strings.Repeat("@", 153) + "hellohel", "44" + number + "0000" + stamp + "0F050003070202D06536FB8D2EB301"},
	} {
		chosen, parts := splitText(c.text)
		pdus := buildDelivers(c.from, chosen, parts, 7, at)
		if got := pdus[len(pdus)-1]; got != prefix+c.want {
			t.Errorf("%q from %s ends with\n%s, want\n%s", c.text, c.from, got, prefix+c.want)
		}
	}
}

func TestReadSubmit(t *testing.T) {
	const number = "0B915155100021F3"
	for pdu, want := range map[string]Submission{
		"000100" + number + "001804D83DDE00":                     {Text: "😀", Flash: true, Part: 1, Parts: 1},
		"004100" + number + "00000F050003070202D06536FB8D2EB301": {Text: "hellohel", ConcatReference: 7, Part: 2, Parts: 2},
		"005100" + number + "00080B09060804123403010041":         {Text: "A", ConcatReference: 0x1234, Part: 1, Parts: 3, Validity: time.Hour},
	} {
		want.To, want.Hex = "+15550100123", pdu
		if got, _, err := readSubmit(pdu); got != want {
			t.Errorf("read %+v (%v), want %+v", got, err, want)
		}
		for _, damaged := range []string{pdu[:len(pdu)-2], pdu + "00", pdu + "0", "0000" + pdu[4:]} {
			if _, _, err := readSubmit(damaged); err == nil {
				t.Errorf("accepted %s", damaged)
			}
		}
	}
}

func FuzzSplitTextSurvivesReading(f *testing.F) {
	f.Add(string(defaultAlphabet[:escape]) + string(defaultAlphabet[escape+1:]) + string(extensionRunes))
	f.Add(strings.Repeat("€", 100))
	f.Add(strings.Repeat("😀", 100))
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			t.Skip()
		}
		chosen, parts := splitText(text)
		var header []byte
		first, joined := byte(kindSubmit), ""
		if len(parts) > 1 {
			first, header = first|flagHeader, []byte{5, elementConcat, 3, 1, 1, 1}
		}
		for _, part := range parts {
			pdu := appendUserData([]byte{0, first, 0, 0, typeUnknown, 0, byte(chosen)}, chosen, header, part)
			s, _, err := readSubmit(fmt.Sprintf("%X", pdu))
			if err != nil {
				t.Fatalf("%X: %v", pdu, err)
			}
			joined += s.Text
		}
		if joined != text {
			t.Fatalf("read %q, want %q", joined, text)
		}
	})
}

func FuzzReadPDU(f *testing.F) {
	f.Add([]byte("\x00\x41\x00\x04\x81\x55\x05\x00\x00\x08\x05\x00\x03\x07\x02\x02\xd0"))
	f.Add([]byte("\x00\x04\x09\xd0\xe8\x32\x9b\xfd\x06\x00\x10"))
	f.Fuzz(func(t *testing.T, pdu []byte) {
		hexPDU := fmt.Sprintf("%X", pdu)
		if class := deliverClass(hexPDU); class < classNone || class > classTerminal {
			t.Fatalf("class %d", class)
		}
		s, _, err := readSubmit(hexPDU)
		if err != nil {
			return
		}
		if _, _, err := readSubmit(hexPDU[:len(hexPDU)-2]); err == nil {
			t.Fatal("accepted a PDU without its last octet")
		}
		if report := buildStatusReport(s, time.Time{}, time.Time{}, 0); tpduLength(report) < 19 {
			t.Fatalf("report %s is too short", report)
		}
	})
}

// FuzzCommandLine feeds the framer, the parser and every command behind them.
func FuzzCommandLine(f *testing.F) {
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		f.Add(fmt.Sprintf("AT%[1]s\rAT%[1]s?\rAT%[1]s=?\rAT%[1]s=1,\"a\",,2\r", name))
	}
	f.Add("junk\x1bATE0&F;+CFUN=0;+CPIN=1\r")
	f.Fuzz(func(t *testing.T, input string) {
		synctest.Test(t, func(t *testing.T) {
			m, err := New(Options{UART: true})
			if err != nil {
				t.Fatal(err)
			}
			defer m.Close()
			port, err := m.Dial()
			if err != nil {
				t.Fatal(err)
			}
			for _, data := range []string{input, "\r\x1b", "AT\r"} {
				_, _ = io.WriteString(port, data)
				synctest.Wait()
			}
			m.Close()
			if output, _ := io.ReadAll(port); !strings.HasSuffix(string(output), "\r\nOK\r\n") {
				t.Fatalf("the modem no longer answers AT: %q", output)
			}
		})
	})
}
