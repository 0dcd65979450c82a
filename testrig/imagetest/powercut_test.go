//go:build image

package imagetest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/harness"
)

var seed = flag.Uint64("seed", 0, "of the power cuts' moments; 0 takes the time")

func TestTenPowerCutsUnderTraffic(t *testing.T) {
	const cuts, burst = 10, 20
	if *seed == 0 {
		*seed = uint64(time.Now().Unix())
	}
	t.Logf("-seed %d", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))
	b := newBench(t)
	b.provision("outbox.max_per_minute = 0", "outbox.max_per_day = 0")

	// One more, while the first boot grows the data partition.
	b.start(b.pi3())
	b.await("the partition table to change", bootLimit, func() bool { return b.card.partitionBytes(t) == cardBytes-dataAt })
	time.Sleep(time.Duration(random.Int64N(int64(3 * time.Second))))
	b.cut()

	var texts []string
	for cut := range cuts {
		b.bootWithUSB()
		sent := len(b.modem.Submissions())
		for range burst {
			text := fmt.Sprint("message-", len(texts))
			texts = append(texts, text)
			b.modem.Receive(phone, text)
			must(t, b.backend.SendSMS(harness.DeviceID, text, protocol.SendSMS{To: phone, Body: text}))
		}
		// By count, not by time, so that the cut finds work on a machine of any speed.
		after := sent + 1 + random.IntN(burst*3/4)
		if !harness.Await(bootLimit, func() bool { return len(b.modem.Submissions()) >= after }) {
			t.Fatal("nothing is being sent")
		}
		time.Sleep(time.Duration(random.Int64N(int64(200 * time.Millisecond))))
		b.cut()
		if cut%2 == 0 { // a stacked HAT loses its power too
			b.modem.CutPower()
		}
		t.Logf("cut %d: of %d each way, %d have been sent and %d received", cut+1, len(texts), len(b.modem.Submissions()), len(payloads[protocol.SMSReceived](b)))
	}
	b.bootWithUSB()
	b.await("every message", bootLimit, func() bool {
		return len(payloads[protocol.SMSReceived](b)) >= len(texts) && len(b.outcomes()) == len(texts) && b.modem.Stored()+b.modem.Held() == 0
	})
	b.status() // whatever came twice is here by now
	b.checkOnceEach(texts, cuts)
	b.checkGrown(t)
}

// bootWithUSB cuts the power again if QEMU's USB hub, which has the modem and the
// network, fails to connect. On a loaded machine it now and then does.
func (b *bench) bootWithUSB() {
	b.t.Helper()
	const tries = 3
	for range tries {
		b.start(b.pi3())
		var seen string
		b.await("the USB hub", bootLimit, func() bool {
			seen, _ = b.try("dmesg | grep -oE 'hub 1-1:1.0: USB hub found|usb1-port1: attempt power cycle' | head -1")
			return seen != ""
		})
		if strings.Contains(seen, "found") {
			b.awaitBoot()
			return
		}
		b.t.Log("QEMU's USB hub did not connect")
		b.cut()
	}
	b.t.Fatal("the USB hub never connects")
}

// outcomes holds the last state of each message that the gateway will not send again.
func (b *bench) outcomes() map[string]protocol.State {
	states := map[string]protocol.State{}
	for _, status := range payloads[protocol.SMSStatus](b) {
		if status.State != protocol.StateQueued && status.State != protocol.StateFailedRetryable {
			states[status.CommandID] = status.State
		}
	}
	return states
}

// checkOnceEach allows one message in doubt for each cut: the one that was with the modem.
func (b *bench) checkOnceEach(texts []string, cuts int) {
	t := b.t
	received, sent, outcomes := map[string]int{}, map[string]int{}, b.outcomes()
	for _, sms := range payloads[protocol.SMSReceived](b) {
		received[sms.Body]++
	}
	for _, submission := range b.modem.Submissions() {
		sent[submission.Text]++
	}
	var inDoubt []string
	for _, text := range texts {
		if received[text] != 1 {
			t.Errorf("%s was received %d times", text, received[text])
		}
		switch state := outcomes[text]; {
		case state == protocol.StateUnconfirmed && sent[text] <= 1:
			inDoubt = append(inDoubt, fmt.Sprintf("%s (sent %d times)", text, sent[text]))
		case state != protocol.StateSent && state != protocol.StateDelivered || sent[text] != 1:
			t.Errorf("%s is %s, and was sent %d times", text, state, sent[text])
		}
	}
	t.Logf("%d each way; %d UNCONFIRMED: %s", len(texts), len(inDoubt), strings.Join(inDoubt, ", "))
	if len(inDoubt) > cuts {
		t.Error("more are in doubt than there were cuts")
	}
	events := b.events()
	for _, event := range events {
		if event.Epoch != events[0].Epoch || event.Type == protocol.TypeError {
			t.Fatalf("the store has not come through whole: %s %s", event.ID, event.Payload)
		}
	}
}
