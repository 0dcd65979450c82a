package modemsim

import "strings"

// Cure is the weakest remedy that ends a fault. A stronger one works too, if it
// touches the faulty part: reopening the port does not close a prompt, nothing
// done to the port alone restores registration, and so on.
type Cure int

// The cures, weakest first.
const (
	noFault        Cure = iota
	CureEscape          // ESC
	CureReopen          // a new Dial; not noticed on a pseudo-terminal
	CureRedial          // AT+CGACT=0, then 1
	CureRadioCycle      // AT+CFUN=0, then 1
	CureSoftReset       // AT+CRESET
	CureUSBReset        // ResetUSB
	CurePower           // off and on by the power key, CutPower, or Unplug and Plug
)

// faults holds, for each fault in force, the cure that it needs.
type faults struct {
	hung, failing, unregistered, deadData Cure

	lostStat   int    // the registration status while unregistered
	interleave string // for the next listing
}

// Hang makes the modem silent until it is cured, abandoning the command in hand.
// With CureEscape it is stuck at a "> " prompt. With any other cure up to
// CureSoftReset it still obeys and answers AT+CRESET.
func (m *Modem) Hang(cure Cure) {
	m.update(func() {
		m.faults.hung = max(m.faults.hung, cure, CureEscape)
		m.interrupt()
	})
}

// FailCommands makes the modem answer OK to a bare AT and ERROR to all else,
// until it is cured. AT+CRESET works only if cure is CureSoftReset or weaker.
func (m *Modem) FailCommands(cure Cure) {
	m.update(func() { m.faults.failing = max(m.faults.failing, cure, CureEscape) })
}

// ForgetSettings loses the settings as a restart would, but with no RDY and no
// change to the port, the SIM or the registration.
func (m *Modem) ForgetSettings() {
	m.update(func() { m.settings = factorySettings() })
}

// InterleaveInListing has raw sent once, between the first header and its PDU in
// the next listing that is not empty.
func (m *Modem) InterleaveInListing(raw string) {
	m.update(func() { m.faults.interleave = raw })
}

func (f *faults) hangYieldsTo(line string) bool {
	return f.hung > CureEscape && f.hung <= CureSoftReset && isSoftReset(line)
}

func (f *faults) refuses(line string) bool {
	works := strings.EqualFold(line, "AT") || f.failing <= CureSoftReset && isSoftReset(line)
	return f.failing != noFault && !works
}

func isSoftReset(line string) bool { return strings.EqualFold(line, "AT+CRESET") }

// applyCure ends the faults that a remedy is strong enough for, and reaches.
func (m *Modem) applyCure(remedy Cure) {
	f := &m.faults
	end := func(fault *Cure, reaches bool) {
		if reaches && *fault <= remedy {
			*fault = noFault
		}
	}
	end(&f.hung, remedy != CureReopen || f.hung != CureEscape)
	end(&f.failing, true)
	end(&f.deadData, remedy >= CureRedial)
	end(&f.unregistered, remedy >= CureRadioCycle && (remedy != CureUSBReset || f.unregistered == remedy))
}
