package modemsim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Data is the state of mobile data on context 1.
type Data struct {
	PID                 string // the USB product id, such as "9001"
	APN, User, Password string
	// Active is what AT+CGACT says. It is false after each restart, radio cycle or
	// loss of registration, until the host activates the context.
	Active bool
	// Flowing says whether packets would really get through.
	Flowing bool
}

var productIDs = strings.Fields(`9000 9001 9002 9003 9004 9005 9006 9007 9011 9016 9018 9019 901A 901B
	9020 9021 9022 9023 9024 9025 9026 9027 9028 9029 902A 902B`)

// packetData survives restarts, apart from what is attached and active.
type packetData struct {
	pid      string
	contexts map[int]*pdpContext
	detached bool // by AT+CGATT=0
}

type pdpContext struct {
	protocol, apn, user, password string
	authentication                int
	active                        bool
}

func factoryPacketData() packetData {
	return packetData{pid: "9001", contexts: map[int]*pdpContext{1: {protocol: "IP"}}}
}

func (d *packetData) ids() []int { return slices.Sorted(maps.Keys(d.contexts)) }

func (d *packetData) deactivate() {
	for _, context := range d.contexts {
		context.active = false
	}
}

// chosen returns the contexts that a command names from its argument first on,
// or all of them if it names none.
func (d *packetData) chosen(c command, first int) (ids []int, defined bool) {
	if len(c.args) <= first {
		return d.ids(), true
	}
	for i := first; i < len(c.args); i++ {
		if d.contexts[c.number(i)] == nil {
			return nil, false
		}
		ids = append(ids, c.number(i))
	}
	return ids, true
}

// Data returns the state of mobile data.
func (m *Modem) Data() Data {
	m.mu.Lock()
	defer m.mu.Unlock()
	data := Data{PID: m.data.pid}
	if context := m.data.contexts[1]; context != nil {
		data.APN, data.User, data.Password = context.apn, context.user, context.password
		data.Active, data.Flowing = context.active, context.active && m.faults.deadData == noFault
	}
	return data
}

// KillData stops the packets, though the context stays active, until the cure,
// which is a redial at the least.
func (m *Modem) KillData(cure Cure) {
	m.update(func() { m.faults.deadData = max(m.faults.deadData, cure, CureRedial) })
}

// DropData has the network deactivate every context.
func (m *Modem) DropData() {
	m.update(m.data.deactivate)
}

func (m *Modem) queryPID(_ command, r *reply) error {
	r.linef("+CUSBPIDSWITCH: %s", m.data.pid)
	return nil
}

func (m *Modem) switchPID(c command, r *reply) error {
	pid := strings.ToUpper(c.text(0))
	if len(c.args) != 3 || !slices.Contains(productIDs, pid) {
		return errRefused
	}
	m.data.pid = pid
	m.rebootAfter(r)
	return nil
}

// describeContexts answers with a line for each of the given contexts.
func (m *Modem) describeContexts(c command, r *reply, ids []int, describe func(*pdpContext) string) {
	var lines []string
	for _, id := range ids {
		lines = append(lines, fmt.Sprintf("%s: %d,%s", c.name, id, describe(m.data.contexts[id])))
	}
	r.lines(lines)
}

func (m *Modem) queryContexts(c command, r *reply) error {
	m.describeContexts(c, r, m.data.ids(), func(p *pdpContext) string {
		return fmt.Sprintf(`"%s","%s","0.0.0.0",0,0,0,0`, p.protocol, p.apn)
	})
	return nil
}

func (m *Modem) defineContext(c command, _ *reply) error {
	id := c.number(0)
	switch {
	case id < 1 || id > 24 && id < 100 || id > 179:
		return errRefused
	case len(c.args) == 1:
		delete(m.data.contexts, id)
		return nil
	case !slices.Contains([]string{"IP", "PPP", "IPV6", "IPV4V6"}, c.text(1)):
		return errRefused
	case m.data.contexts[id] == nil:
		m.data.contexts[id] = &pdpContext{}
	}
	m.data.contexts[id].protocol, m.data.contexts[id].apn = c.text(1), c.text(2)
	return nil
}

func (m *Modem) queryCredentials(c command, r *reply) error {
	m.describeContexts(c, r, m.data.ids(), func(p *pdpContext) string {
		if p.authentication == 0 {
			return "0"
		}
		return fmt.Sprintf(`%d,"%s","%s"`, p.authentication, p.user, p.password)
	})
	return nil
}

// setCredentials takes the password before the user, as SIMCom has it.
func (m *Modem) setCredentials(c command, _ *reply) error {
	context, authentication := m.data.contexts[c.number(0)], c.numberOr(1, 0)
	if context == nil || authentication < 0 || authentication > 3 {
		return errRefused
	}
	context.authentication, context.password, context.user = authentication, c.text(2), c.text(3)
	return nil
}

func (m *Modem) queryAttached(_ command, r *reply) error {
	r.linef("+CGATT: %d", bit(m.radio.registered() && !m.data.detached))
	return nil
}

func (m *Modem) setAttached(c command, _ *reply) error {
	switch state := c.number(0); {
	case state == 0:
		m.data.detached = true
		m.data.deactivate()
		m.applyCure(CureRedial)
	case state != 1:
		return errRefused
	case !m.radio.registered():
		return errNoService
	default:
		m.data.detached = false
	}
	return nil
}

func (m *Modem) queryActive(c command, r *reply) error {
	m.describeContexts(c, r, m.data.ids(), func(p *pdpContext) string { return fmt.Sprint(bit(p.active)) })
	return nil
}

func (m *Modem) setActive(c command, _ *reply) error {
	state := c.number(0)
	ids, defined := m.data.chosen(c, 1)
	switch {
	case !defined || state != 0 && state != 1:
		return errRefused
	case state == 0:
		m.applyCure(CureRedial)
	case !m.radio.registered():
		return errNoService
	default:
		m.data.detached = false
	}
	for _, id := range ids {
		m.data.contexts[id].active = state == 1
	}
	return nil
}

func (m *Modem) showAddresses(c command, r *reply) error {
	ids, defined := m.data.chosen(c, 0)
	if !defined {
		return errRefused
	}
	m.describeContexts(c, r, ids, func(p *pdpContext) string {
		if p.active {
			return `"192.0.2.10"`
		}
		return `"0.0.0.0"`
	})
	return nil
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}
