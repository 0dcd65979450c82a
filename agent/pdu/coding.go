package pdu

// Bits of TP-DCS (TS 23.038 clause 4).
const (
	codingClassMask    = 0x03
	codingAlphabetMask = 0x0C
	codingEightBit     = 0x04
	codingUCS2         = 0x08
	codingHasClass     = 0x10
	codingCompressed   = 0x20
)

// coding is what TP-DCS says about a message.
type coding struct {
	encoding       Encoding
	flash, waiting bool
}

// decodeCoding reads TP-DCS. Reserved groups and alphabets mean GSM 7-bit.
func decodeCoding(dcs byte) coding {
	scheme := coding{encoding: GSM7}
	classZero := dcs&codingClassMask == 0
	switch group := dcs >> 4; {
	case group <= 0x7: // general, and the same marked for automatic deletion
		scheme.flash = dcs&codingHasClass != 0 && classZero
		switch {
		case dcs&codingCompressed != 0, dcs&codingAlphabetMask == codingEightBit:
			scheme.encoding = EightBit
		case dcs&codingAlphabetMask == codingUCS2:
			scheme.encoding = UCS2
		}
	case group == 0xC, group == 0xD:
		scheme.waiting = true
	case group == 0xE:
		scheme.waiting, scheme.encoding = true, UCS2
	case group == 0xF:
		scheme.flash = classZero
		if dcs&codingEightBit != 0 {
			scheme.encoding = EightBit
		}
	}
	return scheme
}

func encodeCoding(encoding Encoding, flash bool) byte {
	var dcs byte
	if encoding == UCS2 {
		dcs |= codingUCS2
	}
	if flash {
		dcs |= codingHasClass
	}
	return dcs
}
