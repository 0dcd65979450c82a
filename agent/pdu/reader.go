package pdu

import (
	"encoding/hex"
	"fmt"
	"strings"
)

// DecodeError says where a PDU stops making sense. It quotes none of the text.
type DecodeError struct {
	Field   string // as TS 23.040 names it, such as "TP-UD"
	Octet   int    // counted from 0, the SMSC prefix included
	Problem string
}

func (e *DecodeError) Error() string {
	return fmt.Sprintf("decode PDU: %s at octet %d: %s", e.Field, e.Octet, e.Problem)
}

func parseHex(digits string) ([]byte, error) {
	octets, err := hex.DecodeString(strings.TrimSpace(digits))
	if err != nil {
		return nil, &DecodeError{Field: "hex", Octet: len(octets), Problem: "not a pair of hex digits"}
	}
	return octets, nil
}

// reader walks over a PDU. It keeps its first failure and gives zeros from then
// on, so that a run of fields needs one check, at the end.
type reader struct {
	pdu  []byte
	next int
	err  error
}

func (r *reader) fail(field string, octet int, problem string) {
	if r.err == nil {
		r.err = &DecodeError{Field: field, Octet: octet, Problem: problem}
	}
}

// octets always returns count octets.
func (r *reader) octets(field string, count int) []byte {
	if left := len(r.pdu) - r.next; count > left {
		r.fail(field, r.next, fmt.Sprintf("the PDU ends after %d of the field's %d octets", left, count))
	}
	if r.err != nil {
		return make([]byte, count)
	}
	r.next += count
	return r.pdu[r.next-count : r.next]
}

func (r *reader) octet(field string) byte { return r.octets(field, 1)[0] }
