package pdu_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/cellpost/cellpost/agent/pdu"
)

func TestNumbersAsPeopleWriteThem(t *testing.T) {
	for typed, number := range map[string]string{
		"+1 (555) 010-0123": "+15550100123",
		"(+44) 20.7946":     "+44207946",
		"(020) [7946]":      "0207946",
		"(0)20 7946":        "0207946",
		"+39 (06) 555":      "+3906555",
		"+31 (20) 555":      "+3120555",
		"0044 20":           "004420",
		"5":                 "5",
		"\u202A+33\u00A06\u202F12\u201134\u202C\n": "+3361234",
		"+12345678901234567890":                    "+12345678901234567890",
	} {
		got, err := pdu.ParseNumber(typed)
		if got != number || err != nil {
			t.Errorf("ParseNumber(%q) = %q, %v; want %q", typed, got, err, number)
		}
	}
}

func TestRefusedNumbersAreExplainedButNotQuoted(t *testing.T) {
	for typed, cause := range map[string]string{
		"":                      "no digits",
		"+ ()":                  "no digits",
		"7946+1":                "first",
		"++7946":                "first",
		"7946x1":                "character 5",
		"*7946#":                "character 1",
		"7946٣":                 "character 5",
		"7946\x1A":              "character 5",
		"+44 (0)20 7946":        "ambiguous",
		"0044 ( 0 ) 20 7946":    "ambiguous",
		"794679467946794679461": "21 digits",
	} {
		_, err := pdu.ParseNumber(typed)
		if !errors.Is(err, pdu.ErrInvalidNumber) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "7946") {
			t.Errorf("ParseNumber(%q): %v; want %q, and not the number", typed, err, cause)
		}
	}
}
