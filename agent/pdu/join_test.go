package pdu_test

import (
	"fmt"
	"testing"

	"github.com/cellpost/cellpost/agent/pdu"
)

func TestJoin(t *testing.T) {
	const one, two, three = "050003090301", "050003090302", "050003090303"
	septets := func(header, septets string) deliver { return deliver{header: header, septets: septets} }
	units := func(header, octets string) deliver { return deliver{header: header, dcs: "08", octets: octets} }
	for name, c := range map[string]struct {
		parts      []deliver
		encoding   pdu.Encoding
		text, data string
	}{
		"no parts":               {nil, pdu.GSM7, "", ""},
		"split escape":           {[]deliver{septets(one, "a\x1B"), septets(two, "eb")}, pdu.GSM7, "a€b", ""},
		"escape before a gap":    {[]deliver{septets(one, "a\x1B"), septets(three, "eb")}, pdu.GSM7, "a eb", ""},
		"two escapes":            {[]deliver{septets("", "a\x1B\x1Be")}, pdu.GSM7, "a e", ""},
		"escape of nothing":      {[]deliver{septets("", "\x1BB")}, pdu.GSM7, "B", ""},
		"split surrogates":       {[]deliver{units(one, "D83D"), units(two, "DE01")}, pdu.UCS2, "😁", ""},
		"surrogates about a gap": {[]deliver{units(one, "D83D"), units(three, "DE01")}, pdu.UCS2, "\uFFFD\uFFFD", ""},
		"split code unit":        {[]deliver{units(one, "006100"), units(two, "620063")}, pdu.UCS2, "abc", ""},
		"padded part":            {[]deliver{units(one, "006100"), units(two, "0062")}, pdu.UCS2, "ab", ""},
		"mixed alphabets":        {[]deliver{septets(one, "z"), units(two, "0142"), septets(three, "!")}, pdu.UCS2, "zł!", ""},
		"own tables":             {[]deliver{septets("080003090301250101", "\x07"), septets(two, "\x07")}, pdu.GSM7, "ıì", ""},
		"data among text": {
			[]deliver{septets(one, "a"), {header: two, dcs: "04", octets: "FF00"}, units(three, "0142")},
			pdu.EightBit, "", "a\xFF\x00ł",
		},
		"compressed": {[]deliver{{dcs: "20", octets: "0102030405060708"}}, pdu.EightBit, "", "\x01\x02\x03\x04\x05\x06\x07\x08"},
	} {
		t.Run(name, func(t *testing.T) {
			var parts []pdu.Message
			for _, part := range c.parts {
				parts = append(parts, mustDecode(t, part.hex()))
			}
			content := pdu.Join(parts)
			want(t, "encoding", content.Encoding, c.encoding)
			want(t, "text", content.Text, c.text)
			want(t, "data", string(content.Data), c.data)
		})
	}
}

// Each sample is the locking table's 0x15 and 0x7F, then the single shift
// table's 0x1C and 0x69.
func TestNationalLanguages(t *testing.T) {
	for language, sample := range []string{
		"ΩàÆi", "ΩàŞı", "ΩàÆí", "∞àÂí",
		"কৱ২i", "ક૱૦i", "कॿ०i", "ಕೣ೦i", "ക൹൦i", "କୣ୦i", "ਕੴ੦i", "க௹௦i", "కౣ౦i", "\u0685\u0670\u06F0i",
	} {
		header := fmt.Sprintf("062501%02X2401%02X", language, language)
		message := mustDecode(t, deliver{header: header, septets: "\x15\x7F\x1B\x1C\x1B\x69"}.hex())
		want(t, "text after "+header, textOf(message), sample)
	}
}

func TestShiftTablesAreChosenSeparately(t *testing.T) {
	for header, text := range map[string]string{
		"03240101":       "ìŞ",
		"03250101":       "ıS",
		"06250103240101": "íŞ",
	} {
		want(t, "text after "+header, textOf(mustDecode(t, deliver{header: header, septets: "\x07\x1BS"}.hex())), text)
	}
}

func TestDecodeUCS2(t *testing.T) {
	for octets, text := range map[string]string{
		"": "", "\x00A\x04\x2F": "AЯ", "\xD8\x3D\xDE\x01": "😁", "\xDE\x01\x00A": "\uFFFDA", "\x00A\x00": "A",
	} {
		want(t, fmt.Sprintf("DecodeUCS2(%X)", octets), pdu.DecodeUCS2([]byte(octets)), text)
	}
}
