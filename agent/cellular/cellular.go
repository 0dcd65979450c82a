// Package cellular keeps mobile data up through the modem's USB network device.
// Addresses and routes are systemd-networkd's business.
//
// It calls data dead only on evidence of its own: the modem cannot start its
// context, or a server that used to answer through the device no longer does.
// A broker that is down is a reason to look, and never more than that.
package cellular

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/health"
	"github.com/cellpost/cellpost/agent/modem"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
)

const (
	// strikes is how many failures in a row make data dead.
	strikes = 3
	// The server is asked every quickCheck while there is doubt, and for
	// settling after data has been started, since DHCP takes a moment.
	quickCheck = 15 * time.Second
	slowCheck  = time.Minute
	settling   = 90 * time.Second
)

// Device is the modem's network interface.
type Device interface {
	Name() string
	SetUp(up bool) error
	Bytes() (received, sent uint64, ok bool)
	Reach(ctx context.Context, server netip.AddrPort) error
}

// Settings are the user's.
type Settings struct {
	AccessPoint modem.AccessPoint
	Roaming     bool
	CheckServer netip.AddrPort
}

// Parts are what a Link works with.
type Parts struct {
	Device Device
	Store  *store.Store
	Health *health.Board
	// BrokerUp spares the server's answer, and its bytes, while all is well.
	BrokerUp func() bool
}

// Link is mobile data.
type Link struct {
	Parts
	settings Settings
	wake     clock.Alarm

	// These belong to Tend.
	modem      *modem.Modem
	generation int
	switched   bool // at most once a run, or a modem that forgets would restart for ever
	refusals   int
	cause      error

	mu      sync.Mutex
	state   protocol.DataState
	started time.Time
	proven  bool // the server has answered at least once
	misses  int
	meter   meter
}

// New returns a Link that is down.
func New(settings Settings, parts Parts) *Link {
	return &Link{Parts: parts, settings: settings, wake: clock.NewAlarm(), state: protocol.DataDown}
}

// Tend brings data up, or keeps it down while roaming is not allowed.
func (l *Link) Tend(ctx context.Context, m *modem.Modem, report modem.Report) (dead, restarting bool) {
	fresh := m != l.modem || report.Generation != l.generation
	if fresh {
		if restarting, l.cause = l.configure(ctx, m); restarting {
			return false, true
		}
		if l.cause != nil {
			l.show(protocol.DataDown, fmt.Sprintf("the modem cannot be set up for data: %v", l.cause))
			return false, false
		}
		l.modem, l.generation = m, report.Generation
	}
	if report.Signal.Roaming && !l.settings.Roaming {
		l.stopRoaming(ctx, m, fresh)
		return false, false
	}
	if !l.activate(ctx, m, fresh) {
		l.show(protocol.DataDown, fmt.Sprintf("the network does not start mobile data: %v", l.cause))
		return l.refusals >= strikes, false
	}
	if l.Device.Name() == "" {
		l.show(protocol.DataDown, "the modem's network device is not on USB")
		return false, false
	}
	if err := l.Device.SetUp(true); err != nil {
		l.show(protocol.DataDown, err.Error())
		return false, false
	}
	l.mu.Lock()
	unreachable, proven := l.misses >= strikes && !l.BrokerUp(), l.proven
	if fresh || l.started.IsZero() {
		l.restartChecks()
	}
	l.mu.Unlock()
	if unreachable {
		l.show(protocol.DataDown, fmt.Sprintf("%v does not answer through mobile data", l.settings.CheckServer))
	} else {
		l.show(protocol.DataUp, "")
	}
	return unreachable && proven, false
}

func (l *Link) configure(ctx context.Context, m *modem.Modem) (restarting bool, err error) {
	if !l.switched {
		restarting, err = m.BecomeNetworkDevice(ctx)
		if l.switched = err == nil; restarting || err != nil {
			return restarting, err
		}
	}
	return false, m.SetAccessPoint(ctx, l.settings.AccessPoint)
}

// stopRoaming relies on the device, since an LTE network may refuse to end the
// only context, or start it again.
func (l *Link) stopRoaming(ctx context.Context, m *modem.Modem, fresh bool) {
	why := "the SIM is roaming, and cellular.roaming is false"
	if l.Device.Name() != "" {
		if err := l.Device.SetUp(false); err != nil {
			why = fmt.Sprintf("%s, but the device cannot be taken down: %v", why, err)
		}
	}
	l.mu.Lock()
	began := l.state != protocol.DataRoamingOff
	l.started, l.misses = time.Time{}, 0
	l.mu.Unlock()
	if began || fresh {
		_ = m.SetDataActive(ctx, false)
	}
	l.refusals = 0
	l.show(protocol.DataRoamingOff, why)
}

// activate leaves further tries to the ladder once data is dead, since each can
// hold up the messages for many seconds.
func (l *Link) activate(ctx context.Context, m *modem.Modem, fresh bool) (active bool) {
	active, err := m.DataActive(ctx)
	if err == nil && !active && (fresh || l.refusals < strikes) {
		err = m.SetDataActive(ctx, true)
		active = err == nil
	}
	if active {
		l.refusals = 0
	} else if err != nil {
		l.refusals, l.cause = l.refusals+1, err
	}
	return active
}

// Redial ends the context and starts it again.
func (l *Link) Redial(ctx context.Context, m *modem.Modem) error {
	err := m.Redial(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.restartChecks()
	return err
}

// restartChecks is called with l.mu held.
func (l *Link) restartChecks() {
	l.started = time.Now()
	l.wake.Ring()
}

func (l *Link) show(state protocol.DataState, problem string) {
	l.mu.Lock()
	l.state = state
	l.mu.Unlock()
	l.Health.Set(health.DataDown, problem != "", problem)
}

// Run checks the way out, and counts bytes, until ctx ends.
func (l *Link) Run(ctx context.Context) {
	defer l.count(true)
	l.count(false)
	for wait := slowCheck; l.wake.Wait(ctx, wait); {
		l.count(false)
		l.mu.Lock()
		up, young := !l.started.IsZero(), time.Since(l.started) < settling
		needed := up && (!l.BrokerUp() || young && (!l.proven || l.misses > 0))
		l.mu.Unlock()

		answered := needed && l.Device.Reach(ctx, l.settings.CheckServer) == nil
		l.mu.Lock()
		switch {
		case answered || !needed:
			l.proven, l.misses = l.proven || answered, 0
		case !young || l.misses > 0:
			l.misses++
		}
		if wait = slowCheck; needed && !answered && (young || l.misses < strikes) {
			wait = quickCheck
		}
		l.mu.Unlock()
	}
}

// Status is safe for concurrent use.
func (l *Link) Status(tx *store.Tx) *protocol.CellularStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.meter.read(l.Device.Bytes())
	total := used.Get(tx).plus(l.meter.unsaved)
	return &protocol.CellularStatus{State: l.state, Interface: l.Device.Name(), BytesReceived: total.Received, BytesSent: total.Sent}
}
