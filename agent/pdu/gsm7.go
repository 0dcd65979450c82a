package pdu

import "strings"

// escape makes the next septet come from the single shift table.
const escape = 0x1B

// alphabet is the pair of tables that a part is written in. Its zero value is
// the default alphabet with its extension.
type alphabet struct{ locking, single language }

// character follows TS 23.038 6.2.1.1: an escape before a code that has no
// extension is ignored, and what has no character at all shows as a space.
func (a alphabet) character(septet byte, escaped bool) rune {
	if r := singleShiftTables[a.single][septet]; escaped && r != 0 {
		return r
	}
	if r := lockingShiftTables[a.locking][septet]; r != 0 {
		return r
	}
	return ' '
}

// decodeGSM7 decodes adjacent parts. An escape carries over into the next.
func decodeGSM7(parts []Message) string {
	var text strings.Builder
	escaped := false
	for _, part := range parts {
		for _, septet := range part.body {
			if septet == escape && !escaped {
				escaped = true
				continue
			}
			text.WriteRune(part.alphabet.character(septet, escaped))
			escaped = false
		}
	}
	if escaped {
		text.WriteByte(' ')
	}
	return text.String()
}

// defaultSeptets spells each character of the default alphabet and its extension.
var defaultSeptets = func() map[rune][]byte {
	septets := make(map[rune][]byte)
	for code, r := range defaultExtension {
		septets[r] = []byte{escape, byte(code)}
	}
	for code, r := range defaultTable {
		septets[r] = []byte{byte(code)}
	}
	delete(septets, 0) // marks the gaps in a table, and is not a character
	return septets
}()

// encodeGSM7 gives one septet a byte. The text must fit the default alphabet.
func encodeGSM7(text string) []byte {
	septets := make([]byte, 0, len(text))
	for _, r := range text {
		septets = append(septets, defaultSeptets[r]...)
	}
	return septets
}
