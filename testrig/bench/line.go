package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/cellpost/cellpost/testrig/modemsim"
)

// line is a kind of serial line.
type line struct {
	name string
	baud int // 0 is unpaced
}

var (
	usb  = line{"USB", 0}
	uart = line{"UART", 115200}
)

func (l line) paced() bool { return l.baud != 0 }

func (l line) options() modemsim.Options { return modemsim.Options{UART: l.paced(), Baud: l.baud} }

// ownPace is what the line allows a gateway that takes no time itself, for plain
// messages and in the order of bothWays. It is zero for an unpaced line.
func (l line) ownPace() ([]pace, error) {
	if !l.paced() {
		return make([]pace, len(bothWays)), nil
	}
	modem, err := modemsim.New(modemsim.Options{})
	if err != nil {
		return nil, err
	}
	defer modem.Close()
	sample := plain.messages(1)[0]
	deliverHex := modem.Compose(sample.number, sample.text)[0]
	centreOctets, err := strconv.ParseUint(deliverHex[:2], 16, 8)
	if err != nil {
		return nil, err
	}
	const timestampOctets, referenceOctets = 7, 1 // all that a DELIVER and a SUBMIT differ by
	deliverOctets := len(deliverHex)/2 - 1 - int(centreOctets)
	submitOctets := deliverOctets - timestampOctets + referenceOctets

	const ok = "\r\nOK\r\n"
	reading := l.timeFor("\r\n+CMTI: \"ME\",0\r\n" + "AT+CMGR=0\r" + fmt.Sprintf("\r\n+CMGR: 0,\"\",%d\r\n%s\r\n", deliverOctets, deliverHex) + ok)
	writing := l.timeFor(fmt.Sprintf("AT+CMGS=%d\r", submitOctets) + "\r\n> " + fmt.Sprintf("00%X\x1a", make([]byte, submitOctets)))
	answer := l.timeFor("\r\n+CMGS: 100\r\n" + ok)
	return []pace{{reading, 1 / reading.Seconds()}, {writing, 1 / (writing + answer).Seconds()}}, nil
}

func (l line) timeFor(dialogue string) time.Duration {
	const bitsPerByte = 10
	return time.Duration(len(dialogue)*bitsPerByte) * time.Second / time.Duration(l.baud)
}
