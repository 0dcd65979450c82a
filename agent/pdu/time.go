package pdu

import "time"

const (
	timestampOctets = 7
	zoneSignBit     = 0x08
	firstYear       = 1990 // two digits stand for the hundred years from here
)

// decodeTimestamp reads TS 23.040 9.2.3.11. It gives the zero time for digits
// that are not decimal, and for a date or an hour that does not exist.
func decodeTimestamp(octets []byte) time.Time {
	stamp := [timestampOctets]byte(octets)
	west := stamp[6]&zoneSignBit != 0
	stamp[6] &^= zoneSignBit

	var fields [timestampOctets]int
	for i, octet := range stamp {
		tens, units := int(octet&0x0F), int(octet>>4)
		if tens > 9 || units > 9 {
			return time.Time{}
		}
		fields[i] = tens*10 + units
	}
	year, month, day := 1900+fields[0], time.Month(fields[1]), fields[2]
	hour, minute, second := fields[3], fields[4], fields[5]
	if year < firstYear {
		year += 100
	}
	offset := fields[6] * 15 * 60
	if west {
		offset = -offset
	}
	t := time.Date(year, month, day, hour, minute, second, 0, time.FixedZone("", offset))
	// time.Date carries an excess over into the next field.
	if t.Month() != month || t.Day() != day || t.Hour() != hour || t.Minute() != minute {
		return time.Time{}
	}
	return t
}

// encodeValidity gives the shortest relative validity (9.2.3.12.1) that lasts
// at least as long as wanted, or else the longest, which is 63 weeks.
func encodeValidity(wanted time.Duration) byte {
	var code byte
	for code < 255 && validityOf(code) < wanted {
		code++
	}
	return code
}

func validityOf(code byte) time.Duration {
	const day = 24 * time.Hour
	switch n := int(code); {
	case n <= 143:
		return time.Duration(n+1) * 5 * time.Minute
	case n <= 167:
		return 12*time.Hour + time.Duration(n-143)*30*time.Minute
	case n <= 196:
		return time.Duration(n-166) * day
	default:
		return time.Duration(n-192) * 7 * day
	}
}
