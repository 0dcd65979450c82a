package health

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
)

func TestEchoesStayHidden(t *testing.T) {
	var log strings.Builder
	board := NewBoard(slog.New(slog.NewTextHandler(&log, nil)))
	want := func(messages ...string) {
		t.Helper()
		if got := board.Problems(); !slices.EqualFunc(got, messages, func(p Problem, m string) bool { return p.Message == m && p.Remedy != "" }) {
			t.Errorf("got %+v, want %q", got, messages)
		}
	}
	board.Raise(BrokerAuth, "password")
	board.Raise(SIMMissing, "sim")
	board.Raise(ModemMissing, "old")
	board.Raise(ModemMissing, "modem")
	want("modem", "password")
	board.Set(ModemMissing, false, "")
	board.Clear(ModemMissing)
	want("sim", "password")
	if n := strings.Count(log.String(), "code=modem_missing"); n != 2 {
		t.Errorf("its coming and going took %d lines", n)
	}
}

func TestConditionsAreDeclaredOnceAndCannotHideEachOther(t *testing.T) {
	declared := map[Code]Condition{}
	for _, c := range Conditions {
		if _, twice := declared[c.Code]; twice || c.Remedy == "" {
			t.Errorf("%s is declared twice, or has no remedy", c.Code)
		}
		declared[c.Code] = c
	}
	for _, c := range Conditions {
		for _, code := range c.Causes {
			if cause, known := declared[code]; !known || slices.Contains(cause.Causes, c.Code) {
				t.Errorf("%s has the cause %s", c.Code, code)
			}
		}
	}
}
