package protocol

import (
	"testing"
	"time"
)

func TestEventIDs(t *testing.T) {
	if epoch, seq, ok := SplitEventID(EventID("a-b", 17)); epoch != "a-b" || seq != 17 || !ok {
		t.Errorf("got %q, %d, %v", epoch, seq, ok)
	}
	for _, id := range []string{"", "17", "-17", "a-", "a-017", "a-1x", "a-18446744073709551616"} {
		if _, _, ok := SplitEventID(id); ok {
			t.Errorf("%q is taken for an id", id)
		}
	}
}

func TestTopics(t *testing.T) {
	topic := Topic("site/sms", "gw", ChannelAcks)
	if device, channel, ok := SplitTopic("site/sms", topic); topic != "site/sms/gw/acks" || device != "gw" || channel != ChannelAcks || !ok {
		t.Errorf("%s gives %q, %q, %v", topic, device, channel, ok)
	}
	if _, _, ok := SplitTopic("site/s", topic); ok {
		t.Error("half a level is taken for the prefix")
	}
}

func TestAnEventOnTheWire(t *testing.T) {
	at := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	payload, _ := Marshal(SMSReceived{From: "+1", Body: "<a&b>", ReceivedAt: at, Parts: 1, Complete: true, Encoding: EncodingGSM7})
	got, err := Marshal(Event{Envelope: Envelope{Version, "gw", at, TypeSMSReceived, payload}, Epoch: "e", Seq: 1, ID: "e-1"})
	const want = `{"v":1,"deviceId":"gw","ts":"2027-01-02T03:04:05Z","type":"sms_received","payload":{"from":"+1","body":"<a&b>",` +
		`"receivedAt":"2027-01-02T03:04:05Z","parts":1,"complete":true,"encoding":"gsm7"},"epoch":"e","seq":1,"id":"e-1","floor":0}`
	if string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}
