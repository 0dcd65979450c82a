package pdu

import "fmt"

// Status is a delivery report's TP-ST (TS 23.040 9.2.3.15), as received. As that
// clause demands, a reserved value counts as "service rejected", a final failure;
// but one among the "still trying" values is not final, since another report follows.
type Status byte

// Bits 5 and 6 give the class of a status, and bit 4 marks the values that each
// service centre defines for itself.
const (
	statusClassMask   Status = 0xE0
	statusCompleted   Status = 0x00
	statusStillTrying Status = 0x20
	statusFailed      Status = 0x40
	statusGaveUp      Status = 0x60

	statusCentreSpecific  Status = 0x10
	statusReservedBit     Status = 0x80
	statusServiceRejected Status = 0x63
)

var (
	temporaryCauses = []string{
		"the network is congested",
		"the recipient is busy",
		"the recipient does not answer",
		"the service was rejected",
		"the quality of service is not available",
		"the recipient's phone has an error",
	}
	// statusCauses lists the defined values of each class, from its first.
	statusCauses = map[Status][]string{
		statusCompleted: {
			"delivered",
			"forwarded to the recipient, without proof of delivery",
			"replaced by a later message",
		},
		statusStillTrying: temporaryCauses,
		statusFailed: {
			"remote procedure error",
			"the destination is incompatible",
			"the recipient refused the connection",
			"the number is unobtainable",
			"the quality of service is not available",
			"the networks do not exchange messages",
			"the message expired",
			"the sender deleted the message",
			"the operator deleted the message",
			"the service centre does not know the message",
		},
		statusGaveUp: temporaryCauses,
	}
	statusPrefixes = map[Status]string{
		statusStillTrying: "still trying: ",
		statusFailed:      "failed: ",
		statusGaveUp:      "gave up: ",
	}
)

// Final reports whether the service centre has finished with the message.
func (s Status) Final() bool { return s.class() != statusStillTrying }

// Delivered reports whether the service centre counts the message as completed.
// That includes one forwarded without proof, or replaced; String tells which.
func (s Status) Delivered() bool { return s.class() == statusCompleted }

// String describes the status in words for users.
func (s Status) String() string {
	switch {
	case s.reserved() && !s.Final():
		return fmt.Sprintf("%sreserved status 0x%02X", statusPrefixes[statusStillTrying], byte(s))
	case s.reserved():
		return fmt.Sprintf("%s (reserved status 0x%02X)", statusServiceRejected, byte(s))
	case s&statusCentreSpecific == 0:
		return statusPrefixes[s.class()] + statusCauses[s.class()][s&^statusClassMask]
	case s.Delivered():
		return fmt.Sprintf("completed (the service centre's own status 0x%02X)", byte(s))
	default:
		return fmt.Sprintf("%sthe service centre's own status 0x%02X", statusPrefixes[s.class()], byte(s))
	}
}

func (s Status) class() Status {
	if s.reserved() && s&statusClassMask != statusStillTrying {
		return statusServiceRejected & statusClassMask
	}
	return s & statusClassMask
}

func (s Status) reserved() bool {
	if s&statusReservedBit != 0 {
		return true
	}
	return s&statusCentreSpecific == 0 && int(s&^statusClassMask) >= len(statusCauses[s&statusClassMask])
}
