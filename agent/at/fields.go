package at

import (
	"strconv"
	"strings"
)

// Fields splits what follows a line's colon at the commas outside quotes, and
// drops the quotes and the space around each field.
func Fields(line string) []string {
	_, rest, _ := strings.Cut(line, ":")
	var fields []string
	quoted, start := false, 0
	for i := 0; i <= len(rest); i++ {
		switch {
		case i == len(rest) || rest[i] == ',' && !quoted:
			fields = append(fields, strings.Trim(strings.TrimSpace(rest[start:i]), `"`))
			start = i + 1
		case rest[i] == '"':
			quoted = !quoted
		}
	}
	return fields
}

// Field returns the n-th of a line's Fields, counting from 0, or "".
func Field(line string, n int) string {
	if fields := Fields(line); 0 <= n && n < len(fields) {
		return fields[n]
	}
	return ""
}

// Number returns a Field as a number, or -1.
func Number(line string, n int) int {
	number, err := strconv.Atoi(Field(line, n))
	if err != nil {
		return -1
	}
	return number
}
