package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/harness"
)

// mostUnanswered is the protocol's rule for backends, since brokers drop what
// overflows their queues.
const mostUnanswered = 100

// backend is the simple kind: it acks each event, and ignores ids that it has seen.
type backend struct {
	stand      *stand
	subscriber *harness.Subscriber
	seen       map[string]bool // by the subscriber's goroutine alone
	window     chan struct{}   // holds a token for each unanswered command
	unanswered sync.Map        // their ids
	heartbeats atomic.Int64
}

func connectBackend(s *stand, brokerURL string) (*backend, error) {
	b := &backend{stand: s, seen: map[string]bool{}, window: make(chan struct{}, mostUnanswered)}
	login := harness.Login{URL: brokerURL}
	var err error
	if b.subscriber, err = harness.Subscribe(login, harness.Topic(protocol.ChannelEvents), b.receive); err != nil {
		return nil, err
	}
	s.atClose(b.subscriber.Close)
	counter, err := harness.Subscribe(login, harness.Topic(protocol.ChannelHeartbeat), func(*harness.Subscriber, string, []byte) { b.heartbeats.Add(1) })
	if err != nil {
		return nil, err
	}
	s.atClose(counter.Close)
	return b, nil
}

func (b *backend) receive(subscriber *harness.Subscriber, _ string, payload []byte) {
	at := time.Now()
	var event protocol.Event
	err := json.Unmarshal(payload, &event)
	subscriber.Publish(harness.Topic(protocol.ChannelAcks), harness.AckFor(event))
	if err == nil && !b.seen[event.ID] {
		b.seen[event.ID] = true
		err = b.handle(event, at)
	}
	if err != nil {
		b.stand.answered.fail(err)
	}
}

func (b *backend) handle(event protocol.Event, at time.Time) error {
	switch event.Type {
	case protocol.TypeSMSReceived:
		var received protocol.SMSReceived
		err := json.Unmarshal(event.Payload, &received)
		b.stand.handedOff.record(message{number: received.From, text: received.Body}.key(), at)
		return err
	case protocol.TypeSMSStatus, protocol.TypeResult:
		var status protocol.SMSStatus // a result fills in only the command's id
		err := json.Unmarshal(event.Payload, &status)
		if _, first := b.unanswered.LoadAndDelete(status.CommandID); first {
			<-b.window
		}
		if status.Final || event.Type == protocol.TypeResult {
			b.stand.answered.record(answerKey(status.CommandID, status.State), at)
		}
		return err
	case protocol.TypeModemRecovery:
		return nil
	}
	return fmt.Errorf("the gateway published %s: %s", event.Type, event.Payload)
}

func answerKey(commandID string, final protocol.State) string { return commandID + " " + string(final) }

func (b *backend) submit(ctx context.Context, messages []message) error {
	for _, m := range messages {
		payload, err := protocol.Marshal(protocol.SendSMS{To: m.number, Body: m.text, DeliveryReport: &m.report})
		if err != nil {
			return err
		}
		final := protocol.StateSent
		if m.report {
			final = protocol.StateDelivered
		}
		if err := b.command(ctx, protocol.Command{Type: protocol.CommandSendSMS, Payload: payload}, final); err != nil {
			return err
		}
	}
	return nil
}

// command publishes under a new id, and expects it to end in the given state.
func (b *backend) command(ctx context.Context, command protocol.Command, final protocol.State) error {
	command.ID = rand.Text()
	payload, err := protocol.Marshal(command)
	if err != nil {
		return err
	}
	select {
	case b.window <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(patience):
		return fmt.Errorf("the gateway has answered no command for %v", patience)
	}
	b.unanswered.Store(command.ID, nil)
	b.stand.answered.expect(answerKey(command.ID, final))
	b.subscriber.Publish(harness.Topic(protocol.ChannelCommands), payload)
	return nil
}
