package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cellpost/cellpost/agent/command"
	"github.com/cellpost/cellpost/agent/control"
	"github.com/cellpost/cellpost/agent/laptop"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/render"
)

type sendVerb struct{ laptop.Message }

func (v *sendVerb) Run(ctx context.Context, s *session) error {
	sms, err := v.SMS()
	if err != nil {
		return err
	}
	wait := time.Duration(0)
	if v.Wait {
		wait = max(v.Timeout, time.Millisecond)
	}
	return s.send(ctx, v.ID, sms, wait)
}

// anySendVerb is not for the console, where its flags would hand any file to a broker.
type anySendVerb struct {
	sendVerb
	laptop.Remote
}

func (v *anySendVerb) Run(s *session) error {
	if !v.Chosen() {
		return v.sendVerb.Run(s.context(), s)
	}
	return v.Send(v.Message, laptop.JSON(s.json))
}

// newCommand's id is short, since a technician may have to type it.
func newCommand[T any](kind protocol.CommandType, payload T) protocol.Command {
	return command.Compose("local-"+strings.ToLower(rand.Text()[:10]), kind, payload)
}

// send prints each state for people, and as JSON only the last.
func (s *session) send(ctx context.Context, id string, sms protocol.SendSMS, wait time.Duration) error {
	agent, err := s.agent()
	if err != nil {
		return err
	}
	request := newCommand(protocol.CommandSendSMS, sms)
	request.ID = cmp.Or(id, request.ID)
	status, err := agent.Submit(ctx, request)
	if err != nil {
		return err
	}
	s.say("%s: %s", request.ID, render.Status(status))
	if wait > 0 && !status.Final {
		status, err = s.follow(ctx, agent, status, wait)
	}
	if unshown := show(s, status, func(protocol.SMSStatus) {}); err != nil || unshown != nil {
		return errors.Join(err, unshown)
	}
	if status.Final && status.State != protocol.StateDelivered && status.State != protocol.StateSent {
		s.say("%s", meanings[status.State])
		return errReported
	}
	return nil
}

var meanings = map[protocol.State]string{
	protocol.StateFailedTerminal: "The message was not sent, and will not be tried again.",
	protocol.StateUndelivered:    "The network took the message, but did not deliver it.",
	protocol.StateUnconfirmed:    "The modem did not say whether the message left. Look at the phone.",
	protocol.StateCancelled:      "The message was cancelled.",
}

func (s *session) follow(ctx context.Context, agent control.Client, status protocol.SMSStatus, wait time.Duration) (protocol.SMSStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if now, _, _ := s.status(ctx); now.Modem.State != protocol.ModemReady && len(now.Problems) > 0 {
		s.printProblems(now.Problems[:1], 0)
	}
	err := s.during(ctx, "Waiting for delivery (Ctrl-C stops waiting)", func() error {
		return agent.Follow(ctx, status.CommandID, func(next protocol.SMSStatus) {
			if render.Status(next) != render.Status(status) {
				s.say("%s: %s", next.CommandID, render.Status(next))
			}
			status = next
		})
	})
	switch later := s.verb("queue show " + status.CommandID); {
	case status.Final:
		return status, nil
	case status.State == protocol.StateSent && ctx.Err() != nil:
		return status, fmt.Errorf("the message is sent, but no delivery report has come, and some networks give none; look at the phone, or later at %s", later)
	case ctx.Err() != nil:
		return status, fmt.Errorf("the message is still %s; see %s", status.State, later)
	default:
		return status, fmt.Errorf("the message is safe on disk, but cannot be followed: %w; see %s", err, later)
	}
}
