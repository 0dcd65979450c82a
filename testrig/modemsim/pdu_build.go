package modemsim

import (
	"fmt"
	"strings"
	"time"
)

// Values from TS 23.040.
const (
	typeUnknown       = 0x81
	typeInternational = 0x91
	typeAlphanumeric  = 0xd0

	kindMask          = 0x03
	kindDeliver       = 0x00
	kindSubmit        = 0x01
	kindStatusReport  = 0x02
	flagNoMore        = 0x04
	flagWantsReport   = 0x20
	flagHeader        = 0x40
	elementConcat     = 0x00
	elementConcatWide = 0x08

	maxUserData      = 140
	maxAddressDigits = 20
	addressDigits    = "0123456789*#abc"
)

// coding has the value of the plain data coding scheme for each alphabet.
type coding byte

const (
	codingSeptets coding = 0x00
	codingOctets  coding = 0x04
	codingUCS2    coding = 0x08
)

// splitText encodes a text and cuts it into parts, between whole characters.
func splitText(text string) (coding, [][]byte) {
	chosen, single, each := codingSeptets, 160, 153
	units, exact := encodeSeptets(text)
	if !exact {
		chosen, single, each = codingUCS2, 140, 134
		units = encodeUCS2(text)
	}
	if len(units) <= single {
		return chosen, [][]byte{units}
	}
	var parts [][]byte
	for len(units) > each {
		size := each
		if chosen == codingSeptets && units[size-1] == escape {
			size--
		} else if highSurrogate := units[size-2]&0xfc == 0xd8; chosen == codingUCS2 && highSurrogate {
			size -= 2
		}
		parts, units = append(parts, units[:size]), units[size:]
	}
	return chosen, append(parts, units)
}

func buildDelivers(from string, chosen coding, parts [][]byte, reference byte, at time.Time) []string {
	hexPDUs := make([]string, len(parts))
	for i, part := range parts {
		first, header := byte(kindDeliver|flagNoMore), []byte(nil)
		if len(parts) > 1 {
			first |= flagHeader
			header = []byte{5, elementConcat, 3, reference, byte(len(parts)), byte(i + 1)}
		}
		pdu := appendAddress(append(smscPrefix(), first), from)
		pdu = appendTimestamp(append(pdu, 0, byte(chosen)), at)
		hexPDUs[i] = fmt.Sprintf("%X", appendUserData(pdu, chosen, header, part))
	}
	return hexPDUs
}

func buildStatusReport(s Submission, accepted, discharged time.Time, status byte) string {
	pdu := appendAddress(append(smscPrefix(), kindStatusReport|flagNoMore, s.Reference), s.To)
	pdu = appendTimestamp(appendTimestamp(pdu, accepted), discharged)
	return fmt.Sprintf("%X", append(pdu, status))
}

func appendUserData(pdu []byte, chosen coding, header, units []byte) []byte {
	if chosen != codingSeptets {
		return append(append(append(pdu, byte(len(header)+len(units))), header...), units...)
	}
	// The header overwrites empty septets, which leaves the fill bits zero.
	septets := append(make([]byte, septetsIn(len(header))), units...)
	packed := packSeptets(septets)
	copy(packed, header)
	return append(append(pdu, byte(len(septets))), packed...)
}

func smscPrefix() []byte {
	digits := appendDigits(nil, defaultSMSC[1:])
	return append([]byte{byte(1 + len(digits)), typeInternational}, digits...)
}

func isNumber(address string) bool {
	digits := strings.TrimPrefix(address, "+")
	return digits != "" && len(digits) <= maxAddressDigits && strings.Trim(digits, "0123456789*#") == ""
}

func numberType(number string) byte {
	if strings.HasPrefix(number, "+") {
		return typeInternational
	}
	return typeUnknown
}

func appendAddress(pdu []byte, address string) []byte {
	if isNumber(address) || address == "" {
		digits := strings.TrimPrefix(address, "+")
		return appendDigits(append(pdu, byte(len(digits)), numberType(address)), digits)
	}
	const maxSeptets = 11
	septets, _ := encodeSeptets(address)
	septets = septets[:min(len(septets), maxSeptets)]
	semiOctets := (len(septets)*7 + 3) / 4
	return append(append(pdu, byte(semiOctets), typeAlphanumeric), packSeptets(septets)...)
}

// appendDigits puts two digits in each octet, the first in the low half.
func appendDigits(pdu []byte, digits string) []byte {
	for i := 0; i < len(digits); i += 2 {
		second := 0x0f
		if i+1 < len(digits) {
			second = strings.IndexByte(addressDigits, digits[i+1])
		}
		pdu = append(pdu, byte(second<<4|strings.IndexByte(addressDigits, digits[i])))
	}
	return pdu
}

func appendTimestamp(pdu []byte, at time.Time) []byte {
	const west = 0x08
	quarters := zoneQuarters(at)
	pdu = appendDigits(pdu, fmt.Sprintf("%s%02d", at.Format("060102150405"), max(quarters, -quarters)))
	if quarters < 0 {
		pdu[len(pdu)-1] |= west
	}
	return pdu
}

func zoneQuarters(at time.Time) int {
	_, seconds := at.Zone()
	return seconds / (15 * 60)
}
