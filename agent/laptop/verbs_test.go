//go:build linux

package laptop_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

func (s *site) fillWindow() int {
	const count = protocol.EventWindow + 6
	for i := range count {
		s.modem.Receive(phone, fmt.Sprint("text ", i))
	}
	s.untilUnacked(count)
	return count
}

func TestVerbsLeaveABackendEveryEventAndAddNone(t *testing.T) {
	onEachBroker(t, func(t *testing.T, s *site) {
		watch := s.verb("watch").until("Watching")
		s.send(phone, "no,", "backend", "--wait").want(0, "DELIVERED to "+phone)
		s.modem.Receive(phone, "hi \x1b[2J 👍")
		watch.until("gw1 SMS from " + phone + `: hi \x1b[2J 👍`)
		s.verb("fleet").want(0, modemsim.OwnNumber, "online", "dBm")
		s.untilUnacked(4)

		handled := s.startBackend()
		var status protocol.SMSStatus
		must(t, json.Unmarshal([]byte(s.send(phone, "backend", "--wait", "--json").want(0).out.String()), &status))
		if status.State != protocol.StateDelivered {
			t.Errorf("the status is %+v", status)
		}
		watch.until(status.CommandID + ": DELIVERED").interrupt().want(0)
		s.untilUnacked(0)
		const oneSent = "sms_status\nsms_status\nsms_status\n"
		if got := handled.String(); got != oneSent+"sms_received\n"+oneSent {
			t.Errorf("the backend handled\n%s", got)
		}
		if lines := strings.Count(watch.out.String(), "\n"); lines != 7 {
			t.Errorf("the backend's replay shows twice:\n%s", &watch.out)
		}
		s.wantSent("no, backend", "backend")
	})
}

func TestVerbsWorkBehindAFullWindow(t *testing.T) {
	onEachBroker(t, func(t *testing.T, s *site) {
		waiting := s.fillWindow()
		s.send(phone, "hello", "--wait", "--id", "a").want(0, "DELIVERED")
		if out := s.send(phone, "other", "--wait", "--id", "a", "--json").want(1, "may have another text").out.String(); out != "" {
			t.Errorf("it shows the other message's status: %s", out)
		}
		s.send("not a number", "hello").want(1, "invalid_number")
		s.verb("watch").until("publishes only the oldest 64").interrupt().want(0)
		waiting += 5
		s.untilUnacked(waiting)

		watch := s.verb("watch", "--ack", "--json").until("FAILED_TERMINAL")
		s.untilUnacked(0)
		var seq uint64
		for line := range strings.Lines(watch.interrupt().want(0).out.String()) {
			var event protocol.Event
			if seq++; json.Unmarshal([]byte(line), &event) != nil || event.Seq != seq {
				t.Fatalf("line %d is %s", seq, line)
			}
		}
		if int(seq) != waiting {
			t.Errorf("%d lines, want %d", seq, waiting)
		}
	})
}

func TestSendSaysWhyNot(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Options{}, "outbox.max_depth = 1", "outbox.max_per_minute = 1")
	s.send(phone, "one", "--id", "a", "--wait").want(0)
	s.send(phone, "one", "--id", "a", "--wait").want(0, "sends no second one", "DELIVERED")
	if out := s.send(phone, "other", "--id", "a", "--wait").want(1, "id_conflict").out.String(); out != "" {
		t.Errorf("it shows the other message's status: %s", out)
	}
	s.send(phone, "held", "--id", "b", "--wait").until("QUEUED").interrupt().want(1, "the gateway carries on", "--id b")
	s.send(phone, "no room").want(1, "outbox_full", "nothing was sent")
	s.send(phone, strings.Repeat("x", protocol.MaxCommandBytes)).want(1, "too large")
	s.send(phone, "\xff").want(1, "UTF-8")
	must(t, s.agent.Stop())
	s.send(phone, "too late").want(1, "gw1 is offline; nothing was sent")
	s.wantSent("one")
}

func TestWatchAcksOnlyItsDeviceAndWhatItHasPrinted(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Options{})
	s.modem.Receive(phone, "\u009b2J")
	other := s.verb("watch", "--ack", "--device", "other").until("Watching")
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	must(t, err)
	defer full.Close()
	broken := s.verb("watch", "--ack")
	broken.Stdout = full
	broken.want(1, "no space left")
	other.interrupt().want(0)
	s.verb("watch", "--ack", "--json", "--device", harness.DeviceID).until(`"body":"\u009b2J"`).interrupt().want(0)
	s.untilUnacked(0)
}

func TestFleetShowsGatewaysThatAreNotWell(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Options{}, "modem.probe_interval = '1s'")
	s.verb("fleet", "--topic-prefix", "elsewhere").want(1, "no gateway under elsewhere/")
	wills, err := harness.Subscribe(harness.Login{URL: s.broker.URL()}, "nothing", func(*harness.Subscriber, string, []byte) {})
	must(t, err)
	defer wills.Close()
	must(t, wills.PublishRetained("cellpost/gone/status", []byte(protocol.Offline)))
	s.modem.Unplug()
	harness.Eventually(t, "it has a problem", func() bool { status, _ := s.agent.Status(); return len(status.Problems) > 0 })
	type row struct {
		DeviceID, State string
		Problems        []string
	}
	var rows []row
	must(t, json.Unmarshal([]byte(s.verb("fleet", "--json", "--timeout", "1m").want(1, "2 of 2").out.String()), &rows))
	if len(rows) != 2 || fmt.Sprint(rows[0]) != "{gone offline []}" || rows[1].State != "online" || len(rows[1].Problems) == 0 {
		t.Errorf("got %v", rows)
	}
	must(t, syscall.Kill(s.agent.PID(), syscall.SIGSTOP))
	s.verb("fleet", "--timeout", "1s").want(1, "silent")
}

func TestLinuxHasTheSameVerbs(t *testing.T) {
	t.Parallel()
	const linux = roleVariable + "=linux"
	s := newSite(t, broker.Options{})
	watch := s.verb("watch", "--json").with(linux).until("Watching")
	s.send(phone, "hello", "--wait", "--json").with(linux).want(0, `"state": "DELIVERED"`)
	watch.until(`"state":"DELIVERED"`).interrupt().want(0)
	s.verb("fleet", "--json").with(linux).want(0, `"number": "`+modemsim.OwnNumber)
	cellpost(t, "completion", "bash", "--after=cellpost").with(linux).want(0, "fleet\n", "run\n")
}
