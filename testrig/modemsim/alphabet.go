package modemsim

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf16"
)

// The GSM default alphabet and its extension table (TS 23.038, 6.2.1).
var (
	defaultAlphabet = []rune("@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞ\x1bÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?" +
		"¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà")
	extensionRunes   = []rune("\f^{}\\[~]|€")
	extensionSeptets = []byte{0x0a, 0x14, 0x28, 0x29, 0x2f, 0x3c, 0x3d, 0x3e, 0x40, 0x65}
)

// encodeSeptets gives one byte for each septet. Characters that the alphabet
// lacks become "?", and make exact false.
func encodeSeptets(text string) (septets []byte, exact bool) {
	exact = true
	for _, character := range text {
		if i := slices.Index(defaultAlphabet, character); i >= 0 && i != escape {
			septets = append(septets, byte(i))
		} else if i := slices.Index(extensionRunes, character); i >= 0 {
			septets = append(septets, escape, extensionSeptets[i])
		} else {
			septets, exact = append(septets, '?'), false
		}
	}
	return septets, exact
}

// decodeSeptets shows a dangling escape as U+FFFD, so that a test notices a
// character that was split between parts.
func decodeSeptets(septets []byte) string {
	var text strings.Builder
	escaped := false
	for _, septet := range septets {
		if i := slices.Index(extensionSeptets, septet); escaped && i >= 0 {
			text.WriteRune(extensionRunes[i])
		} else if septet != escape {
			text.WriteRune(defaultAlphabet[septet])
		}
		escaped = septet == escape
	}
	if escaped {
		text.WriteRune('\uFFFD')
	}
	return text.String()
}

// septetsIn returns how many septets it takes to cover some octets.
func septetsIn(octets int) int { return (octets*8 + 6) / 7 }

// octetsIn returns how many octets it takes to hold some septets.
func octetsIn(septets int) int { return (septets*7 + 7) / 8 }

func packSeptets(septets []byte) []byte {
	packed := make([]byte, octetsIn(len(septets)))
	for position := range len(septets) * 7 {
		packed[position/8] |= (septets[position/7] >> (position % 7) & 1) << (position % 8)
	}
	return packed
}

func unpackSeptets(packed []byte, count int) []byte {
	septets := make([]byte, count)
	for position := range count * 7 {
		septets[position/7] |= (packed[position/8] >> (position % 8) & 1) << (position % 7)
	}
	return septets
}

func encodeUCS2(text string) (octets []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		octets = binary.BigEndian.AppendUint16(octets, unit)
	}
	return octets
}

func decodeUCS2(octets []byte) string {
	units := make([]uint16, len(octets)/2)
	for i := range units {
		units[i] = binary.BigEndian.Uint16(octets[2*i:])
	}
	return string(utf16.Decode(units))
}
