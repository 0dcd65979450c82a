package hal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cellpost/cellpost/board"
)

var errNoInterface = errors.New("the modem shows no RNDIS or ECM interface")

// dialledDrivers make interfaces that carry nothing without a QMI or MBIM client.
var dialledDrivers = []string{"qmi_wwan", "qmi_wwan_simcom", "simcom_wwan", "cdc_mbim"}

// NetDevice is the modem's RNDIS or ECM network interface. Each call finds it
// anew by its USB parent, since it goes with every restart of the modem.
type NetDevice struct {
	system  System
	layouts []board.USBLayout
}

// NetDevice returns the interface of the board's modem, which need not exist yet.
func (s System) NetDevice(b board.Board) *NetDevice {
	return &NetDevice{system: s, layouts: b.USB}
}

// find returns the interface's directory in sysfs.
func (n *NetDevice) find() (string, bool) {
	for _, m := range n.system.usbModems(n.layouts) {
		for _, dir := range m.interfaces() {
			driver, _ := os.Readlink(filepath.Join(dir, "driver"))
			links := entries(filepath.Join(dir, "net"), "")
			if len(links) > 0 && !slices.Contains(dialledDrivers, filepath.Base(driver)) {
				return links[0], true
			}
		}
	}
	return "", false
}

// Name returns the interface's name; "" while it is absent.
func (n *NetDevice) Name() string {
	if dir, ok := n.find(); ok {
		return filepath.Base(dir)
	}
	return ""
}

// SetUp brings the link up or takes it down, which needs CAP_NET_ADMIN. It does
// nothing if the link is already so; an absent one counts as down.
func (n *NetDevice) SetUp(up bool) error {
	dir, present := n.find()
	if !present {
		if up {
			return errNoInterface
		}
		return nil
	}
	if flags, ok := number(dir, "flags", 0); ok && (flags&unix.IFF_UP != 0) == up {
		return nil
	}
	name := filepath.Base(dir)
	err := setLink(name, up)
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("switch link %s: %w; the agent needs CAP_NET_ADMIN, which cellpost.service grants", name, err)
	}
	if err != nil {
		return fmt.Errorf("switch link %s: %w", name, err)
	}
	return nil
}

func setLink(name string, up bool) error {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := unix.IoctlIfreq(fd, unix.SIOCGIFFLAGS, request); err != nil {
		return err
	}
	flags := request.Uint16() &^ unix.IFF_UP
	if up {
		flags |= unix.IFF_UP
	}
	request.SetUint16(flags)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// Bytes returns the interface's counters. They start from zero each time that
// it appears; ok is false while it is absent.
func (n *NetDevice) Bytes() (received, sent uint64, ok bool) {
	dir, present := n.find()
	if !present {
		return 0, 0, false
	}
	received, hasReceived := number(dir, "statistics/rx_bytes", 10)
	sent, hasSent := number(dir, "statistics/tx_bytes", 10)
	if !hasReceived || !hasSent {
		return 0, 0, false
	}
	return received, sent, true
}
