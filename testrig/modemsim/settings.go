package modemsim

import (
	"slices"
	"strconv"
	"strings"
)

// settings are what a restart or AT&F forgets.
type settings struct {
	echo           bool
	charset        string
	memories       [3]string // to read, write and receive
	indications    indications
	operatorFormat int
	numeric        map[string]int // only those that were set
}

func factorySettings() settings {
	return settings{
		echo:        true,
		charset:     "IRA",
		memories:    [3]string{"SM", "SM", "SM"},
		indications: indications{mode: 2, messages: 1},
		numeric:     map[string]int{},
	}
}

// numericSetting is a setting that is one number.
type numericSetting struct {
	factory int
	allowed []int
	saved   bool // survives a restart
}

var numericSettings = map[string]numericSetting{
	"+CATR":  {allowed: []int{0, 1, 2, 3, 4, 5, 6, 7}},
	"+CEREG": {allowed: []int{0, 1, 2}},
	"+CGREG": {allowed: []int{0, 1, 2}},
	"+CGSMS": {factory: 3, allowed: []int{0, 1, 2, 3}, saved: true},
	"+CLIP":  {allowed: []int{0, 1}},
	"+CMEE":  {factory: 1, allowed: []int{0, 1, 2}},
	"+CMGF":  {allowed: []int{0, 1}},
	"+CMMS":  {allowed: []int{0, 1, 2}},
	"+CNMP":  {factory: 2, allowed: []int{2, 9, 10, 13, 14, 19, 22, 38, 39, 48, 51, 54, 59, 60, 63, 67}, saved: true},
	"+CREG":  {allowed: []int{0, 1, 2}},
	"+CSDH":  {allowed: []int{0, 1}},
	"+CSMS":  {allowed: []int{0, 1}},
	"+CTZR":  {allowed: []int{0, 1}},
	"+CTZU":  {factory: 1, allowed: []int{0, 1}, saved: true},
	"+CUSD":  {allowed: []int{0, 1}},
}

func numericDefinition(name string) (definition, bool) {
	setting, known := numericSettings[name]
	values := make([]string, len(setting.allowed))
	for i, value := range setting.allowed {
		values[i] = strconv.Itoa(value)
	}
	ranges := "(" + strings.Join(values, ",") + ")"
	return definition{query: (*Modem).queryNumeric, set: (*Modem).setNumeric, ranges: ranges}, known
}

func (m *Modem) valuesFor(name string) map[string]int {
	if numericSettings[name].saved {
		return m.saved
	}
	return m.settings.numeric
}

func (m *Modem) setting(name string) int {
	if value, set := m.valuesFor(name)[name]; set {
		return value
	}
	return numericSettings[name].factory
}

func (m *Modem) queryNumeric(c command, r *reply) error {
	r.linef("%s: %d", c.name, m.setting(c.name))
	return nil
}

func (m *Modem) setNumeric(c command, _ *reply) error {
	if !slices.Contains(numericSettings[c.name].allowed, c.number(0)) {
		return errRefused
	}
	m.valuesFor(c.name)[c.name] = c.number(0)
	return nil
}

func (m *Modem) setEcho(c command, _ *reply) error {
	value := c.numberOr(0, 0)
	if value != 0 && value != 1 {
		return errRefused
	}
	m.settings.echo = value == 1 || m.options.StickyEcho
	return nil
}

func (m *Modem) queryCharset(_ command, r *reply) error {
	r.linef(`+CSCS: "%s"`, m.settings.charset)
	return nil
}

func (m *Modem) setCharset(c command, _ *reply) error {
	if !slices.Contains([]string{"IRA", "GSM", "UCS2"}, c.text(0)) {
		return errRefused
	}
	m.settings.charset = c.text(0)
	return nil
}

func (m *Modem) restoreFactorySettings(command, *reply) error {
	m.settings = factorySettings()
	return nil
}
