package pdu_test

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math/big"
	"testing"

	"github.com/cellpost/cellpost/agent/pdu"
)

const (
	someSender = "0B915155550521F3" // +15555550123
	someTime   = "42305001020340"   // 2024-03-05T10:20:30+01:00
)

// deliver builds a DELIVER's hex, sharing no code with the codec. Its strings are
// hex, and those left empty get ordinary values.
type deliver struct {
	first, sender, pid, dcs, time string
	header                        string // with its length octet
	septets                       string // not hex: one septet a byte
	octets                        string // in place of septets
}

func (d deliver) hex() string {
	first := "04"
	if d.header != "" {
		first = "44"
	}
	return "00" + cmp.Or(d.first, first) + cmp.Or(d.sender, someSender) + cmp.Or(d.pid, "00") +
		cmp.Or(d.dcs, "00") + cmp.Or(d.time, someTime) + d.userData()
}

func (d deliver) userData() string {
	if d.septets == "" {
		return fmt.Sprintf("%02X", len(d.header+d.octets)/2) + d.header + d.octets
	}
	length := (len(d.header)*4 + 6) / 7
	bits := new(big.Int)
	for _, septet := range []byte(d.septets) {
		bits.Or(bits, new(big.Int).Lsh(big.NewInt(int64(septet)), uint(7*length)))
		length++
	}
	bigEndian := bits.FillBytes(make([]byte, (7*length+7)/8))
	text := ""
	for _, octet := range bigEndian[:len(bigEndian)-len(d.header)/2] {
		text = fmt.Sprintf("%02X", octet) + text
	}
	return fmt.Sprintf("%02X", length) + d.header + text
}

// fataler is what testing.T and rapid.T share.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func mustDecode(t fataler, hexPDU string) pdu.Message {
	t.Helper()
	message, err := pdu.Decode(hexPDU)
	if err != nil {
		t.Fatalf("Decode(%s): %v", hexPDU, err)
	}
	return message
}

func mustEncode(t fataler, submit pdu.Submit) [][]byte {
	t.Helper()
	tpdus, err := submit.Encode()
	if err != nil {
		t.Fatalf("Encode: %v", err)
	}
	return tpdus
}

// roundTrip encodes a message and decodes its parts.
func roundTrip(t fataler, submit pdu.Submit) []pdu.Message {
	t.Helper()
	var parts []pdu.Message
	for _, tpdu := range mustEncode(t, submit) {
		parts = append(parts, mustDecode(t, "00"+hex.EncodeToString(tpdu)))
	}
	return parts
}

func textOf(parts ...pdu.Message) string { return pdu.Join(parts).Text }

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s = %#v, want %#v", what, got, wanted)
	}
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
