package pdu

import "encoding/binary"

// Identifiers of the header elements that we act on (TS 23.040 9.2.3.24).
const (
	elementConcat8           = 0x00
	elementMessageWaiting    = 0x01
	elementPorts8            = 0x04
	elementPorts16           = 0x05
	elementConcat16          = 0x08
	elementEnhancedVoicemail = 0x23
	elementSingleShift       = 0x24
	elementLockingShift      = 0x25
)

// element is one entry of a user data header.
type element struct {
	id    byte
	value []byte
}

// applyHeader acts on the header at the start of the user data, and returns how
// many octets precede the text.
func (m *Message) applyHeader(userData []byte) int {
	if len(userData) == 0 {
		return 0
	}
	size := 1 + int(userData[0])
	if size > len(userData) {
		// Nothing says where the text starts, so keep it all. Code units are
		// counted from the end, which is the one boundary still known.
		if m.Encoding == UCS2 {
			return len(userData) % 2
		}
		return 0
	}
	elements := parseElements(userData[1:size])
	if len(elements) == 0 && m.Encoding == UCS2 && size%2 == 1 && len(userData)%2 == 0 {
		return 0 // a "header" that says nothing and ends within a code unit is text
	}
	for _, e := range elements {
		m.applyElement(e)
	}
	return size
}

// parseElements gives nil if the last element does not end with the header: the
// specification has the whole header ignored then.
func parseElements(header []byte) []element {
	var elements []element
	for len(header) > 0 {
		if len(header) < 2 || len(header) < 2+int(header[1]) {
			return nil
		}
		end := 2 + int(header[1])
		elements = append(elements, element{id: header[0], value: header[2:end]})
		header = header[end:]
	}
	return elements
}

// applyElement skips what is unknown or senseless. Of repeats, the last counts.
func (m *Message) applyElement(e element) {
	switch v := e.value; {
	case e.id == elementConcat8 && len(v) == 3:
		m.setConcat(Concat{Reference: uint16(v[0]), Total: int(v[1]), Index: int(v[2])})
	case e.id == elementConcat16 && len(v) == 4:
		m.setConcat(Concat{Reference: binary.BigEndian.Uint16(v), Wide: true, Total: int(v[2]), Index: int(v[3])})
	case e.id == elementPorts8 && len(v) == 2:
		m.Ports = &Ports{Destination: uint16(v[0]), Source: uint16(v[1])}
	case e.id == elementPorts16 && len(v) == 4:
		m.Ports = &Ports{Destination: binary.BigEndian.Uint16(v), Source: binary.BigEndian.Uint16(v[2:])}
	case e.id == elementMessageWaiting && len(v) == 2, e.id == elementEnhancedVoicemail:
		m.Waiting = true
	case e.id == elementSingleShift && len(v) == 1 && language(v[0]) < languageCount:
		m.alphabet.single = language(v[0])
	case e.id == elementLockingShift && len(v) == 1 && language(v[0]) < languageCount:
		m.alphabet.locking = language(v[0])
	}
}

func (m *Message) setConcat(c Concat) {
	if c.Total > 1 && c.Index >= 1 && c.Index <= c.Total {
		m.Concat = &c
	}
}

// concatHeader is a whole user data header, its length octet included.
func concatHeader(reference byte, total, index int) []byte {
	return []byte{5, elementConcat8, 3, reference, byte(total), byte(index)}
}
