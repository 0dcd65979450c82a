package modemsim

import "encoding/hex"

// USSDAnswer is the network's answer to a USSD request.
type USSDAnswer struct {
	Text   string
	Open   bool // the network wants further input
	UCS2   bool // send Text as UCS-2 in hex; implied if it is not ASCII
	Silent bool // never answer
	Status int  // replaces the <m> of +CUSD unless it is zero
}

// OnUSSD has hook answer each USSD request and menu choice. It is called without
// locks. Nil restores the default, which gives a balance.
func (m *Modem) OnUSSD(hook func(code string) USSDAnswer) {
	m.update(func() { m.hooks.ussd = hook })
}

// PushUSSD sends a notice that the host did not ask for. The modem shows it only
// after AT+CUSD=1.
func (m *Modem) PushUSSD(text string) {
	m.update(func() { m.presentUSSD(USSDAnswer{Text: text}) })
}

func (m *Modem) requestUSSD(c command, r *reply) error {
	const cancel = 2
	if c.number(0) == cancel {
		return nil
	}
	if err := m.setNumeric(c, r); err != nil || !c.has(1) {
		return err
	}
	if !m.radio.registered() {
		return errNoService
	}
	code := c.text(1)
	if m.settings.charset == "UCS2" {
		octets, err := hex.DecodeString(code)
		if err != nil {
			return errRefused
		}
		code = decodeUCS2(octets)
	}
	boots := m.counts.Boots
	r.then(func() {
		answer := USSDAnswer{Text: "Your balance is 10.00"}
		if m.hooks.ussd != nil {
			answer = callHook(m, m.hooks.ussd, code)
		}
		if m.counts.Boots == boots {
			m.presentUSSD(answer)
		}
	})
	return nil
}

func (m *Modem) presentUSSD(answer USSDAnswer) {
	const schemeDefault, schemeUCS2 = 15, 72
	if answer.Silent || !m.reachable() || m.setting("+CUSD") == 0 {
		return
	}
	status := answer.Status
	if status == 0 && answer.Open {
		status = 1
	}
	_, beyondASCII := cutWhile(answer.Text, func(b byte) bool { return b < 0x80 })
	switch {
	case answer.Text == "":
		m.announce("+CUSD: %d", status)
	case answer.UCS2 || beyondASCII != "":
		m.announce(`+CUSD: %d,"%X",%d`, status, encodeUCS2(answer.Text), schemeUCS2)
	case m.settings.charset == "UCS2":
		m.announce(`+CUSD: %d,"%X",%d`, status, encodeUCS2(answer.Text), schemeDefault)
	default:
		m.announce(`+CUSD: %d,"%s",%d`, status, answer.Text, schemeDefault)
	}
}
