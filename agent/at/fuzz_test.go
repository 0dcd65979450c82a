package at

import (
	"slices"
	"strings"
	"testing"
)

// FuzzFramer checks that memory is bounded, and that no input leaves the framer
// deaf once a command has been given up.
func FuzzFramer(f *testing.F) {
	for _, seed := range []string{"\r\n+CMGL: 0,0,,2\r\n00AA\r\nOK\r\n", "+CUSD: 0,\"a\nOK\n", "+CMT: ,2\r\n> \xff", "+CME ERROR: -1\r", strings.Repeat("x\n", 2000)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		var last Unsolicited
		listing := newExchange(testCommand("AT+CMGL=4"))
		conn := &Conn{inStep: true, current: listing, dialect: Dialect{Shape: testShape, Notify: func(u Unsolicited) { last = u }}}
		framer := framer{conn: conn}
		for _, b := range stream {
			framer.add(b)
			if len(framer.line) > maxLineBytes || len(framer.text) > 2*maxLineBytes+1 || len(listing.lines) > maxReplyLines {
				t.Fatal("the framer holds too much")
			}
		}
		framer.add('\r')
		conn.givenUp++
		for _, b := range []byte("\r\n+CDS: 2\r\n00AA\r\n") {
			framer.add(b)
		}
		if last != (Unsolicited{Line: "+CDS: 2", Data: "00AA"}) {
			t.Fatalf("the last notice is %q", last)
		}
	})
}

func TestFields(t *testing.T) {
	for line, want := range map[string][]string{
		`+CMGL: 3,1,"",24`:              {"3", "1", "", "24"},
		`+CCLK: "27/01/02,11:00:00+04"`: {"27/01/02,11:00:00+04"},
		`+COPS:0, 0 , "A, B" ,7`:        {"0", "0", "A, B", "7"},
		`+CMTI: ,-1`:                    {"", "-1"},
		`+X: "open,1`:                   {"open,1"},
		`RING`:                          {""},
	} {
		if got := Fields(line); !slices.Equal(got, want) {
			t.Errorf("%s gives %q", line, got)
		}
	}
	for n, want := range map[int]int{-1: -1, 0: 21, 1: -1, 2: -1} {
		if got := Number("+CSQ: 21,x", n); got != want {
			t.Errorf("number %d is %d", n, got)
		}
	}
}

func FuzzFields(f *testing.F) {
	f.Add(`+CMGL: 3,1,"a,b",24`, "27/01/02,11:00")
	f.Fuzz(func(t *testing.T, line, text string) {
		if n := len(Fields(line)); n < 1 || n > strings.Count(line, ",")+1 || Field(line, n) != "" {
			t.Fatalf("%d fields", n)
		}
		text = strings.ReplaceAll(text, `"`, "")
		if got := Fields(`+X: 1,"` + text + `",2`); !slices.Equal(got, []string{"1", text, "2"}) {
			t.Fatalf("a quoted text gives %q", got)
		}
	})
}
