// Package board describes the modem boards that cellpost knows: their pins,
// polarities, timings and USB ids. It is data only and touches no hardware.
// Every Board that it hands out is the caller's own copy.
package board

import (
	"slices"
	"time"
)

// Pin is a line of the Raspberry Pi's header.
type Pin struct {
	Line      int  // BCM number, not the position on the header
	ActiveLow bool // a low level presses the key, or turns flight mode on
}

// USBLayout says where the AT ports are while the modem shows one USB id.
type USBLayout struct {
	Vendor, Product uint16
	ATInterface     int // bInterfaceNumber of the AT port
	SpareInterface  int // a second AT port, used when the first has no tty
}

// Board is one way of attaching a modem.
type Board struct {
	Model string

	PowerKey, FlightMode *Pin // nil: not wired

	OnPress  time.Duration // the press that starts a modem that is off
	OffPress time.Duration // the press that stops a modem that is on
	OffWait  time.Duration // from the end of OffPress until the modem is off
	BootWait time.Duration // the longest that a start may take

	USB []USBLayout

	KeyRemedy string // what to do when pressing the power key has no effect
}

// Lookup returns a copy of the named board, which the caller may change.
func Lookup(model string) (Board, bool) {
	boards := catalogue()
	i := slices.IndexFunc(boards, func(b Board) bool { return b.Model == model })
	if i < 0 {
		return Board{}, false
	}
	return boards[i], true
}

// Models returns the names that Lookup knows, sorted.
func Models() []string {
	var models []string
	for _, b := range catalogue() {
		models = append(models, b.Model)
	}
	slices.Sort(models)
	return models
}
