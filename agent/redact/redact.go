// Package redact makes what strangers sent safe for logs and terminals.
package redact

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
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

// AsInJSON writes as \uXXXX each character that is not plain, but for line feeds.
func AsInJSON(text string, plain func(rune) bool) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || plain(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
