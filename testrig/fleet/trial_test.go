package fleet

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

func TestSmallFleetSurvivesANodeAndItsBackend(t *testing.T) {
	t.Parallel()
	report, err := Run(t.Context(), Options{Binary: harness.Shipped(t), Dir: t.TempDir(), Gateways: 4, Messages: 160, Progress: t.Output()})
	if err != nil || len(report.Faults) > 0 || report.Received != 80 || report.Delivered != 80 {
		t.Fatalf("%v\n%+v", err, report)
	}
}

// A broker that turns one command into two, under different ids, is a fault
// that no gateway can catch. The trial must.
func TestTrialFailsWhenAMessageIsSentTwice(t *testing.T) {
	t.Parallel()
	b := harness.StartBroker(t, broker.Options{})
	forged := false
	forger, err := harness.Subscribe(harness.Login{URL: b.URL()}, protocol.Topic(defaultTopicPrefix, "+", protocol.ChannelCommands),
		func(s *harness.Subscriber, topic string, payload []byte) {
			if !forged && bytes.Contains(payload, []byte(`-out-1"}`)) {
				forged = true
				s.Publish(topic, bytes.Replace(payload, []byte(`"id":"`), []byte(`"id":"twin-`), 1))
			}
		})
	must(t, err)
	defer forger.Close()
	report, err := Run(t.Context(), Options{Binary: harness.Shipped(t), Dir: t.TempDir(), Gateways: 1, Messages: 40, Brokers: []string{b.URL()}, Progress: t.Output()})
	if err != nil || len(report.Faults) != 1 || !strings.HasSuffix(report.Faults[0], "-out-1 was sent twice") {
		t.Fatalf("%v\n%+v", err, report)
	}
}

type interrupter context.CancelFunc

func (cancel interrupter) Write(line []byte) (int, error) {
	cancel()
	return len(line), nil
}

func TestAnInterruptedTrialReportsNoLoss(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	report, err := Run(ctx, Options{Binary: harness.Shipped(t), Dir: t.TempDir(), Gateways: 1, Messages: 40, Brokers: []string{harness.StartBroker(t, broker.Options{}).URL()}, Progress: interrupter(cancel)})
	if !errors.Is(err, context.Canceled) || len(report.Faults) > 0 {
		t.Fatalf("%v\n%+v", err, report)
	}
}

func TestReachNamesADeadBroker(t *testing.T) {
	t.Parallel()
	live, dead := harness.StartBroker(t, broker.Options{}), harness.StartBroker(t, broker.Options{})
	dead.Stop()
	if err := (Options{Brokers: []string{live.URL(), dead.URL()}}).Reach(t.Context()); err == nil || !strings.Contains(err.Error(), dead.Addr()) {
		t.Fatal(err)
	}
}
