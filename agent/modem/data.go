package modem

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cellpost/cellpost/agent/at"
)

// AccessPoint is how to join the operator's packet network. No field may hold a quote.
type AccessPoint struct{ Name, Username, Password string }

// The USB product ids under which the modem is also a network device.
const (
	productRNDIS = "9011"
	productECM   = "9018"
)

// BecomeNetworkDevice switches the modem to RNDIS, unless it is a network
// device already. The modem keeps that for good, and restarts to apply it.
func (m *Modem) BecomeNetworkDevice(ctx context.Context) (restarting bool, err error) {
	err = m.onDuty(ctx, func() error {
		answer, err := m.ask(ctx, "AT+CUSBPIDSWITCH?", "+CUSBPIDSWITCH:")
		if product := at.Field(answer, 0); err != nil || product == productRNDIS || product == productECM {
			return err
		}
		err = m.slowly(ctx, "AT+CUSBPIDSWITCH="+productRNDIS+",1,1")
		if restarting = err == nil; restarting {
			m.forgot.Store(true)
		}
		return err
	})
	return restarting, err
}

// SetAccessPoint defines context 1, and ends it if it runs under another name.
func (m *Modem) SetAccessPoint(ctx context.Context, point AccessPoint) error {
	return m.onDuty(ctx, func() error {
		defined, err := m.firstContext(ctx, "+CGDCONT")
		if err != nil {
			return err
		}
		if !strings.EqualFold(at.Field(defined, 2), point.Name) {
			_ = m.slowly(ctx, "AT+CGACT=0,1") // refused if it was not running
			if err := m.set(ctx, fmt.Sprintf(`AT+CGDCONT=1,"IP","%s"`, point.Name)); err != nil {
				return err
			}
		}
		if point.Username == "" && point.Password == "" {
			m.tell(ctx, "AT+CGAUTH=1,0", "")
			return nil
		}
		// 3 is PAP or CHAP. SIMCom puts the password first.
		return m.set(ctx, fmt.Sprintf(`AT+CGAUTH=1,3,"%s","%s"`, point.Password, point.Username))
	})
}

// DataActive reports whether context 1 is running.
func (m *Modem) DataActive(ctx context.Context) (active bool, err error) {
	err = m.onDuty(ctx, func() error {
		state, err := m.firstContext(ctx, "+CGACT")
		active = at.Number(state, 1) == 1
		return err
	})
	return active, err
}

// SetDataActive starts or ends context 1.
func (m *Modem) SetDataActive(ctx context.Context, active bool) error {
	line := "AT+CGACT=0,1"
	if active {
		line = "AT+CGACT=1,1"
	}
	return m.onDuty(ctx, func() error { return m.slowly(ctx, line) })
}

// Redial ends context 1 and starts it again.
func (m *Modem) Redial(ctx context.Context) error {
	return errors.Join(m.SetDataActive(ctx, false), m.SetDataActive(ctx, true))
}

// firstContext returns the line of a query that is about context 1, or "".
func (m *Modem) firstContext(ctx context.Context, command string) (string, error) {
	lines, err := m.conn.Do(ctx, at.Command{Line: "AT" + command + "?", Reply: command + ":", Timeout: queryTimeout})
	if i := slices.IndexFunc(lines, func(line string) bool { return at.Number(line, 0) == 1 }); i >= 0 {
		return lines[i], err
	}
	return "", err
}
