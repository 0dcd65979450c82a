package hal

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func newPi(t *testing.T, content files) tree {
	fake := newTree(t, content)
	fake.write(deviceTree, files{"model": "Raspberry Pi 4 Model B Rev 1.4\x00", "serial-number": "10000000a1b2c3d4\x00"})
	return fake
}

func TestOtherMachinesHaveNothingToReport(t *testing.T) {
	fake := newTree(t, files{deviceTree + "/model": "Pine64", deviceTree + "/serial-number": "1234"})
	_, hasBattery := fake.Battery()
	if hasBattery || fake.Undervoltage() || fake.SerialNumber() != "" || fake.CardID(fake.Root) != "" || !fake.ClockTrusted() {
		t.Error("reported something")
	}
}

func TestUndervoltageIsThePisOwnAlarm(t *testing.T) {
	fake := newTree(t, nil)
	fake.write("sys/class/hwmon/hwmon0", files{"name": "ina219", "in0_lcrit_alarm": "1"})
	for alarm, want := range map[string]bool{"0": false, "1": true} {
		fake.write("sys/class/hwmon/hwmon1", files{"name": "rpi_volt", "in0_lcrit_alarm": alarm})
		if fake.Undervoltage() != want {
			t.Errorf("alarm %s read as %t", alarm, !want)
		}
	}
}

func TestBatteryIsTheMachinesOwn(t *testing.T) {
	fake := newTree(t, nil)
	fake.write("sys/class/power_supply", files{
		"AC/type":   "Mains",
		"BAT0/type": "Battery", "BAT0/present": "0", "BAT0/capacity": "0",
		"hid/type": "Battery", "hid/scope": "Device", "hid/capacity": "5",
		"ups/type": "Battery", "ups/capacity": "87",
	})
	for status, charging := range map[string]bool{"Charging": true, "Full": true, "Discharging": false} {
		fake.write("sys/class/power_supply/ups", files{"status": status})
		if got, ok := fake.Battery(); !ok || got != (Battery{87, charging}) {
			t.Errorf("%s: %+v, %t", status, got, ok)
		}
	}
}

func TestSerialNumber(t *testing.T) {
	fake := newPi(t, nil)
	if got := fake.SerialNumber(); got != "10000000a1b2c3d4" {
		t.Errorf("got %q", got)
	}
	fake.write(deviceTree, files{"serial-number": "0000000000000000\x00"})
	if got := fake.SerialNumber(); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestCardIDOfAPartitionAndOfAWholeCard(t *testing.T) {
	for _, device := range []string{"mmcblk0", "mmcblk0/mmcblk0p4"} {
		fake := newTree(t, files{"sys/block/mmcblk0/device/cid": "035344", "sys/block/mmcblk0/mmcblk0p4/partition": "4"})
		var root unix.Stat_t
		must(t, unix.Stat(fake.Root, &root))
		fake.link(fmt.Sprintf("sys/dev/block/%d:%d", unix.Major(root.Dev), unix.Minor(root.Dev)), "../../block/"+device)
		if got := fake.CardID(fake.path("not/made/yet")); got != "035344" {
			t.Errorf("%s: got %q", device, got)
		}
	}
}

func TestPisClockIsTrustedOnlyOnceSet(t *testing.T) {
	const seconds, battery = "sys/class/rtc/rtc0/since_epoch", "sys/class/rtc/rtc0/battery_voltage"
	now := time.Now().Unix()
	for name, c := range map[string]struct {
		content files
		want    bool
	}{
		"nothing":              {nil, false},
		"NTP":                  {files{"run/systemd/timesync/synchronized": ""}, true},
		"RTC":                  {files{seconds: fmt.Sprint(now)}, true},
		"RTC that lost power":  {files{seconds: "14"}, false},
		"RTC not yet followed": {files{seconds: fmt.Sprint(now + 86400)}, false},
		"Pi 5 with battery":    {files{seconds: fmt.Sprint(now), battery: "2950000"}, true},
		"Pi 5 without":         {files{seconds: fmt.Sprint(now), battery: "4273"}, false},
	} {
		if got := newPi(t, c.content).ClockTrusted(); got != c.want {
			t.Errorf("%s: trusted = %t", name, got)
		}
	}
}
