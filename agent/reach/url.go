package reach

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// ParseURL accepts an http or https URL with a host. Its error does not repeat the text.
func ParseURL(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return nil, errors.New(`must be a URL that starts with http:// or https://, such as "https://app.example/sms"`)
	}
	if port, err := strconv.ParseUint(address.Port(), 10, 16); address.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("the port must be from 1 to 65535")
	}
	if strings.ContainsFunc(address.RawQuery, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("has a space or a character beyond ASCII after its ?; percent-encode it")
	}
	return address, nil
}

var brokerSchemes = map[string]struct {
	port      string
	encrypted bool
}{
	"mqtt": {"1883", false}, "tcp": {"1883", false}, "ws": {"80", false},
	"mqtts": {"8883", true}, "ssl": {"8883", true}, "wss": {"443", true},
}

// ParseBroker accepts an MQTT broker's URL, and fills in its scheme's usual port.
// It gives no reason for a refusal, which might repeat a password.
func ParseBroker(text string) (broker *url.URL, ok bool) {
	broker, err := url.Parse(text)
	if err != nil || brokerSchemes[broker.Scheme].port == "" || broker.Hostname() == "" {
		return nil, false
	}
	broker.Host = net.JoinHostPort(broker.Hostname(), cmp.Or(broker.Port(), brokerSchemes[broker.Scheme].port))
	return broker, true
}

// Encrypted reports whether a broker's scheme is one with TLS.
func Encrypted(scheme string) bool { return brokerSchemes[scheme].encrypted }
