package pdu_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cellpost/cellpost/agent/pdu"
)

// reportToStatus is a STATUS-REPORT with reference 42, up to its TP-ST.
const reportToStatus = "00062A" + someSender + someTime + "42305001029540"

func TestSenders(t *testing.T) {
	for field, sender := range map[string]string{
		someSender:                        "+15555550123",
		"04812143":                        "1234",
		"0091":                            "",
		"0581BADCFE":                      "*#abc",
		"049121F3":                        "+123", // the length counts the filler
		"07D0C2B07B0D":                    "Bank",
		"0ED041E19058341E01":              "ABCDEFG",
		"0ED041E19058341E1B":              "ABCDEFG",
		"0ED041E19058341E91":              "ABCDEFGH",
		"04D09B32":                        "€",
		"1681" + strings.Repeat("11", 11): strings.Repeat("1", 22),
	} {
		message := mustDecode(t, deliver{sender: field, septets: "hi"}.hex())
		want(t, "sender "+field, message.Address, sender)
		want(t, "text after "+field, textOf(message), "hi")
	}
}

func TestTimestamps(t *testing.T) {
	for field, formatted := range map[string]string{
		someTime:         "2024-03-05T10:20:30+01:00",
		"42209232959532": "2024-02-29T23:59:59+05:45",
		"99211300000049": "1999-12-31T00:00:00-03:30",
		"32209200000000": "", // 29 February 2023
		"42315001020340": "", // month 13
		"42305042020340": "", // hour 24
		"42305001020640": "", // second 60
		"423050010203A0": "",
		"FFFFFFFFFFFFFF": "",
	} {
		message := mustDecode(t, deliver{time: field, septets: "hi"}.hex())
		want(t, "time "+field, formatTime(message.Time), formatted)
		want(t, "text after "+field, textOf(message), "hi")
	}
}

func TestCodingGroups(t *testing.T) {
	for _, c := range []struct {
		schemes        string
		encoding       pdu.Encoding
		flash, waiting bool
	}{
		{"00 0C 11 40 4C 80 94 A8 B0 F1", pdu.GSM7, false, false},
		{"10 50 F0", pdu.GSM7, true, false},
		{"C0 C8 D4 DB", pdu.GSM7, false, true},
		{"08 19 48", pdu.UCS2, false, false},
		{"18 58", pdu.UCS2, true, false},
		{"E0 E8", pdu.UCS2, false, true},
		{"04 16 44 F5 20 28 60", pdu.EightBit, false, false},
		{"14 30 F4", pdu.EightBit, true, false},
	} {
		for dcs := range strings.FieldsSeq(c.schemes) {
			message := mustDecode(t, deliver{dcs: dcs, octets: "0041"}.hex())
			want(t, "encoding of "+dcs, message.Encoding, c.encoding)
			want(t, "flash of "+dcs, message.Flash, c.flash)
			want(t, "waiting of "+dcs, message.Waiting, c.waiting)
		}
	}
}

func TestSilentAndWaitingMarks(t *testing.T) {
	for _, c := range []struct {
		message         deliver
		silent, waiting bool
	}{
		{deliver{pid: "40"}, true, false},
		{deliver{pid: "41"}, false, false},
		{deliver{header: "0401020003"}, false, true},
		{deliver{sender: "04D01100"}, false, true},
		{deliver{sender: "04D01000"}, false, true},
		{deliver{sender: "04D04F19"}, false, false},
		{deliver{sender: "04811100"}, false, false},
	} {
		c.message.septets = "hi"
		message := mustDecode(t, c.message.hex())
		want(t, "silent of "+c.message.hex(), message.Silent, c.silent)
		want(t, "waiting of "+c.message.hex(), message.Waiting, c.waiting)
	}
}

func TestHeaders(t *testing.T) {
	for name, c := range map[string]struct {
		header string
		concat pdu.Concat
		ports  pdu.Ports
	}{
		"8-bit reference":      {header: "050003AB0302", concat: pdu.Concat{Reference: 0xAB, Total: 3, Index: 2}},
		"16-bit reference":     {header: "060804BEEF0201", concat: pdu.Concat{Reference: 0xBEEF, Wide: true, Total: 2, Index: 1}},
		"last repeat counts":   {header: "0A00030102010003020202", concat: pdu.Concat{Reference: 2, Total: 2, Index: 2}},
		"8-bit ports":          {header: "040402F0F1", ports: pdu.Ports{Destination: 0xF0, Source: 0xF1}},
		"16-bit ports":         {header: "0605040B8423F0", ports: pdu.Ports{Destination: 2948, Source: 9200}},
		"after an unknown one": {header: "07C001000402F0F1", ports: pdu.Ports{Destination: 0xF0, Source: 0xF1}},
		"empty":                {header: "00"},
		"total of one":         {header: "050003010101"},
		"total of zero":        {header: "050003010000"},
		"index of zero":        {header: "050003010200"},
		"index past the total": {header: "050003010203"},
		"wrong element length": {header: "0400020102"},
		"stray last octet":     {header: "06000301020170"},
		"element overruns":     {header: "050009010201"},
		"unknown languages":    {header: "0624010E2501FF"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, d := range []deliver{{septets: "hi"}, {dcs: "08", octets: "00680069"}} {
				d.header = c.header
				message := mustDecode(t, d.hex())
				want(t, "concat", valueOf(message.Concat), c.concat)
				want(t, "ports", valueOf(message.Ports), c.ports)
				want(t, "text", textOf(message), "hi")
			}
		})
	}
}

func TestAnImpossibleHeaderDoesNotCostTheText(t *testing.T) {
	for name, d := range map[string]deliver{
		"7-bit, flagged but absent": {first: "44", septets: "hi"},
		"UCS-2, flagged but absent": {first: "44", dcs: "08", octets: "00680069"},
		"7-bit, past the data":      {header: "F00003010201", septets: "hi"},
		"UCS-2, past the data":      {header: "F00003010201", dcs: "08", octets: "00680069"},
		"UCS-2, odd, past the data": {header: "F00804BEEF0201", dcs: "08", octets: "00680069"},
	} {
		if text := textOf(mustDecode(t, d.hex())); !strings.HasSuffix(text, "hi") {
			t.Errorf("%s: the text is %q", name, text)
		}
	}
}

func TestReservedTypeIsADeliver(t *testing.T) {
	message := mustDecode(t, deliver{first: "07", septets: "hi"}.hex())
	want(t, "kind", message.Kind, pdu.KindDeliver)
	want(t, "text", textOf(message), "hi")
}

func TestSubmitsInEachValidityFormat(t *testing.T) {
	for first, validity := range map[string]string{"01": "", "11": "A7", "09": "42030000000000", "19": someTime} {
		message := mustDecode(t, "00"+first+"07"+someSender+"0000"+validity+"02E834")
		want(t, "kind", message.Kind, pdu.KindSubmit)
		want(t, "reference", message.Reference, 7)
		want(t, "time", formatTime(message.Time), "")
		want(t, "text after "+first, textOf(message), "hi")
	}
}

func TestReportSurvivesAnyTail(t *testing.T) {
	for tail, text := range map[string]string{
		"": "", "00": "", "FFFFFFFF": "", "07": "", "0420E834": "",
		"0402E834": "hi", "840002E834": "hi", "0700080400680069FF": "hi",
	} {
		message := mustDecode(t, reportToStatus+"46"+tail)
		want(t, "kind", message.Kind, pdu.KindStatusReport)
		want(t, "reference", message.Reference, 42)
		want(t, "status", message.Status, 0x46)
		want(t, "time", formatTime(message.Time), "2024-03-05T10:20:30+01:00")
		want(t, "text of "+tail, textOf(message), text)
	}
}

func TestErrorsNameFieldAndOctet(t *testing.T) {
	whole := deliver{septets: "hi"}.hex()
	for _, c := range []struct {
		hexPDU, field string
		octet         int
	}{
		{"", "SMSC address", 0},
		{"0791", "SMSC address", 1},
		{"00", "TP-MTI", 1},
		{"0004x0", "hex", 2},
		{"00040", "hex", 2},
		{"00" + strings.Repeat("FF", 175), "TP-OA", 2},
		{whole[:30], "TP-SCTS", 12},
		{whole[:len(whole)-2], "TP-UD", 20},
		{reportToStatus, "TP-ST", 25},
	} {
		_, err := pdu.Decode(c.hexPDU)
		fault, ok := errors.AsType[*pdu.DecodeError](err)
		if !ok || fault.Field != c.field || fault.Octet != c.octet || !strings.Contains(err.Error(), c.field) {
			t.Errorf("Decode(%s): %v; want a fault in %s at octet %d", c.hexPDU, err, c.field, c.octet)
		}
	}
}

func TestFingerprint(t *testing.T) {
	fingerprint := func(hexPDU string) [16]byte { return mustDecode(t, hexPDU).Fingerprint() }
	original := deliver{septets: "hi"}.hex()
	// Stores hold fingerprints, so this value must outlive any change to the code.
	want(t, "fingerprint", fmt.Sprintf("%x", fingerprint(original)), "e2f095c30833a1406d9ebc9e4d3df261")

	for name, repeat := range map[string]string{
		"lower case":      strings.ToLower(original),
		"another SMSC":    "07915155550501F0" + original[2:],
		"more messages":   deliver{first: "00", septets: "hi"}.hex(),
		"loop prevention": deliver{first: "0C", septets: "hi"}.hex(),
		"padding":         original + "FFFF",
		"spare bits":      strings.TrimSuffix(original, "34") + "F4",
	} {
		want(t, "same with "+name, fingerprint(repeat), fingerprint(original))
	}
	for _, padding := range []string{"00", "0000", "FFFF"} {
		want(t, "report with "+padding, fingerprint(reportToStatus+"00"+padding), fingerprint(reportToStatus+"00"))
	}

	seen := map[[16]byte]bool{}
	for _, different := range []string{
		original,
		deliver{septets: "ho"}.hex(),
		deliver{septets: "hi@"}.hex(),
		deliver{septets: "hi", first: "24"}.hex(),
		deliver{septets: "hi", sender: "04812143"}.hex(),
		deliver{septets: "hi", pid: "41"}.hex(),
		deliver{septets: "hi", dcs: "11"}.hex(),
		deliver{septets: "hi", time: "00000000000000"}.hex(),
		deliver{septets: "hi", time: "FFFFFFFFFFFFFF"}.hex(),
		deliver{septets: "hi", header: "050003010201"}.hex(),
		deliver{septets: "hi", header: "050003010202"}.hex(),
		reportToStatus + "00",
		reportToStatus + "20",
		reportToStatus + "000402E834",
	} {
		want(t, "seen before: "+different, seen[fingerprint(different)], false)
		seen[fingerprint(different)] = true
	}
}
