package pdu_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/pdu"
)

func TestEncodedOctets(t *testing.T) {
	for octets, submit := range map[string]pdu.Submit{
		"01000B915155550521F3000002E834": {To: "+1 555 555 0123", Text: "hi"},
		"210004812143000000":             {To: "1234", Report: true},
		"1100048121430010A7029B32":       {To: "1234", Text: "€", Flash: true, Validity: 24 * time.Hour},
		"010004812143001804D83DDE01":     {To: "1234", Text: "😁", Flash: true},
	} {
		want(t, "TPDUs", fmt.Sprintf("%X", mustEncode(t, submit)), "["+octets+"]")
	}
	long := mustEncode(t, pdu.Submit{To: "1234", Text: strings.Repeat("@", 160) + "a", Report: true, ConcatReference: 0xAB})
	want(t, "last part", fmt.Sprintf("%X", long[1]), "61000481214300000F050003AB02020000000000008401")
}

func TestValidityIsRoundedUp(t *testing.T) {
	const day, week = 24 * time.Hour, 7 * 24 * time.Hour
	for validity, code := range map[time.Duration]byte{
		-time.Second: 0, time.Second: 0, 5 * time.Minute: 0, 5*time.Minute + 1: 1,
		12 * time.Hour: 143, 12*time.Hour + 1: 144, day: 167, day + 1: 168,
		30 * day: 196, 30*day + 1: 197, 62 * week: 254, 63 * week: 255, 1000 * week: 255,
	} {
		tpdu := mustEncode(t, pdu.Submit{To: "1234", Validity: validity})[0]
		want(t, "TP-VP for "+validity.String(), tpdu[8], code)
	}
}

func TestCountParts(t *testing.T) {
	for _, c := range []struct {
		character    string
		times, parts int
	}{
		{"a", 0, 1}, {"a", 160, 1}, {"a", 161, 2}, {"a", 306, 2}, {"a", 307, 3}, {"a", 153 * 300, 300},
		{"€", 80, 1}, {"€", 81, 2}, {"€", 152, 2}, {"€", 153, 3},
		{"я", 70, 1}, {"я", 71, 2}, {"я", 134, 2}, {"я", 135, 3},
		{"😁", 35, 1}, {"😁", 66, 2}, {"😁", 67, 3},
		{"\x00", 71, 2}, {"\x1B", 71, 2}, {"ç", 71, 2}, {"`", 71, 2},
		{"\u0301", 134, 2}, // one endless character must still be cut
	} {
		want(t, fmt.Sprintf("parts of %d × %q", c.times, c.character), pdu.CountParts(strings.Repeat(c.character, c.times)), c.parts)
	}
}

func TestEncodeRefusals(t *testing.T) {
	longest := strings.Repeat("a", 153*pdu.MaxParts)
	want(t, "parts of the longest text", len(mustEncode(t, pdu.Submit{To: "1", Text: longest})), 255)
	for cause, submit := range map[error]pdu.Submit{
		pdu.ErrTooLong:       {To: "1", Text: longest + "a"},
		pdu.ErrInvalidText:   {To: "1", Text: "\xFF"},
		pdu.ErrInvalidNumber: {To: "Bank", Text: "hi"},
	} {
		if _, err := submit.Encode(); !errors.Is(err, cause) {
			t.Errorf("Encode: %v; want %v", err, cause)
		}
	}
}

func BenchmarkCountParts(b *testing.B) {
	text := strings.Repeat("a", 64<<10)
	for b.Loop() {
		pdu.CountParts(text)
	}
}
