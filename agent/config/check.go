package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cellpost/cellpost/agent/modem"
	"github.com/cellpost/cellpost/agent/pdu"
	"github.com/cellpost/cellpost/agent/reach"
	"github.com/cellpost/cellpost/board"
	"github.com/cellpost/cellpost/hal"
)

// Lengths are checked apart: a counted repeat compiles to megabytes.
var (
	topicLevel  = regexp.MustCompile(`^[^/+#\s\pC]+$`)
	topicPrefix = regexp.MustCompile(`^[^/+#$\s\pC][^+#\s\pC]*$`)
	simPIN      = regexp.MustCompile(`^([0-9]{4,8})?$`)
	atCommand   = regexp.MustCompile(`^(?i:AT)[ -~]*$`)
	// atText is printable ASCII without the quote and backslash of an AT string.
	atText = regexp.MustCompile(`^[ !#-\[\]-~]*$`)

	baudRates = []int{9600, 19200, 38400, 57600, 115200, 230400, 460800, 921600, 3000000}
)

// check completes the settings and notes what is wrong with them.
func (c *checker) check() {
	if c.DeviceID == "" {
		host, _ := os.Hostname()
		c.DeviceID = cmp.Or(hal.System{}.SerialNumber(), host)
	}
	c.require(topicLevel.MatchString(c.DeviceID) && utf8.RuneCountInString(c.DeviceID) <= 64, "device_id", "must be 1 to 64 characters, without spaces, /, + or #")
	c.require(c.DataDir != "", "data_dir", "must name a directory")
	// Relative to the file, so that every verb finds the same ones.
	for _, path := range append(c.files(), &c.DataDir) {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(filepath.Dir(c.Path), *path)
		}
	}
	c.checkBoard()
	c.checkModem()
	c.checkCellular()
	c.checkHomeAssistant()
	c.checkMQTT()
	c.checkTwoWay()
	c.checkFallback()
	c.checkHTTP()
	c.checkQueues()
	c.checkRetry("retry", c.Retry.RetryScope)
	c.checkRetry("retry.inbound", c.Retry.Inbound)
	c.checkRetry("modem.retry", c.Modem.Retry)
	c.checkWiFi()
	c.checkConsole()
}

// choice accepts any letter case.
func (c *checker) choice(key string, value *string, choices ...string) {
	*value = strings.ToLower(strings.TrimSpace(*value))
	c.require(slices.Contains(choices, *value), key, "must be one of: "+strings.Join(choices, ", "))
}

func (c *checker) atLeast(key string, d Duration, least time.Duration) {
	c.require(d.Duration >= least, key, fmt.Sprintf("must be %v or more", least))
}

func (c *checker) number(key string, value *string) {
	number, err := pdu.ParseNumber(*value)
	if err != nil {
		c.require(false, key, err.Error())
	}
	*value = number
}

func (c *checker) checkBoard() {
	const highestPin = 27
	b := &c.Board
	c.choice("board.model", &b.Model, board.Models()...)
	for key, pin := range map[string]*int{"board.power_key_pin": b.PowerKeyPin, "board.flight_mode_pin": b.FlightModePin} {
		c.require(pin == nil || notWired <= *pin && *pin <= highestPin, key, "must be a BCM number from 0 to 27, or -1 for none")
	}
	c.require(len(b.PowerCycleCommand) == 0 || b.PowerCycleCommand[0] != "", "board.power_cycle_command", "must start with a program")
	if _, known := board.Lookup(b.Model); known {
		r := b.Resolve()
		c.require(r.PowerKey == nil || r.FlightMode == nil || r.PowerKey.Line != r.FlightMode.Line,
			c.either("board.power_key_pin", "board.flight_mode_pin"), "the power key and flight mode cannot share a pin")
		c.require(r.OnPress > 0 && r.OnPress < r.OffPress, c.either("board.on_press", "board.off_press"), "on_press must be over 0, and shorter than off_press")
		c.require(r.OffPress <= 20*time.Second, "board.off_press", "must be 20s or less")
		c.require(r.BootWait >= time.Second, "board.boot_wait", "must be 1s or more")
	}
}

func (c *checker) checkModem() {
	m := &c.Modem
	if strings.EqualFold(m.Port, "auto") {
		m.Port = "auto"
	}
	c.require(m.Port == "auto" || strings.Contains(m.Port, "/"), "modem.port", `must be "auto", or a path such as "/dev/ttyUSB2"`)
	c.require(slices.Contains(baudRates, m.Baud), "modem.baud", fmt.Sprintf("must be one of %v", baudRates))
	c.require(simPIN.MatchString(m.PIN), "modem.pin", "must be 4 to 8 digits")
	c.choice("modem.network_mode", &m.NetworkMode, slices.Sorted(maps.Keys(modem.NetworkModes))...)
	if m.Number != "" {
		c.number("modem.number", &m.Number)
	}
	if m.SMSC != "" {
		c.number("modem.smsc", &m.SMSC)
	}
	for i, line := range m.InitCommands {
		c.require(atCommand.MatchString(line) && len(line) <= 560, "modem.init_commands", fmt.Sprintf("entry %d must be one line of ASCII that starts with AT", i+1))
	}
	c.atLeast("modem.send_timeout", m.SendTimeout, 100*time.Millisecond)
	c.atLeast("modem.probe_interval", m.ProbeInterval, 50*time.Millisecond)
}

func (c *checker) checkCellular() {
	for key, value := range map[string]string{"cellular.apn": c.Cellular.APN, "cellular.username": c.Cellular.Username, "cellular.password": c.Cellular.Password} {
		c.require(atText.MatchString(value) && len(value) <= 100, key, "must be at most 100 ASCII characters, without quotes or backslashes")
	}
	_, err := netip.ParseAddrPort(c.Cellular.CheckServer)
	c.require(err == nil, "cellular.check_server", `must be a DNS server's address and port, such as "1.1.1.1:53"`)
}

func (c *checker) checkMQTT() {
	m := &c.MQTT
	m.TopicPrefix = strings.TrimRight(m.TopicPrefix, "/")
	c.require(topicPrefix.MatchString(m.TopicPrefix) && len(m.TopicPrefix) <= 200, "mqtt.topic_prefix", "must be a topic of up to 200 bytes, without spaces, + or #, that starts with neither / nor $")
	if _, given := c.lines["mqtt.ack"]; !given {
		m.Ack = map[bool]string{false: AckBackend, true: AckBroker}[c.HomeAssistant.Enabled]
	}
	c.choice("mqtt.ack", &m.Ack, AckBackend, AckBroker)
	c.atLeast("mqtt.heartbeat", m.Heartbeat, 100*time.Millisecond)
	c.require(time.Second <= m.Keepalive.Duration && m.Keepalive.Duration <= 18*time.Hour, "mqtt.keepalive", "must be from 1s to 18h")
	if m.Broker != "" {
		c.checkBroker()
	}
	c.require(m.Password == "" || m.Username != "", "mqtt.password", "MQTT sends no password without a username")
	c.require(m.CertFile == "" || m.KeyFile != "", "mqtt.cert_file", "needs key_file too")
	c.require(m.KeyFile == "" || m.CertFile != "", "mqtt.key_file", "needs cert_file too")
}

func (c *checker) checkBroker() {
	m := &c.MQTT
	broker, ok := reach.ParseBroker(strings.TrimSpace(m.Broker))
	if !ok {
		c.require(false, "mqtt.broker", `must be a URL that starts with mqtt://, mqtts://, ws:// or wss://, such as "mqtts://broker.example:8883"`)
		return
	}
	// Such a password would be taken for a port and a path, and so be logged.
	c.require(!strings.Contains(broker.EscapedPath()+broker.RawQuery+broker.EscapedFragment(), "@"), "mqtt.broker",
		"holds an @ after the host; put a password that holds /, ? or # in mqtt.password")
	number, err := strconv.ParseUint(broker.Port(), 10, 16)
	c.require(err == nil && number > 0, "mqtt.broker", "the port must be from 1 to 65535")
	if broker.User != nil { // taken out, since the URL is logged
		c.require(m.Username == "" && m.Password == "", "mqtt.broker", "holds a user, and so do username and password; keep one")
		m.Username = broker.User.Username()
		m.Password, _ = broker.User.Password()
		broker.User = nil
	}
	m.Broker = broker.String()
	c.require(m.Encrypted() || m.CAFile+m.CertFile+m.ALPN == "", "mqtt.broker", "would not be encrypted, though TLS settings are given; use mqtts:// or wss://")
}

func (c *checker) checkQueues() {
	o := &c.Outbox
	for key, limit := range map[string]int{"outbox.max_per_minute": o.MaxPerMinute, "outbox.max_per_day": o.MaxPerDay, "outbox.max_depth": o.MaxDepth} {
		c.require(limit >= 0, key, "must be 0 (no limit) or more")
	}
	c.require(0 <= o.MaxParts && o.MaxParts <= pdu.MaxParts, "outbox.max_parts", "must be from 1 to 255, or 0 for 255")
	for key, prefixes := range map[string][]string{"outbox.allow": o.Allow, "outbox.deny": o.Deny} {
		for i := range prefixes {
			if prefixes[i] != "+" {
				c.number(key, &prefixes[i])
			}
		}
	}
	c.atLeast("outbox.delivery_timeout", o.DeliveryTimeout, time.Millisecond)
	c.atLeast("inbox.reassembly_timeout", c.Inbox.ReassemblyTimeout, time.Millisecond)
	c.require(c.Retention.MaxEvents >= 3, "retention.max_events", "must be 3 or more")
	c.atLeast("retention.ids", c.Retention.IDs, time.Second)
}

func (c *checker) checkRetry(section string, scope RetryScope) {
	c.require(scope.Multiplier == nil || 0 <= *scope.Multiplier && *scope.Multiplier <= 1000, section+".multiplier", "must be from 0 to 1000")
	c.require(scope.AfterAttempts == nil || *scope.AfterAttempts >= 0, section+".after_attempts", "must be 0 or more")
	c.require(scope.MaxAttempts == nil || *scope.MaxAttempts >= 1, section+".max_attempts", "must be 1 or more")
}
