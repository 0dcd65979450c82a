package modem

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/cellpost/cellpost/agent/at"
	"github.com/cellpost/cellpost/agent/protocol"
)

func TestParseListing(t *testing.T) {
	for lines, want := range map[string][]Stored{
		`+CMGL: 0,0,"",2|00AABB|+CMGL: 22,1,,1|0191cc`: {{Place{SIM, 0}, "00AABB", true}, {Place{SIM, 22}, "0191cc", true}},
		`+CMGL: 1,0,"a,b",2|long noise|00AABB|00CCDD`:  {{Place{SIM, 1}, "00AABB", true}},
		`+CMGL: 1,0,,3|00AABB|x`:                       {{Place{SIM, 1}, "00AABB", false}},
		`+CMGL: 1,0,,2|00A?BB`:                         {{Place{SIM, 1}, "00A?BB", false}},
		`+CMGL: 1,0,,2|+CMGL: ,0,,2|00AABB`:            {{Place{SIM, 1}, "", false}},
		`00AABB`:                                       nil,
	} {
		if got := parseListing(SIM, strings.Split(lines, "|")); !slices.Equal(got, want) {
			t.Errorf("%s gives %v", lines, got)
		}
	}
}

func FuzzParseListing(f *testing.F) {
	f.Add("+CMGL: 0,0,\"\",2\n00AABB\n+CMGL: 1,0,,1\nnoise")
	f.Fuzz(func(t *testing.T, text string) {
		lines := strings.Split(text, "\n")
		for _, stored := range parseListing(Flash, lines) {
			_, err := hex.DecodeString(stored.PDU)
			if stored.Index < 0 || stored.Intact && err != nil || stored.PDU != "" && !slices.Contains(lines, stored.PDU) {
				t.Fatalf("got %+v", stored)
			}
		}
	})
}

func TestParseUSSD(t *testing.T) {
	for line, want := range map[string]USSD{
		`+CUSD: 0,"Balance: 5,00",15`:    {"Balance: 5,00", 0},
		"+CUSD: 1,\"Say \"1\",\nOK\",15": {"Say \"1\",\nOK", 1},
		`+CUSD: 0,"0041D83DDE00",72`:     {"A😀", 0},
		`+CUSD: 0,"0041",8`:              {"A", 0},
		`+CUSD: 0,"653700480069",17`:     {"Hi", 0},
		`+CUSD: 0,"0041",15`:             {"0041", 0},
		`+CUSD: 2,"not hex",72`:          {"not hex", 2},
		"+CUSD: 0,\"\xe9\"":              {"\uFFFD", 0},
		`+CUSD: 4`:                       {"", 4},
	} {
		if got := parseUSSD(line); got != want {
			t.Errorf("%q gives %+v", line, got)
		}
	}
}

func FuzzParseUSSD(f *testing.F) {
	f.Add(`+CUSD: 0,"0041D83D",72`)
	f.Fuzz(func(t *testing.T, text string) {
		if got := parseUSSD(text).Text; !utf8.ValidString(got) {
			t.Fatalf("got %q", got)
		}
		if got := parseUSSD(`+CUSD: 1,"` + text + `",15`); !got.Open() || got.Text != strings.ToValidUTF8(text, "\uFFFD") {
			t.Fatalf("as a text it gives %+v", got)
		}
	})
}

func TestParseClock(t *testing.T) {
	for text, want := range map[string]string{
		"27/01/02,11:00:00+22": "2027-01-02T05:30:00Z",
		"27/12/31,23:00:00-08": "2028-01-01T01:00:00Z",
		"80/01/06,00:00:41+00": "", "27/01/02,11:00:00": "", "27/02/30,11:00:00+00": "", "27/01/02,11:00:00+99": "", "": "",
	} {
		if now, known := parseClock(text); known != (want != "") || known && now.UTC().Format(time.RFC3339) != want {
			t.Errorf("%q gives %v, %v", text, now, known)
		}
	}
}

func FuzzParseClock(f *testing.F) {
	f.Add("27/01/02,11:00:00-22")
	f.Fuzz(func(t *testing.T, text string) {
		now, known := parseClock(text)
		if _, offset := now.Zone(); known && (now.Year() < 2000 || offset < -12*3600 || offset > 14*3600) {
			t.Fatalf("got %v", now)
		}
	})
}

func TestOutcomeOf(t *testing.T) {
	cms := func(code int) error { return fmt.Errorf("AT+CMGS: %w", &at.Error{Family: at.CMS, Code: code}) }
	for i, c := range []struct {
		line     string
		released bool
		err      error
		fate     Fate
		code     protocol.Code
		maybe    bool
	}{
		{"+CMGS: 7", true, nil, Sent, "", false},
		{`+CMGS: 7,"ack"`, true, at.ErrTimeout, Sent, "", false},
		{"", true, nil, Unanswered, "no_answer", false},
		{"+CMGS: ", true, nil, Unanswered, "no_answer", false},
		{"", true, at.ErrPortGone, Unanswered, "no_answer", false},
		{"", true, cms(21), Refused, "cms_21", false},
		{"", true, cms(500), Refused, "cms_500", true},
		{"", true, &at.Error{Code: at.Unlisted}, Refused, "modem_error", true},
		{"", false, &at.Error{Family: at.CME, Code: 10}, Refused, "cme_10", false},
		{"", false, cms(500), NotTried, "modem_unavailable", false},
		{"", false, errors.New("the disk is full"), NotTried, "modem_unavailable", false},
	} {
		got := outcomeOf([]string{c.line}, c.released, c.err)
		if got.Fate != c.fate || got.Verdict.MaybeSent != c.maybe || got.Fate == Sent && got.Reference != 7 || got.Fate != Sent && got.Error.Code != c.code {
			t.Errorf("case %d gives %+v", i, got)
		}
	}
}

func FuzzOutcomeOf(f *testing.F) {
	f.Add("+CMGS: 7", true, 500)
	f.Add("", false, 331)
	f.Fuzz(func(t *testing.T, line string, released bool, code int) {
		var lines []string
		if released {
			lines = []string{line}
		}
		got := outcomeOf(lines, released, &at.Error{Family: at.CMS, Code: code})
		mayHaveLeft := got.Fate == Sent || got.Fate == Unanswered || got.Verdict.MaybeSent
		if (got.Fate == Sent) != (got.Error == nil) || released && got.Fate == NotTried || !released && mayHaveLeft {
			t.Fatalf("got %+v", got)
		}
	})
}
