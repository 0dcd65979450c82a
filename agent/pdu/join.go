package pdu

// Content is what a message says: Data if the encoding is EightBit, else Text.
type Content struct {
	Encoding Encoding
	Text     string // always valid UTF-8
	Data     []byte
}

// Join gives the content of a message from its parts, which must be in index
// order and may have gaps. A character split between adjacent parts is mended;
// nothing is joined across a gap. Each part is read by its own coding scheme and
// shift tables.
//
// A mix of GSM7 and UCS2 parts counts as UCS2. If any part is EightBit then so
// is the whole, and Data holds the text parts too, in their places, as UTF-8.
func Join(parts []Message) Content {
	encoding := GSM7
	joined := []byte{}
	for len(parts) > 0 {
		run := leadingRun(parts)
		parts = parts[len(run):]
		switch run[0].Encoding {
		case EightBit:
			encoding = EightBit
			for _, part := range run {
				joined = append(joined, part.body...)
			}
		case UCS2:
			if encoding == GSM7 {
				encoding = UCS2
			}
			joined = append(joined, decodeUCS2Parts(run)...)
		case GSM7:
			joined = append(joined, decodeGSM7(run)...)
		}
	}
	if encoding == EightBit {
		return Content{Encoding: encoding, Data: joined}
	}
	return Content{Encoding: encoding, Text: string(joined)}
}

// leadingRun returns the first parts, up to a gap or a change of encoding.
func leadingRun(parts []Message) []Message {
	end := 1
	for end < len(parts) && parts[end].continues(parts[end-1]) {
		end++
	}
	return parts[:end]
}

func (m Message) continues(previous Message) bool {
	return m.Encoding == previous.Encoding && m.Concat != nil && previous.Concat != nil &&
		m.Concat.Index == previous.Concat.Index+1
}
