package modemsim

import (
	"bytes"
	"log/slog"
	"time"
)

// port is the device that a host opens. It lasts until it vanishes.
type port interface {
	// host returns whoever has the port open now, or nil.
	host() host
	remove()
}

// host is one opening of a port. What is sent after it has ended is dropped,
// and never reaches the next.
type host interface {
	send(data []byte)
	// awaitRead waits briefly for the host to read what it was sent, if removing
	// the port would otherwise destroy that.
	awaitRead()
}

// PortChanged is signalled when the port comes or goes. It has a capacity of
// one, so one signal may stand for several changes.
func (m *Modem) PortChanged() <-chan struct{} { return m.portChanged }

// Emit sends raw bytes to the host now, even from a hung modem.
func (m *Modem) Emit(raw string) {
	m.update(func() { m.transmit(raw) })
}

func (m *Modem) startWires() error {
	inbound, err := newAlarm(m.options)
	if err != nil {
		return err
	}
	outbound, err := newAlarm(m.options)
	if err != nil {
		inbound.close()
		return err
	}
	m.inbound, m.outbound = newWire(m.options.Baud, inbound), newWire(m.options.Baud, outbound)
	m.workers.Go(m.inbound.run)
	m.workers.Go(m.outbound.run)
	return nil
}

// syncPort creates or removes the port to match the state of the modem.
func (m *Modem) syncPort() {
	wanted := !m.closed && !m.power.unplugged && (m.options.UART || m.power.usbUp)
	switch {
	case wanted && m.port == nil:
		m.addPort()
	case !wanted:
		m.removePort()
	}
}

func (m *Modem) addPort() {
	if m.options.Link == "" {
		m.port = &memoryPort{}
		m.signalPortChange()
		return
	}
	created, err := openPTY(m.options.Link)
	if err != nil {
		if m.portErr == nil {
			slog.Error("simulated modem has no port", "error", err)
		}
		m.portErr = err
		return
	}
	m.port, m.portErr = created, nil
	m.workers.Go(created.watchHosts)
	m.workers.Go(func() { created.readInto(func(data []byte) { m.fromHost(created, data) }) })
	m.signalPortChange()
}

func (m *Modem) removePort() {
	if m.port == nil {
		return
	}
	m.port.remove()
	m.port, m.ready = nil, false
	m.inbound.discard()
	m.outbound.discard()
	m.signalPortChange()
}

func (m *Modem) signalPortChange() {
	select {
	case m.portChanged <- struct{}{}:
	default:
	}
}

// fromHost takes bytes that a host wrote. It is called without the lock.
func (m *Modem) fromHost(source port, data []byte) {
	arrive := func(data []byte) {
		m.trace(true, data)
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.port == source && m.power.awake {
			m.terminal.input = append(m.terminal.input, data...)
			m.terminal.wake.Signal()
		}
	}
	if m.options.Baud == 0 {
		arrive(data)
		return
	}
	m.inbound.send(bytes.Clone(data), arrive)
}

func (m *Modem) currentHost() host {
	if m.port == nil {
		return nil
	}
	return m.port.host()
}

// transmit queues bytes for the host, if there is one.
func (m *Modem) transmit(raw string) {
	if raw == "" {
		return
	}
	if to := m.currentHost(); to != nil {
		m.outbound.send([]byte(raw), func(data []byte) {
			m.trace(false, data)
			to.send(data)
		})
	}
}

// drainOutput lets the host read its last answer before a restart takes the
// port away. It releases the lock while it waits.
func (m *Modem) drainOutput() {
	const patience = time.Second
	to := m.currentHost()
	if to == nil {
		return
	}
	drained := make(chan struct{})
	m.outbound.send(nil, func([]byte) {
		to.awaitRead()
		close(drained)
	})
	interrupted := m.terminal.interrupted
	m.mu.Unlock()
	defer m.mu.Lock()
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-drained:
	case <-interrupted:
	case <-timer.C:
	}
}

// trace is called without the lock.
func (m *Modem) trace(fromHost bool, data []byte) {
	if m.options.Trace == nil {
		return
	}
	m.traceMu.Lock()
	defer m.traceMu.Unlock()
	m.options.Trace(fromHost, data)
}
