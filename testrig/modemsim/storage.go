package modemsim

import (
	"fmt"
	"slices"
	"strings"
)

const (
	flashSlots  = 23
	simSlots    = 30
	reportSlots = 30
)

// The three places of AT+CPMS.
const (
	roleRead = iota
	roleWrite
	roleReceive
)

// Message states in PDU mode.
const (
	statUnread = 0
	statRead   = 1
	statAll    = 4
)

type memory struct {
	name  string
	slots []*storedMessage // nil where free
}

type storedMessage struct {
	hex  string
	stat int
}

func newMemory(name string, size int) *memory {
	return &memory{name, make([]*storedMessage, size)}
}

// store uses the lowest free slot.
func (s *memory) store(hexPDU string) (index int, stored bool) {
	if index = slices.Index(s.slots, nil); index < 0 {
		return 0, false
	}
	s.slots[index] = &storedMessage{hex: hexPDU}
	return index, true
}

func (s *memory) used() (count int) {
	for _, message := range s.slots {
		if message != nil {
			count++
		}
	}
	return count
}

// Plant puts a PDU straight into "SM", "ME" or "SR", whatever the state of the
// modem. Only "SR" gives a notice, +CDSI. It panics if that memory is unknown or
// full, which is a mistake in the test.
func (m *Modem) Plant(memory string, hexPDU string) {
	m.update(func() {
		target := m.memory(memory)
		if target == nil {
			panic(fmt.Sprintf("modemsim: no memory is called %q", memory))
		}
		index, stored := target.store(hexPDU)
		if !stored {
			panic(fmt.Sprintf("modemsim: memory %q is full", memory))
		}
		if target == m.reports {
			m.announce(`+CDSI: "SR",%d`, index)
		}
	})
}

// Stored returns how many PDUs are in SM, ME and SR together.
func (m *Modem) Stored() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sim.last.messages.used() + m.flash.used() + m.reports.used()
}

func (m *Modem) memory(name string) *memory {
	switch name {
	case "SM":
		return m.sim.last.messages
	case "ME", "MT":
		return m.flash
	case "SR":
		return m.reports
	}
	return nil
}

func (m *Modem) memoryFor(role int) *memory { return m.memory(m.settings.memories[role]) }

func (m *Modem) usage(role int) string {
	return fmt.Sprintf("%d,%d", m.memoryFor(role).used(), len(m.memoryFor(role).slots))
}

func (m *Modem) queryMemories(_ command, r *reply) error {
	var fields []string
	for role, name := range m.settings.memories {
		fields = append(fields, fmt.Sprintf(`"%s",%s`, name, m.usage(role)))
	}
	r.linef("+CPMS: %s", strings.Join(fields, ","))
	return nil
}

func (m *Modem) selectMemories(c command, r *reply) error {
	allowed := [...][]string{
		roleRead:    {"ME", "MT", "SM", "SR"},
		roleWrite:   {"ME", "MT", "SM"},
		roleReceive: {"ME", "SM"},
	}
	chosen := m.settings.memories
	for role := range c.args {
		if role >= len(allowed) || !slices.Contains(allowed[role], c.text(role)) {
			return errRefused
		}
		chosen[role] = c.text(role)
	}
	m.settings.memories = chosen
	r.linef("+CPMS: %s,%s,%s", m.usage(roleRead), m.usage(roleWrite), m.usage(roleReceive))
	return nil
}

func (m *Modem) listMessages(c command, r *reply) error {
	wanted := c.numberOr(0, statUnread)
	if wanted < statUnread || wanted > statAll {
		return errRefused
	}
	var entries []string
	for index, message := range m.memoryFor(roleRead).slots {
		if message == nil || wanted != statAll && wanted != message.stat {
			continue
		}
		entries = append(entries, fmt.Sprintf("+CMGL: %d,%d,\"\",%d\r\n%s%s",
			index, message.stat, tpduLength(message.hex), m.faults.interleave, message.hex))
		message.stat, m.faults.interleave = statRead, ""
	}
	r.lines(entries)
	return nil
}

func (m *Modem) readMessage(c command, r *reply) error {
	slots, index := m.memoryFor(roleRead).slots, c.number(0)
	if index < 0 || index >= len(slots) || slots[index] == nil {
		return errBadIndex
	}
	message := slots[index]
	r.linef("+CMGR: %d,\"\",%d\r\n%s", message.stat, tpduLength(message.hex), message.hex)
	message.stat = statRead
	return nil
}

func (m *Modem) deleteMessages(c command, _ *reply) error {
	slots, index := m.memoryFor(roleRead).slots, c.number(0)
	switch flag := c.numberOr(1, 0); {
	case flag < 0 || flag > statAll:
		return errRefused
	case flag > 0:
		for i, message := range slots {
			if message != nil && (flag == statAll || message.stat == statRead) {
				slots[i] = nil
			}
		}
	case index < 0 || index >= len(slots):
		return errBadIndex
	default:
		slots[index] = nil
	}
	return nil
}
