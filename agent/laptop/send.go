package laptop

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/redact"
	"github.com/cellpost/cellpost/agent/render"
)

// Remote are the flags that name a gateway behind a broker.
type Remote struct {
	Login
	Device string `group:"Broker" placeholder:"ID" help:"The gateway that is to send it."`
}

// Chosen reports whether the user has asked for a gateway behind a broker.
func (r Remote) Chosen() bool { return len(r.Broker) > 0 || r.Device != "" }

// sendVerb is send on a machine that is no gateway.
type sendVerb struct {
	Remote
	Message
}

func (v *sendVerb) Run(asJSON JSON) error { return v.Send(v.Message, asJSON) }

// Send returns nil once the gateway has queued the message or, with Wait, once
// it has ended well. An error says whether it may still be sent. The Timeout
// bounds the whole, unless it is zero. As JSON, only the last status is printed.
func (r Remote) Send(m Message, asJSON JSON) error {
	if r.Device == "" {
		return errors.New("give --device ID; `cellpost fleet` lists them")
	}
	sms, err := m.SMS()
	if err != nil {
		return err
	}
	if strings.ContainsRune(sms.Body, utf8.RuneError) { // which a shell may have made of a text in another encoding
		return errors.New("the text is not UTF-8, or holds the replacement character U+FFFD; check the terminal's encoding")
	}
	payload, err := protocol.Marshal(sms)
	if err != nil {
		return err
	}
	id := cmp.Or(m.ID, "send-"+strings.ToLower(rand.Text()[:16]))
	if len(id) > protocol.MaxCommandIDBytes {
		return fmt.Errorf("the id must be 1 to %d bytes of UTF-8", protocol.MaxCommandIDBytes)
	}
	began := time.Now()
	s, err := r.connect(r.Device, m.Timeout)
	if err != nil {
		return fmt.Errorf("%w; nothing was sent", err)
	}

	e := &errand{device: r.Device, command: protocol.Command{ID: id, Type: protocol.CommandSendSMS, Payload: payload}, wait: m.Wait}
	err = e.run(s, began, m.Timeout, func(status protocol.SMSStatus) {
		if !asJSON {
			_ = s.write(func() error { // the exit code tells of the message, not of this line
				_, err := fmt.Printf("%s: %s\n", redact.Printable(id), render.Status(status))
				return err
			})
		}
	})
	s.close()
	if bool(asJSON) && e.status != nil && e.settled() {
		err = cmp.Or(printJSON(e.status, "  "), err)
	}
	if err != nil {
		return errors.New(redact.Printable(err.Error())) // it may quote the gateway
	}
	return nil
}

// run carries out the errand's decisions, and shows each new status.
func (e *errand) run(s *session, began time.Time, timeout time.Duration, show func(protocol.SMSStatus)) error {
	ticks := time.NewTicker(tick)
	defer ticks.Stop()
	shown := ""
	e.heard = time.Now()
	for {
		next := e.decide(time.Now())
		if e.status != nil && e.settled() && render.Status(*e.status) != shown {
			shown = render.Status(*e.status)
			show(*e.status)
		}
		if next.remark != "" {
			s.remark("%s", next.remark)
		}
		if next.done {
			return next.err
		}
		if next.publish {
			if err := s.Publish(e.device, e.command); err != nil {
				return err
			}
		}
		if next.ping {
			s.ping(e.device, e.command.ID)
		}
		sighting, open := s.next(ticks.C)
		if !open {
			return e.giveUp("interrupted")
		}
		if timeout > 0 && time.Since(began) >= timeout {
			return e.timedOut(timeout)
		}
		e.note(sighting, time.Now())
	}
}
