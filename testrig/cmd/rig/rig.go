package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cellpost/cellpost/agent/config"
	"github.com/cellpost/cellpost/agent/gateway"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

const (
	phone    = "+15550100123"
	patience = 30 * time.Second
)

// rig is the modem, the broker, the gateway and a backend that shows what it gets.
type rig struct {
	show     *transcript
	closers  []func()
	modem    *modemsim.Modem
	proxy    *broker.Proxy // nil for a broker that it cannot stand in front of
	broker   *url.URL
	files    *harness.Agent
	settings *config.Config
	backend  *harness.Subscriber
	acking   atomic.Bool

	mu     sync.Mutex
	events []string // each event's type, or an sms_status's state
}

func (r *rig) close() {
	r.show.mute()
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
}

func start(ctx context.Context, f flags) (*rig, error) {
	r := &rig{show: &transcript{out: os.Stdout}}
	r.acking.Store(true)
	dir, err := os.MkdirTemp("", "cellpost-rig-")
	if err != nil {
		return r, err
	}
	r.closers = append(r.closers, func() { os.RemoveAll(dir) })
	r.files = harness.NewAgent("", dir)
	port := filepath.Join(dir, "modem")
	r.modem, err = modemsim.New(modemsim.Options{
		Link: port, Trace: r.show.serial, BootTime: 2 * time.Second, SIMLoadTime: 300 * time.Millisecond,
		RegisterTime: 300 * time.Millisecond, SendDelay: 50 * time.Millisecond, ReportDelay: 200 * time.Millisecond,
	})
	if err != nil {
		return r, err
	}
	r.closers = append(r.closers, r.modem.Close)
	r.modem.OnSubmit(func(s modemsim.Submission) modemsim.Outcome {
		r.show.line("phone", fmt.Sprintf("%s gets part %d of %d: %s", s.To, s.Part, s.Parts, s.Text))
		return modemsim.Outcome{}
	})
	if err := r.startBroker(f, dir, port); err != nil {
		return r, err
	}
	return r, r.startGateway(ctx)
}

// startBroker also writes the gateway's settings, since they check the URL.
func (r *rig) startBroker(f flags, dir, port string) (err error) {
	if f.Broker == "" {
		builtIn, err := broker.Start(broker.Options{Dir: filepath.Join(dir, "broker"), Port: f.Port})
		if err != nil {
			return err
		}
		r.closers = append(r.closers, builtIn.Stop)
		f.Broker = builtIn.URL()
	}
	configure := func(brokerURL string) (err error) {
		if err = r.files.Configure(port, brokerURL, `modem.probe_interval = "3s"`); err == nil {
			r.settings, err = config.Load(r.files.ConfigPath())
		}
		return err
	}
	if err := configure(f.Broker); err != nil {
		if mistakes, is := errors.AsType[config.Mistakes](err); is {
			err = errors.New("--broker " + mistakes[0].Message)
		}
		return err
	}
	mqtt := r.settings.MQTT
	if r.broker, err = url.Parse(mqtt.Broker); err != nil {
		return err
	}
	r.backend, err = harness.Subscribe(harness.Login{URL: mqtt.Broker, Username: mqtt.Username, Password: mqtt.Password}, harness.Topic("#"), r.receive)
	if err != nil {
		return fmt.Errorf("connect to %s: %w", mqtt.Broker, err)
	}
	r.closers = append(r.closers, r.backend.Close)
	if r.broker.Scheme != "mqtt" && r.broker.Scheme != "tcp" {
		return nil
	}
	if r.proxy, err = broker.NewProxy(r.broker.Host); err != nil {
		return err
	}
	r.closers = append(r.closers, r.proxy.Close)
	through, err := url.Parse(r.proxy.URL())
	if err != nil {
		return err
	}
	if mqtt.Username != "" {
		through.User = url.UserPassword(mqtt.Username, mqtt.Password)
	}
	return configure(through.String())
}

func (r *rig) startGateway(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var failure error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		failure = r.serve(ctx)
	}()
	r.closers = append(r.closers, func() { stop(); <-ended })
	err := r.await(ctx, "the gateway to start", func() bool {
		select {
		case <-ended:
			return true
		default:
			status, err := r.files.Status()
			return err == nil && harness.Ready(status)
		}
	})
	select {
	case <-ended:
		return errors.Join(errors.New("the gateway stopped"), failure)
	default:
		return err
	}
}

// serve restarts the gateway when a verb asks for that. The agent's own way would replace the whole rig.
func (r *rig) serve(ctx context.Context) error {
	log := slog.New(slog.NewTextHandler(r.show, &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: withoutTime}))
	for {
		settings, err := config.Load(r.files.ConfigPath())
		if err == nil {
			err = gateway.ServeOnce(ctx, settings, log)
		}
		if !errors.Is(err, gateway.ErrRestart) {
			return err
		}
	}
}

func withoutTime(_ []string, attribute slog.Attr) slog.Attr {
	if attribute.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return attribute
}

func (r *rig) await(ctx context.Context, what string, done func() bool) error {
	if !harness.Await(patience, func() bool { return ctx.Err() != nil || done() }) {
		return fmt.Errorf("waited %v for %s", patience, what)
	}
	return ctx.Err()
}

// receive shows all MQTT traffic, its own too, and acks events as a backend must.
func (r *rig) receive(backend *harness.Subscriber, topic string, payload []byte) {
	if topic == harness.Topic(protocol.ChannelHeartbeat) {
		return
	}
	r.show.line("mqtt", topic+" "+string(payload))
	var event protocol.Event
	if topic != harness.Topic(protocol.ChannelEvents) || json.Unmarshal(payload, &event) != nil {
		return
	}
	if r.acking.Load() {
		backend.Publish(harness.Topic(protocol.ChannelAcks), harness.AckFor(event))
	}
	name := string(event.Type)
	var status protocol.SMSStatus
	if event.Type == protocol.TypeSMSStatus && json.Unmarshal(event.Payload, &status) == nil {
		name = string(status.State)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, name)
}

func (r *rig) awaitEvent(ctx context.Context, name string) error {
	return r.await(ctx, name, func() bool {
		status, err := r.files.Status()
		r.mu.Lock()
		defer r.mu.Unlock()
		return slices.Contains(r.events, name) && err == nil && status.UnackedEvents == 0 && r.modem.Stored() == 0
	})
}

func (r *rig) send(text string) {
	payload, _ := json.Marshal(protocol.SendSMS{To: phone, Body: text}) // strings always marshal
	command, _ := json.Marshal(protocol.Command{ID: "demo-" + strings.ToLower(rand.Text()[:4]), Type: protocol.CommandSendSMS, Payload: payload})
	r.backend.Publish(harness.Topic(protocol.ChannelCommands), command)
}

func (r *rig) roundTrip(ctx context.Context) error {
	const lastAckShown = 100 * time.Millisecond
	r.show.unmute()
	r.show.say("cellpost is running between a simulated SIM7600 and the broker at " + r.broker.String() + ".")
	r.show.say("\n1. The backend sends a text.")
	r.send("Your code is 4711")
	if err := r.awaitEvent(ctx, string(protocol.StateDelivered)); err != nil {
		return err
	}
	time.Sleep(lastAckShown)
	r.show.say("\n2. The phone replies.")
	r.modem.Receive(phone, "Got it 👍")
	defer time.Sleep(lastAckShown)
	return r.awaitEvent(ctx, string(protocol.TypeSMSReceived))
}
