package backend

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"

	"github.com/cellpost/cellpost/agent/protocol"
)

// Options configure a Client. Broker, Store and Handle are required.
type Options struct {
	// Broker is an mqtt://, mqtts://, ws:// or wss:// URL; tcp:// and ssl:// work too.
	Broker string
	// ClientID is random if empty. The Client keeps no session at the broker.
	ClientID           string
	Username, Password string
	// TopicPrefix is protocol.DefaultTopicPrefix if empty.
	TopicPrefix string
	// TLS is for mqtts:// and wss://. If nil, the system's authorities are trusted.
	TLS *tls.Config

	// Store keeps positions and pending commands. The Client does not close it.
	Store Store
	// Handle gets each gateway's events in order and once. After an error it
	// gets the same event again, with backoff, while other gateways carry on.
	// It may call the Client's methods, and should return soon after ctx ends.
	Handle func(ctx context.Context, event protocol.Event) error
	// OnGap, if set, is told of events that will never come. For one gateway
	// it never runs at the same time as Handle.
	OnGap func(Gap)
	// Logger, if set, gets no message bodies and no credentials. Nor does it
	// get the text of Handle's errors, which might hold either.
	Logger *slog.Logger
}

// Gap is a run of events that will never come, FromSeq and ToSeq included.
// The gateway dropped or lost them, or they were acked by someone else.
type Gap struct {
	DeviceID, Epoch string
	FromSeq, ToSeq  uint64
}

var defaultPorts = map[string]string{
	"mqtt": "1883", "tcp": "1883", "mqtts": "8883", "ssl": "8883", "ws": "80", "wss": "443",
}

// completed checks the options and fills in the defaults.
func (o Options) completed() (Options, error) {
	if o.Store == nil || o.Handle == nil {
		return o, errors.New("backend: Options.Store and Options.Handle are required")
	}
	// The URL stays out of the error because it may hold a password.
	broker, err := url.Parse(o.Broker)
	if err != nil || defaultPorts[broker.Scheme] == "" || broker.Hostname() == "" {
		return o, errors.New("backend: Options.Broker must be a URL such as mqtts://host:8883, with the scheme mqtt, mqtts, ws or wss")
	}
	broker.Host = net.JoinHostPort(broker.Hostname(), cmp.Or(broker.Port(), defaultPorts[broker.Scheme]))
	if broker.User != nil {
		// Moved out, so that no error of dialling can quote them.
		password, _ := broker.User.Password()
		o.Username, o.Password = cmp.Or(o.Username, broker.User.Username()), cmp.Or(o.Password, password)
		broker.User = nil
	}
	o.Broker = broker.String()

	o.TopicPrefix = cmp.Or(o.TopicPrefix, protocol.DefaultTopicPrefix)
	for level := range strings.SplitSeq(o.TopicPrefix, "/") {
		if !validTopicLevel(level) {
			return o, fmt.Errorf("backend: Options.TopicPrefix %q has an empty level, a space or a wildcard", o.TopicPrefix)
		}
	}
	o.ClientID = cmp.Or(o.ClientID, "backend"+rand.Text()[:16]) // 23 bytes, which every broker must take
	if o.OnGap == nil {
		o.OnGap = func(Gap) {}
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	return o, nil
}
