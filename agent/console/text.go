package console

import (
	"regexp"
	"strings"

	"github.com/cellpost/cellpost/agent/redact"
)

// The screen. The last column stays empty, since terminals differ on when it wraps.
const (
	Columns = 79
	Rows    = 24
)

// ASCII escapes all but printable ASCII and line feeds, as JSON would.
func ASCII(text string) string {
	return redact.AsInJSON(text, func(r rune) bool { return ' ' <= r && r <= '~' })
}

// Wrap breaks a line between words into rows of ASCII. If the line has a label,
// set off by two spaces, the further rows stand clear of it.
func Wrap(line string) (rows []string) {
	const widestLabel = 30
	line = ASCII(line)
	indent := len(line) - len(strings.TrimLeft(line, " "))
	if gap := strings.Index(line[indent:], "  "); gap >= 0 {
		indent = len(line) - len(strings.TrimLeft(line[indent+gap:], " "))
	}
	if indent > widestLabel {
		indent = 2
	}
	for len(line) > Columns {
		end := strings.LastIndexByte(line[:Columns+1], ' ')
		if end <= indent {
			end = Columns
		}
		rows = append(rows, strings.TrimRight(line[:end], " "))
		if line = strings.TrimLeft(line[end:], " "); line == "" {
			return rows
		}
		line = strings.Repeat(" ", indent) + line
	}
	return append(rows, line)
}

// split cuts a line at spaces, but for those in a word that is wholly in quotes.
// Any other quote is text, as in it's or AT+COPS=1,2,"26201". Nothing is expanded.
func split(line string) (words []string) {
	for _, match := range regexp.MustCompile(`"([^"]*)"(?: |$)|'([^']*)'(?: |$)|([^ ]+)`).FindAllStringSubmatch(line, -1) {
		words = append(words, match[1]+match[2]+match[3])
	}
	return words
}
