package main

import (
	"context"
	"fmt"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/harness"
)

// plainPublisherRate is what the subscriber takes from a client that keeps to the
// protocol's window, and has nothing else to do.
func (b *bench) plainPublisherRate(ctx context.Context, count int) (rate float64, err error) {
	err = b.onStand(ctx, usb.options(), func(s *stand) error {
		c, err := b.installCellpost(s, overMQTT) // and never started
		if err != nil {
			return err
		}
		window := make(chan struct{}, protocol.EventWindow)
		publisher, err := c.subscribe(protocol.ChannelAcks, func(*harness.Subscriber, []byte) { <-window })
		if err != nil {
			return err
		}
		for _, payload := range s.expectEvents(plain.messages(count)) {
			select {
			case window <- struct{}{}:
				publisher.Publish(harness.Topic(protocol.ChannelEvents), payload)
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(patience):
				return fmt.Errorf("the subscriber has acked nothing for %v", patience)
			}
		}
		_, err = s.handedOff.wait(ctx)
		first, last := s.handedOff.span()
		rate = float64(count) / last.Sub(first).Seconds()
		return err
	})
	return rate, err
}

// expectEvents returns what a gateway would publish for the messages.
func (s *stand) expectEvents(messages []message) (payloads [][]byte) {
	const epoch = "plainpublish"
	for i, m := range messages {
		s.handedOff.expect(m.key())
		now, seq := time.Now(), uint64(i+1)
		received := protocol.SMSReceived{From: m.number, Body: m.text, SentAt: now, ReceivedAt: now, Parts: 1, Complete: true, Encoding: protocol.EncodingGSM7}
		payloads = append(payloads, marshal(protocol.Event{
			Envelope: protocol.Envelope{V: protocol.Version, DeviceID: harness.DeviceID, TS: now, Type: protocol.TypeSMSReceived, Payload: marshal(received)},
			Epoch:    epoch, Seq: seq, ID: protocol.EventID(epoch, seq),
		}))
	}
	return payloads
}
