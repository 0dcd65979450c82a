package at

import (
	"fmt"
	"strconv"
	"strings"
)

// Family is the table that an Error's code belongs to.
type Family string

// The families. A bare ERROR has none.
const (
	CME Family = "CME"
	CMS Family = "CMS"
)

// Unlisted is the code of an Error that came bare, or in words that we do not know.
const Unlisted = -1

// Error is a command that the modem refused.
type Error struct {
	Family Family
	Code   int
	Words  string
}

func (e *Error) Error() string {
	switch {
	case e.Family == "":
		return "ERROR"
	case e.Code == Unlisted:
		return fmt.Sprintf("+%s ERROR: %q", e.Family, e.Words)
	case e.Words == "":
		return fmt.Sprintf("+%s ERROR: %d", e.Family, e.Code)
	}
	return fmt.Sprintf("+%s ERROR: %d (%s)", e.Family, e.Code, e.Words)
}

// Is makes errors.Is compare family and code.
func (e *Error) Is(target error) bool {
	other, is := target.(*Error)
	return is && e.Family == other.Family && e.Code == other.Code
}

// words are the verbose forms of TS 27.007 and TS 27.005, which a modem uses
// under AT+CMEE=2, and the commonest network causes of TS 24.011.
var words = map[Family]map[int]string{
	CME: {
		0: "phone failure", 3: "operation not allowed", 4: "operation not supported",
		5: "PH-SIM PIN required", 6: "PH-FSIM PIN required", 7: "PH-FSIM PUK required",
		10: "SIM not inserted", 11: "SIM PIN required", 12: "SIM PUK required", 13: "SIM failure",
		14: "SIM busy", 15: "SIM wrong", 16: "incorrect password", 17: "SIM PIN2 required",
		18: "SIM PUK2 required", 20: "memory full", 21: "invalid index", 22: "not found",
		23: "memory failure", 24: "text string too long", 25: "invalid characters in text string",
		26: "dial string too long", 27: "invalid characters in dial string", 30: "no network service",
		31: "network timeout", 32: "network not allowed - emergency calls only",
		100: "unknown", 103: "illegal message", 106: "illegal ME",
		107: "GPRS services not allowed", 111: "PLMN not allowed", 112: "location area not allowed",
		113: "roaming not allowed in this location area", 133: "requested service option not subscribed",
		134: "service option temporarily out of order", 148: "unspecified GPRS error",
		149: "PDP authentication failure", 257: "network rejected request", 258: "retry operation",
	},
	CMS: {
		1: "unassigned number", 8: "operator determined barring", 10: "call barred",
		21: "short message transfer rejected", 27: "destination out of service",
		28: "unidentified subscriber", 29: "facility rejected", 30: "unknown subscriber",
		38: "network out of order", 41: "temporary failure", 42: "congestion",
		47: "resources unavailable", 50: "requested facility not subscribed",
		69: "requested facility not implemented", 192: "SC busy", 193: "no SC subscription",
		194: "SC system failure", 195: "invalid SME address", 196: "destination SME barred",
		300: "ME failure", 301: "SMS service of ME reserved", 302: "operation not allowed",
		303: "operation not supported", 304: "invalid PDU mode parameter",
		305: "invalid text mode parameter", 310: "SIM not inserted", 311: "SIM PIN required",
		312: "PH-SIM PIN required", 313: "SIM failure", 314: "SIM busy", 315: "SIM wrong",
		316: "SIM PUK required", 317: "SIM PIN2 required", 318: "SIM PUK2 required",
		320: "memory failure", 321: "invalid memory index", 322: "memory full",
		330: "SMSC address unknown", 331: "no network service", 332: "network timeout",
		340: "no +CNMA ack expected", 341: "buffer overflow", 342: "SMS size more than expected",
		500: "unknown error",
	},
}

// parseResult recognises a final result code: nil for OK, else an *Error.
func parseResult(line string) (result error, final bool) { //nolint:revive // result is a value, not a failure to parse
	switch line {
	case "OK":
		return nil, true
	case "ERROR":
		return &Error{Code: Unlisted}, true
	}
	for _, family := range []Family{CME, CMS} {
		if cause, is := strings.CutPrefix(line, "+"+string(family)+" ERROR:"); is {
			return parseCause(family, strings.TrimSpace(cause)), true
		}
	}
	return nil, false
}

func parseCause(family Family, cause string) *Error {
	if code, err := strconv.Atoi(cause); err == nil && code >= 0 {
		return &Error{Family: family, Code: code, Words: words[family][code]}
	}
	// The standards' own wording has asides: "Unassigned (unallocated) number".
	plain := strings.NewReplacer(" (unallocated)", "", ", unspecified", "").Replace(strings.ToLower(cause))
	for code, known := range words[family] {
		if strings.EqualFold(plain, known) {
			return &Error{Family: family, Code: code, Words: known}
		}
	}
	return &Error{Family: family, Code: Unlisted, Words: cause[:min(len(cause), 80)]}
}
