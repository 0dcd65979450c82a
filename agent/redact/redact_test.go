package redact

import "testing"

func TestNumber(t *testing.T) {
	for number, want := range map[string]string{"+15550100123": "***123", "123456": "***", "": "***", "Сбербанк": "***анк"} {
		if got := Number(number); got != want {
			t.Errorf("%q gives %q", number, got)
		}
	}
}

func TestPrintable(t *testing.T) {
	const harmless = "it's \"5\u00a0€\" 👩\u200d🔧 می\u200cشود"
	for text, want := range map[string]string{harmless: harmless, "a\x1b[2J\r\n": `a\x1b[2J\r\n`, "\u202e\u009b\u2028": `\u202e\u009b\u2028`, "\x9b": "\uFFFD"} {
		if got := Printable(text); got != want {
			t.Errorf("%q gives %q", text, got)
		}
	}
}
