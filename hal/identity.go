package hal

import (
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const deviceTree = "sys/firmware/devicetree/base"

func (s System) isPi() bool {
	return strings.HasPrefix(attribute(s.path(deviceTree), "model"), "Raspberry Pi")
}

// SerialNumber returns the Raspberry Pi's serial number; "" on other machines.
func (s System) SerialNumber() string {
	serial := attribute(s.path(deviceTree), "serial-number")
	if !s.isPi() || strings.Trim(serial, "0") == "" { // emulators give zeros
		return ""
	}
	return serial
}

// CardID returns the CID of the SD card or eMMC that holds path, or would hold
// it once made; "" if it is not directly on one.
func (s System) CardID(path string) string {
	var file unix.Stat_t
	if unix.Stat(nearestExisting(path), &file) != nil {
		return ""
	}
	device := fmt.Sprintf("%d:%d", unix.Major(file.Dev), unix.Minor(file.Dev))
	disk, err := filepath.EvalSymlinks(s.path("sys/dev/block", device))
	if err != nil {
		return ""
	}
	if exists(filepath.Join(disk, "partition")) {
		disk = filepath.Dir(disk)
	}
	return attribute(disk, "device/cid")
}
