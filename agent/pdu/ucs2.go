package pdu

import (
	"encoding/binary"
	"unicode/utf16"
)

// DecodeUCS2 decodes big-endian UCS-2, with surrogate pairs as in UTF-16. Half a
// pair becomes U+FFFD, and an odd octet at the end is dropped as padding.
func DecodeUCS2(octets []byte) string {
	units := make([]uint16, len(octets)/2)
	for i := range units {
		units[i] = binary.BigEndian.Uint16(octets[2*i:])
	}
	return string(utf16.Decode(units))
}

// decodeUCS2Parts decodes adjacent parts. A part of odd length was either cut
// within a code unit or padded; only a cut leaves the whole of even length.
func decodeUCS2Parts(parts []Message) string {
	var everyOctet, wholeUnits []byte
	for _, part := range parts {
		everyOctet = append(everyOctet, part.body...)
		wholeUnits = append(wholeUnits, part.body[:len(part.body)&^1]...)
	}
	if len(everyOctet)%2 == 0 {
		return DecodeUCS2(everyOctet)
	}
	return DecodeUCS2(wholeUnits)
}

func encodeUCS2(text string) []byte {
	var octets []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		octets = binary.BigEndian.AppendUint16(octets, unit)
	}
	return octets
}
