package cli

import (
	"context"
	"strings"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
)

// selftestWait is also its message's life, so that a failed test sends nothing later.
const selftestWait = 3 * time.Minute

type selftestVerb struct {
	Number []string `arg:"" help:"A phone that you can look at, such as +15550100123."`
}

func (v *selftestVerb) Run(ctx context.Context, s *session) error {
	return s.selftest(ctx, strings.Join(v.Number, ""))
}

func (s *session) selftest(ctx context.Context, number string) error {
	status, _, err := s.status(ctx)
	if err != nil {
		return err
	}
	err = s.send(ctx, "", protocol.SendSMS{
		To: number, Body: "Test message from the SMS gateway " + status.DeviceID,
		Priority: protocol.PriorityHigh, TTLSec: int64(selftestWait.Seconds()),
	}, selftestWait)
	if err == nil {
		s.say("The test passed: the network reports the message delivered.")
	}
	return err
}
