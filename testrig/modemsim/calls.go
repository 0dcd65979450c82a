package modemsim

import "time"

const (
	ringInterval = 3 * time.Second
	ringsPerCall = 10
)

type call struct {
	ringing bool
	hungUp  int
	timers  timerSet
}

func (c *call) end() {
	c.ringing = false
	c.timers.stop()
}

// Call rings the modem every 3 s until AT+CHUP, or for 30 s. An empty number is
// a withheld one. The call fails unseen if the modem is unreachable or ringing.
func (m *Modem) Call(from string) {
	m.update(func() {
		if m.reachable() && !m.call.ringing {
			m.call.ringing = true
			m.ring(from, ringsPerCall)
		}
	})
}

// HungUp returns how many calls the host has ended.
func (m *Modem) HungUp() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.call.hungUp
}

func (m *Modem) ring(from string, ringsLeft int) {
	if ringsLeft == 0 {
		m.call.end()
		m.announce("MISSED_CALL: %s %s", m.networkTime().Format("03:04PM"), from)
		return
	}
	m.announce("RING")
	switch {
	case m.setting("+CLIP") == 0:
	case from == "":
		m.announce(`+CLIP: "",128,,,,1`)
	default:
		m.announce(`+CLIP: "%s",%d,,,,0`, from, numberType(from))
	}
	m.after(&m.call.timers, ringInterval, func() { m.ring(from, ringsLeft-1) })
}

func (m *Modem) hangUp(_ command, r *reply) error {
	if m.call.ringing {
		m.call.end()
		m.call.hungUp++
		r.linef("VOICE CALL: END: 000000")
	}
	return nil
}

func (m *Modem) queryCallerID(_ command, r *reply) error {
	r.linef("+CLIP: %d,1", m.setting("+CLIP"))
	return nil
}
