package link

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/retry"
)

const (
	// pubackTimeout finds a dead socket sooner than the keepalive, when there is traffic.
	pubackTimeout  = 20 * time.Second
	goodbyeTimeout = time.Second
	// incomingDepth is more than brokers send ahead of our PUBACKs, as a rule.
	incomingDepth  = 64
	maxUnconfirmed = 1024
)

// Message is a publication that the gateway subscribes to.
type Message struct {
	Topic string
	// Channel is empty for a topic that is not the gateway's own.
	Channel protocol.Channel
	Payload []byte
	// Retained means that the broker replayed it for a new subscription.
	Retained bool
	// PacketID is 0 at QoS 0. Duplicate is MQTT's DUP flag.
	PacketID  uint16
	Duplicate bool
	// Confirm sends its PUBACK. Call it for every message, in order.
	Confirm func()
}

// Session is one connection.
type Session struct {
	settings    Settings
	client      mqtt.Client
	incoming    chan Message
	unconfirmed chan publication
	ctx         context.Context
	end         context.CancelCauseFunc
	subscribed  func()
}

type publication struct {
	token     mqtt.Token
	confirmed func()
}

func (s *Session) topic(channel protocol.Channel) string {
	return protocol.Topic(s.settings.TopicPrefix, s.settings.DeviceID, channel)
}

// connect makes a new client each time: paho's own reconnection completes
// publications that the broker never confirmed.
func (l *Link) connect(ctx context.Context, credentials Credentials) (*Session, error) {
	config, err := credentials.TLS()
	if err != nil {
		return nil, refused{err}
	}
	s := &Session{settings: l.settings, incoming: make(chan Message, incomingDepth), unconfirmed: make(chan publication, maxUnconfirmed)}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	s.client = mqtt.NewClient(mqtt.NewClientOptions().
		AddBroker(l.settings.Broker).
		SetClientID("cellpost-"+l.settings.DeviceID).
		SetUsername(credentials.Username).SetPassword(credentials.Password).
		SetProtocolVersion(4).                    // or a refusal is retried as 3.1, which hides its cause
		SetLogger(slog.New(slog.DiscardHandler)). // its default formats every packet, to throw that away
		SetCleanSession(false).
		SetAutoReconnect(false).
		SetAutoAckDisabled(true).
		SetKeepAlive(l.settings.Keepalive).SetPingTimeout(min(l.settings.Keepalive, pubackTimeout)).
		SetConnectTimeout(connectTimeout).SetWriteTimeout(pubackTimeout).
		SetWill(s.topic(protocol.ChannelStatus), protocol.Offline, 1, true).
		SetDefaultPublishHandler(s.receive). // a kept session delivers before any route exists
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { s.end(err) }).
		SetCustomOpenConnectionFn(func(broker *url.URL, _ mqtt.ClientOptions) (net.Conn, error) {
			conn, err := l.dial(ctx, broker, config)
			if err != nil {
				return nil, err
			}
			context.AfterFunc(s.ctx, func() { conn.Close() })
			return bound(coalesce(conn)), nil
		}))

	connecting := s.client.Connect().(*mqtt.ConnectToken)
	if err := s.await(ctx, connecting, 3*connectTimeout); err != nil {
		s.end(err)
		if ctx.Err() == nil && connecting.Error() != nil && retry.Connack(connecting.ReturnCode()) == protocol.Auth {
			err = refused{fmt.Errorf("the broker refused the credentials: %w", err)}
		}
		return nil, err
	}
	return s, nil
}

func (s *Session) await(ctx context.Context, token mqtt.Token, limit time.Duration) error {
	select {
	case <-token.Done(): // in a burst, as a rule
		return token.Error()
	default:
	}
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-token.Done():
		return token.Error()
	case <-timer.C:
		return fmt.Errorf("the broker did not answer in %v", limit)
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Session) receive(_ mqtt.Client, m mqtt.Message) {
	device, channel, _ := protocol.SplitTopic(s.settings.TopicPrefix, m.Topic())
	if device != s.settings.DeviceID {
		channel = "" // from a subscription that the session kept under an older prefix
	}
	select {
	case s.incoming <- Message{Topic: m.Topic(), Channel: channel, Payload: m.Payload(), Retained: m.Retained(), PacketID: m.MessageID(), Duplicate: m.Duplicate(), Confirm: m.Ack}:
	case <-s.ctx.Done():
	}
}

// Incoming delivers messages in order. Those of a kept session come even before
// Subscribe has returned, so it must be read all along.
func (s *Session) Incoming() <-chan Message { return s.incoming }

// Subscribe subscribes to commands, acks and any further filters, and announces
// the gateway. If it fails, the session ends.
func (s *Session) Subscribe(ctx context.Context, further ...string) error {
	const failure = 0x80
	filters := map[string]byte{s.topic(protocol.ChannelCommands): 1, s.topic(protocol.ChannelAcks): 1}
	for _, filter := range further {
		filters[filter] = 1
	}
	subscribing := s.client.SubscribeMultiple(filters, nil)
	err := s.await(ctx, subscribing, pubackTimeout)
	if err == nil {
		for topic, granted := range subscribing.(*mqtt.SubscribeToken).Result() {
			if granted == failure {
				err = refused{fmt.Errorf("%w to %s", errSubscription, topic)}
			}
		}
	}
	if err != nil {
		s.end(err)
		return err
	}
	s.subscribed()
	s.track(s.client.Publish(s.topic(protocol.ChannelStatus), 1, true, protocol.Online), nil)
	return nil
}

// Publish sends at QoS 1, and calls confirmed, unless nil, on the broker's
// PUBACK. If none comes, the session ends.
func (s *Session) Publish(channel protocol.Channel, payload []byte, confirmed func()) {
	s.track(s.client.Publish(s.topic(channel), 1, false, payload), confirmed)
}

// Deliver sends to any topic at QoS 1, and waits for the broker's PUBACK. If
// none comes, the session ends.
func (s *Session) Deliver(ctx context.Context, topic string, retain bool, payload []byte) error {
	err := s.await(ctx, s.client.Publish(topic, 1, retain, payload), pubackTimeout)
	if err != nil && ctx.Err() == nil {
		s.end(err)
	}
	return err
}

// PublishOnce sends at QoS 0.
func (s *Session) PublishOnce(channel protocol.Channel, payload []byte) {
	s.client.Publish(s.topic(channel), 0, false, payload)
}

func (s *Session) track(token mqtt.Token, confirmed func()) {
	select {
	case s.unconfirmed <- publication{token, confirmed}:
	case <-s.ctx.Done():
	}
}

func (s *Session) watchConfirmations(ctx context.Context) {
	for {
		select {
		case p := <-s.unconfirmed:
			if err := s.await(ctx, p.token, pubackTimeout); err != nil {
				if ctx.Err() == nil {
					s.end(err)
				}
				return
			}
			if p.confirmed != nil {
				p.confirmed()
			}
		case <-ctx.Done():
			return
		}
	}
}

// run serves until the connection or ctx ends, and returns why.
func (s *Session) run(ctx context.Context, serve func(context.Context, *Session)) error {
	live, cancel := context.WithCancel(ctx)
	defer context.AfterFunc(s.ctx, cancel)()
	watched := make(chan struct{})
	go func() { s.watchConfirmations(live); close(watched) }()
	// A stop must not wait for a socket that takes no more.
	defer context.AfterFunc(ctx, func() { time.AfterFunc(3*goodbyeTimeout, func() { s.end(ctx.Err()) }) })()
	serve(live, s)
	cancel()
	<-watched
	if s.ctx.Err() == nil { // the will is not sent after a clean goodbye
		_ = s.await(context.Background(), s.client.Publish(s.topic(protocol.ChannelStatus), 1, true, protocol.Offline), goodbyeTimeout)
		s.client.Disconnect(uint(goodbyeTimeout.Milliseconds()))
	}
	s.end(ctx.Err())
	return context.Cause(s.ctx)
}
