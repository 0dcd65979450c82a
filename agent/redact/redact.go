// Package redact makes what strangers sent safe for logs and terminals.
package redact

import (
	"strconv"
	"strings"
)

// Number keeps the last three characters of a long number or sender name:
// enough to follow a conversation in a log, and too few to identify anyone.
func Number(number string) string {
	const kept, shortest = 3, 7
	characters := []rune(number)
	if len(characters) < shortest {
		return "***"
	}
	return "***" + string(characters[len(characters)-kept:])
}

// Printable escapes control characters, which a terminal would obey.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) || r == '\u200c' || r == '\u200d' { // joiners, in Persian words and many emoji
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
