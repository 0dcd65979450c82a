package modem

import (
	"context"
	"errors"
	"fmt"

	"github.com/cellpost/cellpost/agent/at"
	"github.com/cellpost/cellpost/agent/protocol"
)

// ErrWrongPIN is the SIM's verdict on a PIN.
var ErrWrongPIN = &at.Error{Family: at.CME, Code: 16}

func isSIMBusy(refusal *at.Error) bool { return refusal.Code == 14 || refusal.Code == 314 }

func (m *Modem) checkSIM(ctx context.Context) (protocol.ModemState, string) {
	m.report.NeedsPIN = false
	answer, err := m.ask(ctx, "AT+CPIN?", "+CPIN:")
	if refusal, refused := Refusal(err); refused {
		switch refusal.Code {
		case 10, 310, 13, 313, 15, 315: // not inserted, failure, wrong
			m.report.ICCID, m.report.Number = "", ""
			return protocol.ModemSIMMissing, "the modem answers " + refusal.Error()
		}
		if isSIMBusy(refusal) {
			return protocol.ModemSIMBusy, "the SIM stays busy"
		}
	}
	if err != nil {
		return protocol.ModemErroring, err.Error()
	}
	switch lock := at.Field(answer, 0); lock {
	case "READY":
		return protocol.ModemReady, ""
	case "NOT INSERTED", "SIM REMOVED":
		return protocol.ModemSIMMissing, "the modem finds no SIM"
	case "", "NOT READY":
		return protocol.ModemSIMBusy, "the SIM stays busy"
	default:
		m.report.NeedsPIN = lock == "SIM PIN"
		m.report.ICCID = m.readICCID(ctx)
		return protocol.ModemSIMLocked, fmt.Sprintf("the SIM asks for %q", lock)
	}
}

func (m *Modem) readICCID(ctx context.Context) string {
	return at.Field(m.tell(ctx, "AT+CICCID", "+ICCID:"), 0)
}

// PINTries returns how many wrong PINs the SIM will still take.
func (m *Modem) PINTries(ctx context.Context) (tries int, err error) {
	err = m.inTurn(ctx, func() error {
		answer, err := m.ask(ctx, "AT+SPIC", "+SPIC:")
		if tries = at.Number(answer, 0); err == nil && tries < 0 {
			return errors.New("AT+SPIC gave no count")
		}
		return err
	})
	return tries, err
}

// EnterPIN spends one of the SIM's tries if the PIN is wrong.
func (m *Modem) EnterPIN(ctx context.Context, pin string) error {
	return m.inTurn(ctx, func() error { return m.slowly(ctx, fmt.Sprintf("AT+CPIN=%q", pin)) })
}
