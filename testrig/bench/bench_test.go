package main

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"testing"
	"time"
)

func TestTheLedgerFaultsARepeatEvenOfWhatWasWaived(t *testing.T) {
	books := newLedger("test")
	for _, key := range []string{"comes", "waived and comes", "waived", "lost"} {
		books.expect(key)
	}
	books.waive("waived and comes")
	books.waive("waived")
	books.record("comes", time.Now())
	books.record("waived and comes", time.Now())
	if missing, _, fault := books.state(); missing != 1 || fault != nil {
		t.Fatalf("%d missing and fault %v, want the lost one and none", missing, fault)
	}
	books.record("waived and comes", time.Now())
	if _, _, fault := books.state(); fault == nil {
		t.Error("a repeat passed")
	}
}

func TestFates(t *testing.T) {
	m := message{number: "+1", text: "abcd"}
	for want, keys := range map[string][]string{
		whole: {"+12 abcd", "+1 abcd", "+1 "}, inParts: {"+1 ab", "+1 cd"}, twice: {"+1 abcd", "+1 abcd"}, fragment: {"+1 cd"}, lost: {"+12 abcd"},
	} {
		var arrivals []arrival
		for _, key := range keys {
			arrivals = append(arrivals, arrival{key: key})
		}
		if got := fateOf(m, arrivals); got != want {
			t.Errorf("%q is %s, want %s", keys, got, want)
		}
	}
}

func exampleRace(l line) race {
	both := func(delay, rate float64) paces {
		p := pace{delay: exactly(delay), rate: exactly(rate)}
		return paces{p, p}
	}
	r := race{line: l, ours: both(12, 300), peers: []entrant{
		{gateway{name: "careless"}, l, both(11, 100)},
		{gateway{name: "stores", stores: true}, l, both(15, 50)},
		{gateway{name: "syncs <&>", stores: true, syncs: true}, l, both(3000, 10)},
	}}
	if l.paced() {
		r.own = both(10, 400)
	}
	return r
}

func TestEachTargetIsAgainstItsOwnPeer(t *testing.T) {
	want := []verdict{
		{"In delay added on USB", "syncs <&>", 0.004, 0.5, true},
		{"Out delay added on USB", "stores", 0.8, 0.5, false},
		{"In rate on USB", "careless", 3, 2, true},
		{"In rate on USB", "stores", 6, 2, true},
		{"Out rate on USB", "careless", 3, 4, false},
		{"Out rate on USB", "stores", 6, 4, true},
		{"In delay added on UART", "stores", 0.4, 0.5, true},
		{"Out delay added on UART", "stores", 0.4, 0.5, true},
		{"In rate on UART", "the line", 0.75, 0.9, false},
		{"Out rate on UART", "the line", 0.75, 0.9, false},
	}
	if got := append(exampleRace(usb).verdicts(), exampleRace(uart).verdicts()...); !slices.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestASawtoothIsFlatAndALeakIsNot(t *testing.T) {
	for _, leak := range []float64{0, 0.05} {
		readings := make([]reading, 500)
		for at := range readings {
			for i := range gauges {
				readings[at][i] = float64(20+at%10) + leak*float64(at)
			}
		}
		for i, g := range gauges {
			if flat := g.flat(trend(readings, i)); flat != (leak == 0) {
				t.Errorf("%s with a leak of %v: flat is %t", g.name, leak, flat)
			}
		}
	}
}

func TestTheChartIsWellFormed(t *testing.T) {
	decoder, bars := xml.NewDecoder(bytes.NewReader(drawChart([]race{exampleRace(usb), exampleRace(uart)}))), 0
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		if element, starts := token.(xml.StartElement); starts && element.Name.Local == "path" {
			bars++
		}
	}
	if want := 4 * 8; bars != want {
		t.Errorf("%d bars, want %d", bars, want)
	}
}

func TestOneOddRoundDoesNotMoveAFigure(t *testing.T) {
	if got := middle([]spread{{2, 1, 3}, {90, 80, 100}, {1, 1, 1}}); got != (spread{2, 1, 3}) {
		t.Errorf("got %v", got)
	}
}
