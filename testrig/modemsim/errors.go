package modemsim

import (
	"errors"
	"fmt"
)

// errRefused is a bare ERROR: bad syntax or a parameter out of range.
var errRefused = errors.New("ERROR")

// codedError is a +CME ERROR or a +CMS ERROR.
type codedError struct {
	family string
	code   int
}

func (e codedError) Error() string { return fmt.Sprintf("+%s ERROR: %d", e.family, e.code) }

func cme(code int) codedError { return codedError{"CME", code} }
func cms(code int) codedError { return codedError{"CMS", code} }

var (
	errNotAllowed    = cme(3)
	errWrongPassword = cme(16)
	errNoService     = cme(30)
	errTextMode      = cms(303)
	errBadPDU        = cms(304)
	errBadIndex      = cms(321)
	errNoSMSC        = cms(330)
	errNoSMSService  = cms(331)
	errNoAckExpected = cms(340)
)

var errorWords = map[codedError]string{
	cme(3):   "operation not allowed",
	cme(10):  "SIM not inserted",
	cme(11):  "SIM PIN required",
	cme(12):  "SIM PUK required",
	cme(13):  "SIM failure",
	cme(14):  "SIM busy",
	cme(16):  "incorrect password",
	cme(30):  "no network service",
	cms(300): "ME failure",
	cms(301): "SMS service of ME reserved",
	cms(302): "Operation not allowed",
	cms(303): "Operation not supported",
	cms(304): "Invalid PDU mode parameter",
	cms(305): "Invalid text mode parameter",
	cms(310): "SIM not inserted",
	cms(311): "SIM PIN required",
	cms(312): "PH-SIM PIN required",
	cms(313): "SIM failure",
	cms(314): "SIM busy",
	cms(315): "SIM wrong",
	cms(316): "SIM PUK required",
	cms(317): "SIM PIN2 required",
	cms(318): "SIM PUK2 required",
	cms(320): "Memory failure",
	cms(321): "Invalid memory index",
	cms(322): "Memory full",
	cms(330): "SMSC address unknown",
	cms(331): "No network service",
	cms(332): "Network timeout",
	cms(340): "NO +CNMA ACK EXPECTED",
	cms(341): "Buffer overflow",
	cms(342): "SMS size more than expected",
	cms(500): "Unknown error",
}

// errorLine words an error as AT+CMEE asks.
func (m *Modem) errorLine(err error) string {
	const plain, worded = 0, 2
	style := m.setting("+CMEE")
	coded, isCoded := errors.AsType[codedError](err)
	if !isCoded || style == plain {
		return errRefused.Error()
	}
	if words, known := errorWords[coded]; known && (style == worded || m.options.WordedErrors) {
		return fmt.Sprintf("+%s ERROR: %s", coded.family, words)
	}
	return coded.Error()
}
