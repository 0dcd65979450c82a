package harness

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"sync/atomic"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/cellpost/cellpost/agent/link"
	"github.com/cellpost/cellpost/agent/protocol"
)

// Topic names one of the harness's gateway's channels.
func Topic(channel protocol.Channel) string {
	return protocol.Topic(protocol.DefaultTopicPrefix, DeviceID, channel)
}

// Login is how a Subscriber reaches its broker.
type Login struct {
	URL, Username, Password string
	TLS                     *tls.Config
}

// Subscriber is a plain MQTT client: it neither orders, acks nor repeats.
type Subscriber struct {
	login  Login
	client mqtt.Client
}

// Subscribe calls receive, in order, with each message that matches filter.
// receive may call Publish.
func Subscribe(login Login, filter string, receive func(s *Subscriber, topic string, payload []byte)) (*Subscriber, error) {
	const limit = 10 * time.Second
	s := &Subscriber{login, mqtt.NewClient(mqtt.NewClientOptions().
		AddBroker(login.URL).SetUsername(login.Username).SetPassword(login.Password).SetTLSConfig(login.TLS).
		SetClientID("rig-" + rand.Text()[:8]).SetLogger(slog.New(slog.DiscardHandler)).SetProtocolVersion(4).SetAutoReconnect(false).SetConnectTimeout(limit).
		SetCustomOpenConnectionFn(dialBuffered))}
	token := s.client.Connect()
	if token.Wait(); token.Error() == nil {
		token = s.client.Subscribe(filter, 1, func(_ mqtt.Client, m mqtt.Message) { receive(s, m.Topic(), m.Payload()) })
	}
	if !token.WaitTimeout(limit) {
		s.Close()
		return nil, errors.New("the broker does not answer a subscription")
	}
	return s, token.Error()
}

// Publish sends at QoS 1, without waiting.
func (s *Subscriber) Publish(topic string, payload []byte) mqtt.Token {
	return s.client.Publish(topic, 1, false, payload)
}

// PublishRetained sends at QoS 1, and waits until a new subscriber would get it.
func (s *Subscriber) PublishRetained(topic string, payload []byte) error {
	token := s.client.Publish(topic, 1, true, payload)
	if token.Wait(); token.Error() != nil {
		return token.Error()
	}
	return AwaitRetained(s.login, topic)
}

// AwaitRetained waits until the broker gives a new subscriber a message of this topic.
// nats-server does so only a moment after its PUBACK, and one who comes between gets nothing.
func AwaitRetained(login Login, topic string) error {
	const tries, each = 300, 200 * time.Millisecond
	var came atomic.Bool
	for range tries {
		probe, err := Subscribe(login, topic, func(*Subscriber, string, []byte) { came.Store(true) })
		if err != nil {
			return err
		}
		Await(each, came.Load)
		if probe.Close(); came.Load() {
			return nil
		}
	}
	return errors.New("the broker has retained nothing in " + topic)
}

// AckFor is the payload that acks one event.
func AckFor(event protocol.Event) []byte {
	payload, _ := json.Marshal(protocol.Ack{IDs: []string{event.ID}}) // strings always marshal
	return payload
}

// Close disconnects.
func (s *Subscriber) Close() { s.client.Disconnect(100) }

// buffered spares a system call for each byte of a packet's header, which is how paho
// reads. A subscriber shares the machine with the gateway that it watches.
type buffered struct {
	net.Conn
	reader *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.reader.Read(p) }

func dialBuffered(broker *url.URL, options mqtt.ClientOptions) (net.Conn, error) {
	conn, err := link.Dial(context.Background(), broker, options.TLSConfig)
	if err != nil {
		return nil, err
	}
	return buffered{conn, bufio.NewReader(conn)}, nil
}
