package pdu

import (
	"errors"
	"fmt"
	"time"
	"unicode/utf8"
)

// MaxParts is the most parts that a concatenation header can count.
const MaxParts = 255

var (
	// ErrTooLong is wrapped when a text needs more than MaxParts parts.
	ErrTooLong = errors.New("the text is too long")
	// ErrInvalidText refuses a text that could be sent only by altering it.
	ErrInvalidText = errors.New("the text is not valid UTF-8")
)

// Submit is a message to send.
type Submit struct {
	To     string // anything that ParseNumber accepts
	Text   string
	Report bool // ask for a delivery report on each part
	Flash  bool // class 0
	// Validity is how long the network should keep trying; zero leaves that to
	// the network. It is rounded up to a period that can be expressed, from
	// 5 minutes to at most 63 weeks.
	Validity time.Duration
	// ConcatReference ties the parts together. It must differ from that of
	// other recent long messages to the same recipient.
	ConcatReference byte
}

// Encode gives one TPDU for each part, without an SMSC prefix, and with TP-MR 0
// for the modem to fill in. The text goes in the default GSM 7-bit alphabet and
// its extension where all of it fits, and else in UCS-2. Equal values of Submit
// give equal octets.
func (s Submit) Encode() ([][]byte, error) {
	number, err := ParseNumber(s.To)
	if err != nil {
		return nil, err
	}
	if !utf8.ValidString(s.Text) {
		return nil, ErrInvalidText
	}
	encoding, pieces := split(s.Text)
	if len(pieces) > MaxParts {
		return nil, fmt.Errorf("%w: it needs %d parts, and %d is the most", ErrTooLong, len(pieces), MaxParts)
	}
	tpdus := make([][]byte, len(pieces))
	for i, piece := range pieces {
		var header []byte
		if len(pieces) > 1 {
			header = concatHeader(s.ConcatReference, len(pieces), i+1)
		}
		tpdus[i] = appendUserData(s.envelope(number, encoding, header != nil), encoding, header, piece)
	}
	return tpdus, nil
}

// envelope gives the fields that precede TP-UDL.
func (s Submit) envelope(number string, encoding Encoding, hasHeader bool) []byte {
	const reference, plainProtocol = 0, 0
	tpdu := appendAddress([]byte{typeSubmit, reference}, number)
	tpdu = append(tpdu, plainProtocol, encodeCoding(encoding, s.Flash))
	if s.Validity != 0 {
		tpdu[0] |= validityRelative
		tpdu = append(tpdu, encodeValidity(s.Validity))
	}
	if s.Report {
		tpdu[0] |= reportRequestBit
	}
	if hasHeader {
		tpdu[0] |= headerBit
	}
	return tpdu
}

// appendUserData appends TP-UDL and TP-UD.
func appendUserData(tpdu []byte, encoding Encoding, header []byte, text string) []byte {
	var data []byte
	var length int
	if encoding == GSM7 {
		// Zero septets hold the place of the header and its fill bits.
		septets := append(make([]byte, septetsFor(len(header))), encodeGSM7(text)...)
		data, length = packSeptets(septets), len(septets)
	} else {
		data = append(make([]byte, len(header)), encodeUCS2(text)...)
		length = len(data)
	}
	copy(data, header)
	return append(append(tpdu, byte(length)), data...)
}
