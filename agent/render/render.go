// Package render says what a gateway reports in one line for people, or as
// JSON. Both are safe for a terminal: whatever a stranger or a network put in
// them stays text. They hold numbers and bodies, so they are not for logs. The
// wording is no API.
package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/redact"
)

// Signal is a line such as "Telekom, lte, roaming, -71 dBm".
func Signal(signal protocol.Signal) string {
	network, strength := "not registered", ""
	if signal.Registered {
		network = cmp.Or(signal.Operator, "registered")
	}
	if signal.DBm != nil {
		strength = fmt.Sprintf("%d dBm", *signal.DBm)
	}
	return redact.Printable(list(network, signal.Technology, when(signal.Roaming, "roaming"), strength))
}

// Status is a line such as "DELIVERED to +15550100123, 2 parts". It leaves out
// the command's id, which the caller may already have shown.
func Status(status protocol.SMSStatus) string {
	return redact.Printable(list(
		string(status.State)+when(status.To != "", " to "+status.To),
		when(len(status.Parts) > 1, fmt.Sprintf("%d parts", len(status.Parts))),
		when(status.Attempts > 1, fmt.Sprintf("%d attempts", status.Attempts)),
		when(status.PossibleDuplicate, "possibly sent twice"),
		when(!status.NextAttemptAt.IsZero(), "next attempt at "+status.NextAttemptAt.Format(time.RFC3339)),
	) + cause(status.Error))
}

func cause(failure *protocol.Error) string {
	if failure == nil {
		return ""
	}
	return " (" + literal(failure.Error()) + ")"
}

// literal doubles backslashes, so that a typed \n differs from an escaped line break.
func literal(text string) string { return strings.ReplaceAll(text, `\`, `\\`) }

func when(applies bool, text string) string {
	if applies {
		return text
	}
	return ""
}

// list joins the items that are not empty.
func list(items ...string) string {
	return strings.Join(slices.DeleteFunc(items, func(item string) bool { return item == "" }), ", ")
}
