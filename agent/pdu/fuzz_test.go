package pdu_test

import (
	"encoding/hex"
	"errors"
	"regexp"
	"testing"
	"unicode/utf8"

	"github.com/cellpost/cellpost/agent/pdu"
)

// FuzzDecode mutates octets, since nearly every mutation of hex is not hex.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		deliver{sender: "07D0C2B07B0D", header: "0B0003090201250106240106", septets: "a\x1Be"}.hex(),
		deliver{header: "0C0804BEEF020105040B8423F0", dcs: "08", octets: "D83DDE01"}.hex(),
		reportToStatus + "460700080400680069",
		"001107" + someSender + "0004A702E834",
	} {
		octets, err := hex.DecodeString(seed)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(octets)
	}
	f.Fuzz(func(t *testing.T, octets []byte) {
		hexPDU := hex.EncodeToString(octets)
		message, err := pdu.Decode(hexPDU)
		if err != nil {
			if fault, ok := errors.AsType[*pdu.DecodeError](err); !ok || fault.Octet > len(octets) {
				t.Fatalf("the error does not locate the fault: %v", err)
			}
			return
		}
		if !utf8.ValidString(textOf(message)) || !utf8.ValidString(message.Address) {
			t.Errorf("invalid UTF-8 in %q from %q", textOf(message), message.Address)
		}
		if c := message.Concat; c != nil && (c.Total < 2 || c.Index < 1 || c.Index > c.Total) {
			t.Errorf("senseless part %+v", *c)
		}
		// Padding could complete the optional fields of a report that was cut short.
		if padded := mustDecode(t, hexPDU+"ffff"); message.Kind != pdu.KindStatusReport {
			want(t, "fingerprint after padding", padded.Fingerprint(), message.Fingerprint())
		}
	})
}

func FuzzParseNumber(f *testing.F) {
	for _, seed := range []string{"+1 (555) 010-0123", "+44 (0)20", "\u202A112\u00A0"} {
		f.Add(seed)
	}
	wellFormed, notDigits := regexp.MustCompile(`^\+?[0-9]{1,20}$`), regexp.MustCompile(`[^+0-9]`)
	f.Fuzz(func(t *testing.T, typed string) {
		number, err := pdu.ParseNumber(typed)
		if err != nil {
			want(t, "wraps ErrInvalidNumber", errors.Is(err, pdu.ErrInvalidNumber), true)
			return
		}
		want(t, number+" is well formed", wellFormed.MatchString(number), true)
		want(t, "number", number, notDigits.ReplaceAllString(typed, ""))
		want(t, "recipient", roundTrip(t, pdu.Submit{To: number})[0].Address, number)
	})
}
