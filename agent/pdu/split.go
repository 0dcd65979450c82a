package pdu

import (
	"unicode"
	"unicode/utf16"
)

// How much text fits, in septets or code units: in a message on its own, and in
// a part after its concatenation header.
const (
	septetsAlone, septetsInPart = 160, 153
	unitsAlone, unitsInPart     = 70, 67
)

const (
	zeroWidthNonJoiner = '\u200C'
	zeroWidthJoiner    = '\u200D'
)

// CountParts says how many SMS the text takes, in time linear in its length. It
// is 1 for an empty text, and may exceed [MaxParts].
func CountParts(text string) int {
	_, parts := split(text)
	return len(parts)
}

// split chooses the encoding, and cuts the text into one piece for each part.
func split(text string) (Encoding, []string) {
	septets, units, fitsGSM7 := 0, 0, true
	for _, r := range text {
		units += utf16.RuneLen(r)
		if fitsGSM7 {
			width := septetWidth(r)
			septets += width
			fitsGSM7 = width > 0
		}
	}
	switch {
	case fitsGSM7 && septets <= septetsAlone:
		return GSM7, []string{text}
	case fitsGSM7:
		return GSM7, cut(text, septetsInPart, septetWidth)
	case units <= unitsAlone:
		return UCS2, []string{text}
	default:
		return UCS2, cut(text, unitsInPart, utf16.RuneLen)
	}
}

// septetWidth is 0 for a character that the default alphabet lacks.
func septetWidth(r rune) int { return len(defaultSeptets[r]) }

func cut(text string, room int, width func(rune) int) []string {
	var pieces []string
	for text != "" {
		end := endOfPiece(text, room, width)
		pieces = append(pieces, text[:end])
		text = text[end:]
	}
	return pieces
}

// endOfPiece finds the last break between visible characters that fits the
// room. Where the first character alone overfills it, it breaks between runes.
func endOfPiece(text string, room int, width func(rune) int) int {
	lastBreak := 0
	var previous rune
	flagOpen := false // the previous rune is the first letter of a flag
	for at, r := range text {
		closesFlag := flagOpen && isFlagLetter(r)
		if !closesFlag && previous != zeroWidthJoiner && !clingsToPrevious(r) {
			lastBreak = at
		}
		if room -= width(r); room < 0 {
			if lastBreak == 0 {
				return at
			}
			return lastBreak
		}
		previous, flagOpen = r, isFlagLetter(r) && !closesFlag
	}
	return len(text)
}

// clingsToPrevious covers the common cases of Unicode's grapheme rules. They
// matter on a phone that shows the parts one by one, or lacks one.
func clingsToPrevious(r rune) bool {
	skinTone := r >= 0x1F3FB && r <= 0x1F3FF
	flagTag := r >= 0xE0020 && r <= 0xE007F
	// Variation selectors are marks.
	return skinTone || flagTag || r == zeroWidthJoiner || r == zeroWidthNonJoiner || unicode.IsMark(r)
}

func isFlagLetter(r rune) bool { return r >= 0x1F1E6 && r <= 0x1F1FF }
