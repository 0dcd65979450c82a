package hal

// Undervoltage reports whether the Pi's firmware has seen its supply sag in the
// last two seconds or so. It is false where nothing measures that, as on a Zero.
func (s System) Undervoltage() bool {
	for _, dir := range entries(s.path("sys/class/hwmon"), "") {
		if attribute(dir, "name") == "rpi_volt" {
			return attribute(dir, "in0_lcrit_alarm") == "1"
		}
	}
	return false
}

// Battery is the state of a battery that powers the machine.
type Battery struct {
	Percent  int
	Charging bool // also when it is full and on the charger
}

// Battery reads the first battery that has a kernel driver, if there is one.
func (s System) Battery() (Battery, bool) {
	for _, dir := range entries(s.path("sys/class/power_supply"), "") {
		peripheral := attribute(dir, "scope") == "Device" // a wireless mouse, say
		if attribute(dir, "type") != "Battery" || peripheral || attribute(dir, "present") == "0" {
			continue
		}
		if percent, ok := number(dir, "capacity", 10); ok {
			status := attribute(dir, "status")
			return Battery{Percent: int(min(percent, 100)), Charging: status == "Charging" || status == "Full"}, true
		}
	}
	return Battery{}, false
}
