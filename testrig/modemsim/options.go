package modemsim

import "time"

// Options describe a modem. The zero value is a booted, registered USB modem on
// an in-memory port that does everything at once.
type Options struct {
	// Link is the path of a symlink that points at the current pseudo-terminal
	// and is absent while the port is gone. If empty, use [Modem.Dial].
	Link string
	// UART keeps the port through restarts and power-off. Otherwise it is a USB
	// port, which vanishes and returns as a new one, 3/4 through the boot.
	UART bool
	// Baud paces both directions, at ten bits a byte. Zero is unpaced.
	Baud int

	// BootTime is how long input is ignored before RDY.
	BootTime time.Duration
	// SIMLoadTime is how long the SIM is busy after RDY or AT+CFUN=1.
	SIMLoadTime time.Duration
	// RegisterTime is how long the modem searches once SIM and radio are ready.
	RegisterTime time.Duration
	// SendDelay is how long the modem is busy with each message it sends.
	SendDelay time.Duration
	// ReportDelay runs from the answer to a send to its status report.
	ReportDelay time.Duration

	// Booting starts the modem at the beginning of its boot.
	Booting bool
	// Off starts the modem powered off.
	Off bool

	// PIN locks the SIM after each boot and AT+CFUN cycle. Three wrong tries
	// block it until it is given [PUK]; restarts do not give tries back.
	PIN string
	// NoSMSC starts the SIM without a service centre address.
	NoSMSC bool
	// WordedErrors gives errors in words even after AT+CMEE=1. Codes for which
	// the manual has no words stay numeric.
	WordedErrors bool
	// NoChaining answers ERROR to a line with more than one command.
	NoChaining bool
	// StickyEcho makes ATE0 have no effect.
	StickyEcho bool
	// KeyInert disconnects the power key, as the HAT's jumper does when shipped.
	KeyInert bool

	// Now gives the network's time; the default is time.Now. It must not call
	// the modem.
	Now func() time.Time
	// Trace sees the bytes that cross the port, one call at a time. It must not
	// block or keep data.
	Trace func(fromHost bool, data []byte)
}
