package pdu

// octetsFor says how many octets hold that many packed septets.
func octetsFor(septets int) int { return (septets*7 + 7) / 8 }

// septetsFor says how many septets a header takes up, with its fill bits.
func septetsFor(octets int) int { return (octets*8 + 6) / 7 }

// packSeptets packs septets from the low bit up (TS 23.038 6.1.2.1.1).
func packSeptets(septets []byte) []byte {
	packed := make([]byte, octetsFor(len(septets)))
	for i, septet := range septets {
		at, shift := i*7/8, i*7%8
		packed[at] |= septet << shift
		if shift > 1 {
			packed[at+1] |= septet >> (8 - shift)
		}
	}
	return packed
}

// unpackSeptets needs at least octetsFor(count) octets.
func unpackSeptets(packed []byte, count int) []byte {
	septets := make([]byte, count)
	for i := range septets {
		at, shift := i*7/8, i*7%8
		septet := packed[at] >> shift
		if shift > 1 {
			septet |= packed[at+1] << (8 - shift)
		}
		septets[i] = septet & 0x7F
	}
	return septets
}
