package modemsim

import (
	"encoding/hex"
	"errors"
	"strconv"
	"time"
)

// Message classes (TS 23.038, 4).
const (
	classNone     = -1
	classFlash    = 0
	classSIM      = 2
	classTerminal = 3
)

var errMalformedPDU = errors.New("malformed PDU")

// octetReader gives zeros past the end, and remembers that it had to.
type octetReader struct {
	rest      []byte
	malformed bool
}

func (r *octetReader) take(count int) []byte {
	if count > len(r.rest) {
		r.rest, r.malformed = nil, true
		return make([]byte, count)
	}
	taken := r.rest[:count]
	r.rest = r.rest[count:]
	return taken
}

func (r *octetReader) octet() byte { return r.take(1)[0] }

// counted takes a length octet and that many more.
func (r *octetReader) counted() []byte { return r.take(int(r.octet())) }

func (r *octetReader) address() string {
	const typeMask = 0x70
	length, kind := int(r.octet()), r.octet()&typeMask
	octets := r.take((length + 1) / 2)
	r.malformed = r.malformed || length > maxAddressDigits
	var address []byte
	switch kind {
	case typeAlphanumeric & typeMask:
		return decodeSeptets(unpackSeptets(octets, length*4/7))
	case typeInternational & typeMask:
		address = append(address, '+')
	}
	for i := range length {
		digit := int(octets[i/2] >> (i % 2 * 4) & 0x0f)
		if digit >= len(addressDigits) {
			r.malformed = true
			break
		}
		address = append(address, addressDigits[digit])
	}
	return string(address)
}

// tpduLength counts the octets after the SMSC prefix, as best it can.
func tpduLength(hexPDU string) int {
	prefix, _ := strconv.ParseUint(hexPDU[:min(2, len(hexPDU))], 16, 8)
	return max(len(hexPDU)/2-1-int(prefix), 0)
}

// deliverClass gives classNone for whatever is not a readable DELIVER.
func deliverClass(hexPDU string) int {
	octets, _ := hex.DecodeString(hexPDU) // what precedes bad hex may be enough
	r := octetReader{rest: octets}
	r.counted()
	kind := r.octet() & kindMask
	r.address()
	r.octet() // protocol identifier
	_, class := readScheme(r.octet())
	if r.malformed || kind != kindDeliver {
		return classNone
	}
	return class
}

func readScheme(scheme byte) (chosen coding, class int) {
	const hasClass = 0x10
	switch group := scheme >> 4; {
	case group < 0x8 && scheme&hasClass != 0:
		return coding(scheme & 0x0c), int(scheme & 3)
	case group < 0x8:
		return coding(scheme & 0x0c), classNone
	case group == 0xe:
		return codingUCS2, classNone
	case group == 0xf:
		return coding(scheme & 0x04), int(scheme & 3)
	default:
		return codingSeptets, classNone
	}
}

// readSubmit is strict, since its job is to catch the host's mistakes.
func readSubmit(hexPDU string) (s Submission, namesSMSC bool, err error) {
	octets, err := hex.DecodeString(hexPDU)
	if err != nil {
		return Submission{}, false, errMalformedPDU
	}
	r := octetReader{rest: octets}
	namesSMSC = len(r.counted()) > 0
	first := r.octet()
	s = Submission{Hex: hexPDU, Part: 1, Parts: 1, Report: first&flagWantsReport != 0}
	s.Reference = r.octet()
	s.To = r.address()
	r.octet() // protocol identifier
	chosen, class := readScheme(r.octet())
	s.Flash = class == classFlash
	s.Validity = r.validity(first)
	r.userData(&s, chosen, first&flagHeader != 0)
	if r.malformed || len(r.rest) > 0 || first&kindMask != kindSubmit {
		return Submission{}, false, errMalformedPDU
	}
	return s, namesSMSC, nil
}

func (r *octetReader) validity(first byte) time.Duration {
	const absent, relative, day = 0, 2, 24 * time.Hour
	if format := first >> 3 & 3; format != relative {
		if format != absent {
			r.take(7)
		}
		return 0
	}
	switch value := int(r.octet()); {
	case value <= 143:
		return time.Duration(value+1) * 5 * time.Minute
	case value <= 167:
		return 12*time.Hour + time.Duration(value-143)*30*time.Minute
	case value <= 196:
		return time.Duration(value-166) * day
	default:
		return time.Duration(value-192) * 7 * day
	}
}

func (r *octetReader) userData(s *Submission, chosen coding, hasHeader bool) {
	inSeptets := chosen != codingOctets && chosen != codingUCS2
	length := int(r.octet())
	size := length
	if inSeptets {
		size = octetsIn(length)
	}
	data := r.take(size)
	body := octetReader{rest: data}
	if hasHeader && !readHeader(s, body.counted()) {
		r.malformed = true
	}
	headerSeptets := septetsIn(size - len(body.rest))
	switch {
	case body.malformed, size > maxUserData, inSeptets && headerSeptets > length,
		chosen == codingUCS2 && len(body.rest)%2 != 0:
		r.malformed = true
	case inSeptets:
		s.Text = decodeSeptets(unpackSeptets(data, length)[headerSeptets:])
	case chosen == codingUCS2:
		s.Text = decodeUCS2(body.rest)
	default:
		s.Text = string(body.rest)
	}
}

func readHeader(s *Submission, header []byte) (wellFormed bool) {
	r := octetReader{rest: header}
	for len(r.rest) > 0 {
		switch element, value := r.octet(), r.counted(); {
		case element == elementConcat && len(value) == 3:
			s.ConcatReference, s.Parts, s.Part = int(value[0]), int(value[1]), int(value[2])
		case element == elementConcatWide && len(value) == 4:
			s.ConcatReference, s.Parts, s.Part = int(value[0])<<8|int(value[1]), int(value[2]), int(value[3])
		}
	}
	return !r.malformed
}
