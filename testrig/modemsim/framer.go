package modemsim

const (
	ctrlZ  = 0x1a
	escape = 0x1b
	// maxFrame bounds memory. It is above every valid length, so a frame that was
	// cut short is still refused.
	maxFrame = 1024
)

type frameKind int

const (
	frameNone   frameKind = iota
	frameLine             // "AT..." without its CR
	framePDU              // hex without its Ctrl-Z
	frameEscape           // ESC outside a prompt
	frameCancel           // ESC at the prompt
)

type frame struct {
	kind frameKind
	text string
}

// framer cuts the host's bytes into command lines and PDUs.
type framer struct {
	prompting bool // "> " is open
	pending   []byte
}

// feed consumes data up to the end of the first frame, or all of it.
func (f *framer) feed(data []byte) (consumed int, complete frame) {
	for i, b := range data {
		if f.prompting {
			complete = f.promptByte(b)
		} else {
			complete = f.lineByte(b)
		}
		if complete.kind != frameNone {
			return i + 1, complete
		}
	}
	return len(data), frame{}
}

func (f *framer) promptByte(b byte) frame {
	switch b {
	case ctrlZ:
		return f.finish(framePDU)
	case escape:
		return f.finish(frameCancel)
	case '\r', '\n':
	default:
		f.keep(b)
	}
	return frame{}
}

func (f *framer) lineByte(b byte) frame {
	switch hasPrefix := len(f.pending) >= len("AT"); {
	case b == escape:
		return frame{kind: frameEscape}
	case hasPrefix && b == '\r':
		return f.finish(frameLine)
	case hasPrefix, len(f.pending) == 1 && (b == 'T' || b == 't'):
		f.keep(b)
	case b == 'A' || b == 'a':
		f.pending = append(f.pending[:0], b)
	default:
		f.pending = f.pending[:0]
	}
	return frame{}
}

func (f *framer) keep(b byte) {
	if len(f.pending) < maxFrame {
		f.pending = append(f.pending, b)
	}
}

func (f *framer) finish(kind frameKind) frame {
	complete := frame{kind, string(f.pending)}
	f.prompting, f.pending = false, f.pending[:0]
	return complete
}
