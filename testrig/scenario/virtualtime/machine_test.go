package virtualtime

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cellpost/cellpost/hal"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

// computer stands in for what hal reads of a Pi.
type computer struct {
	modem *modemsim.Modem
	uart  bool

	clockOffset  atomic.Int64
	clockUnset   atomic.Bool
	undervoltage atomic.Bool
	portHeld     atomic.Bool
	card         string

	mu       sync.Mutex
	linkUp   bool
	linkBoot int // the device is a new one after each boot
	bytes    uint64
	// serverFiltered is a network that never lets the check server answer.
	serverFiltered bool
	checks         int
}

// today is where a bubble's clock, which starts in 2000, is moved to.
var today = time.Date(2027, time.March, 1, 12, 0, 0, 0, time.UTC).Sub(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC))

func trueTime() time.Time { return time.Now().Add(today) }

func (c *computer) now() time.Time               { return trueTime().Add(time.Duration(c.clockOffset.Load())) }
func (c *computer) ClockTrusted() bool           { return !c.clockUnset.Load() }
func (c *computer) Undervoltage() bool           { return c.undervoltage.Load() }
func (c *computer) Battery() (hal.Battery, bool) { return hal.Battery{}, false }
func (c *computer) CardID(string) string         { return c.card }
func (c *computer) Changed() <-chan struct{}     { return c.modem.PortChanged() }
func (c *computer) CanResetUSB() bool            { return !c.uart && c.modem.PortPresent() }
func (c *computer) ResetUSB() error              { c.modem.ResetUSB(); return nil }

func (c *computer) Open() (io.ReadWriteCloser, error) {
	if c.portHeld.Load() {
		return nil, &hal.BusyError{Path: "/dev/ttyUSB2", Holder: "ModemManager (pid 412)"}
	}
	port, err := c.modem.Dial()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", hal.ErrNoPort, err)
	}
	return port, nil
}

func (c *computer) Name() string {
	if c.modem.Data().PID == "9001" || !c.modem.PortPresent() {
		return ""
	}
	return "usb0"
}

// device locks the network device, having renewed it if the modem has rebooted.
func (c *computer) device() (unlock func()) {
	c.mu.Lock()
	if boots := c.modem.Counts().Boots; boots != c.linkBoot {
		c.linkUp, c.linkBoot, c.bytes = false, boots, 0
	}
	return c.mu.Unlock
}

func (c *computer) SetUp(up bool) error {
	defer c.device()()
	c.linkUp = up
	return nil
}

func (c *computer) Bytes() (received, sent uint64, ok bool) {
	defer c.device()()
	return c.bytes, c.bytes / 2, c.Name() != ""
}

func (c *computer) carry(bytes uint64) {
	defer c.device()()
	c.bytes += bytes
}

func (c *computer) online() bool {
	defer c.device()()
	return c.linkUp && c.modem.Data().Flowing
}

func (c *computer) Reach(context.Context, netip.AddrPort) error {
	online := c.online()
	defer c.device()()
	if c.checks++; !online || c.serverFiltered {
		return os.ErrDeadlineExceeded
	}
	return nil
}
