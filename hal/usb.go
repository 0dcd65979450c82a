package hal

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cellpost/cellpost/board"
)

const (
	usbdevfsReset = 'U'<<8 | 20 // _IO('U', 20); x/sys lacks it
	resetLimit    = 10 * time.Second
)

// usbModem is a device on the bus that has one of a board's ids.
type usbModem struct {
	system System
	dir    string // in sysfs
	layout board.USBLayout
}

// usbModems lists the modems that are on the bus now, by the socket they are in.
func (s System) usbModems(layouts []board.USBLayout) []usbModem {
	var modems []usbModem
	for _, dir := range entries(s.path("sys/bus/usb/devices"), "") {
		vendor, ok := number(dir, "idVendor", 16)
		if !ok {
			continue // an interface, not a device
		}
		product, _ := number(dir, "idProduct", 16)
		for _, layout := range layouts {
			if vendor == uint64(layout.Vendor) && product == uint64(layout.Product) {
				modems = append(modems, usbModem{s, dir, layout})
			}
		}
	}
	return modems
}

func (m usbModem) interfaces() []string {
	return entries(m.dir, filepath.Base(m.dir)+":")
}

// ttys returns the modem's device nodes by interface number.
func (m usbModem) ttys() map[int]string {
	nodes := map[int]string{}
	for _, dir := range m.interfaces() {
		// The option driver puts its tty in the interface, cdc_acm one level down.
		found := append(entries(dir, "ttyUSB"), entries(filepath.Join(dir, "tty"), "tty")...)
		if n, ok := number(dir, "bInterfaceNumber", 16); ok && len(found) > 0 {
			nodes[int(n)] = m.system.path("dev", filepath.Base(found[0]))
		}
	}
	return nodes
}

// atPort returns the node of the AT port, else of the spare one, else "".
func (m usbModem) atPort() string {
	nodes := m.ttys()
	if node, ok := nodes[m.layout.ATInterface]; ok {
		return node
	}
	return nodes[m.layout.SpareInterface]
}

// owns reports whether path leads to one of the modem's ttys.
func (m usbModem) owns(path string) bool {
	for _, node := range m.ttys() {
		if sameFile(node, path) {
			return true
		}
	}
	return false
}

func (m usbModem) reset() error {
	bus, hasBus := number(m.dir, "busnum", 10)
	address, hasAddress := number(m.dir, "devnum", 10)
	if !hasBus || !hasAddress {
		return ErrNoPort
	}
	node := m.system.path(fmt.Sprintf("dev/bus/usb/%03d/%03d", bus, address))
	fd, err := unix.Open(node, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("open %s: %w; install cellpost's udev rules and add this user to the dialout group", node, err)
	}
	if err != nil {
		return fmt.Errorf("open %s: %w", node, err)
	}
	defer unix.Close(fd)
	// ENODEV: the modem left the bus in the reset, to come back as a new device.
	if err := unix.IoctlSetInt(fd, usbdevfsReset, 0); err != nil && !errors.Is(err, unix.ENODEV) {
		return fmt.Errorf("%s: %w", node, err)
	}
	return nil
}

// modem finds the USB device behind the port, or else one that has lost its ttys.
func (p *Port) modem() (usbModem, bool) {
	modems := p.system.usbModems(p.layouts)
	for _, m := range modems {
		if p.auto() && m.atPort() != "" || !p.auto() && m.owns(p.setting) {
			return m, true
		}
	}
	for _, m := range modems {
		if m.atPort() == "" {
			return m, true
		}
	}
	return usbModem{}, false
}

// CanResetUSB reports whether the port now belongs to a USB modem with one of
// the board's ids, or such a modem is on the bus without an AT port.
func (p *Port) CanResetUSB() bool {
	_, ok := p.modem()
	return ok
}

// ResetUSB resets the modem's USB connection, which leaves its supply on. It
// returns within 10 s. Close the connection first, or the port will return
// under another name. The error wraps ErrNoPort if there is no such modem.
func (p *Port) ResetUSB() error {
	m, ok := p.modem()
	if !ok {
		return fmt.Errorf("reset USB: %w", ErrNoPort)
	}
	if err := p.resetting.do(resetLimit, m.reset, nil); err != nil {
		return fmt.Errorf("reset USB device %s: %w", filepath.Base(m.dir), err)
	}
	return nil
}
