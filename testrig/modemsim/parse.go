package modemsim

import (
	"strconv"
	"strings"
)

// The manual's limits on one line, not counting its "AT".
const (
	maxLineLength   = 559
	maxLineCommands = 39
)

type form int

const (
	formRun   form = iota // AT+X, and every basic command
	formQuery             // AT+X?
	formSet               // AT+X=...
	formTest              // AT+X=?
)

type command struct {
	name string // upper case, such as "+CMGS", "E" or "&F"
	form form
	args []argument
}

type argument struct {
	text   string
	quoted bool
}

// parseLine splits a line that starts with "AT" into its commands.
func parseLine(line string) (commands []command, ok bool) {
	rest := line[len("AT"):]
	if len(rest) > maxLineLength {
		return nil, false
	}
	for {
		if rest = strings.TrimLeft(rest, "; "); rest == "" {
			return commands, len(commands) <= maxLineCommands
		}
		var next command
		if rest[0] == '+' || rest[0] == '$' {
			next, rest, ok = parseExtended(rest)
		} else {
			next, rest, ok = parseBasic(rest)
		}
		if !ok {
			return nil, false
		}
		commands = append(commands, next)
	}
}

func parseBasic(text string) (c command, rest string, ok bool) {
	size := 1
	if text[0] == '&' {
		size = 2
	}
	if len(text) < size || !isLetter(text[size-1]) {
		return command{}, "", false
	}
	c.name = strings.ToUpper(text[:size])
	digits, rest := cutWhile(text[size:], isDigit)
	if digits != "" {
		c.args = []argument{{text: digits}}
	}
	return c, rest, true
}

func parseExtended(text string) (c command, rest string, ok bool) {
	name, rest := cutWhile(text[1:], isLetter)
	c.name = text[:1] + strings.ToUpper(name)
	rest = strings.TrimLeft(rest, " ")
	switch {
	case strings.HasPrefix(rest, "=?"):
		c.form, rest = formTest, rest[2:]
	case strings.HasPrefix(rest, "?"):
		c.form, rest = formQuery, rest[1:]
	case strings.HasPrefix(rest, "="):
		c.form = formSet
		if c.args, rest, ok = parseArguments(rest[1:]); !ok {
			return command{}, "", false
		}
	}
	rest = strings.TrimLeft(rest, " ")
	return c, rest, name != "" && (rest == "" || rest[0] == ';')
}

func parseArguments(text string) (args []argument, rest string, ok bool) {
	for more := true; more; {
		var arg argument
		text, arg.quoted = strings.CutPrefix(strings.TrimLeft(text, " "), `"`)
		if !arg.quoted {
			arg.text, text = cutWhile(text, func(b byte) bool { return isLetter(b) || isDigit(b) })
		} else if arg.text, text, ok = strings.Cut(text, `"`); !ok {
			return nil, "", false
		}
		args = append(args, arg)
		text, more = strings.CutPrefix(strings.TrimLeft(text, " "), ",")
	}
	return args, text, true
}

func cutWhile(text string, match func(byte) bool) (head, rest string) {
	n := 0
	for n < len(text) && match(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLetter(b byte) bool { return 'A' <= b && b <= 'Z' || 'a' <= b && b <= 'z' }

// invalid stands for a number that is malformed or missing. It is in no
// command's range.
const invalid = -1

func (c command) has(i int) bool { return i < len(c.args) && c.args[i] != argument{} }

func (c command) text(i int) string {
	if !c.has(i) {
		return ""
	}
	return c.args[i].text
}

func (c command) number(i int) int { return c.numberOr(i, invalid) }

func (c command) numberOr(i, omitted int) int {
	if !c.has(i) {
		return omitted
	}
	n, err := strconv.Atoi(c.args[i].text)
	if err != nil || c.args[i].quoted {
		return invalid
	}
	return n
}
