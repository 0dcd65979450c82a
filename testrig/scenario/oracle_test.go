package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cellpost/cellpost/agent/backend"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

// The kinds of violation.
const (
	lost       = "lost"
	twice      = "twice"
	outOfOrder = "out of order"
	notFinal   = "not final"
	untrue     = "untrue"
)

// outgoing is what the network saw of one message, and what the backend was told.
type outgoing struct {
	body string
	// By part: copies taken, the text of one, and errors that hid a success.
	taken, hidden map[int]int
	texts         map[int]string
	bounced       bool // a report said that a part failed
	status        protocol.SMSStatus
}

// oracle judges the gateway from outside. Each outgoing message has a recipient
// of its own or a body that names it, and each incoming one a body of its own.
type oracle struct {
	mu         sync.Mutex
	incoming   map[string]int // times handled, by body
	outgoing   map[string]*outgoing
	last       protocol.Event
	lastSentAt time.Time
	events     int
	refusals   map[protocol.Code]int
	violations []string
}

func newOracle() *oracle {
	return &oracle{incoming: map[string]int{}, outgoing: map[string]*outgoing{}, refusals: map[protocol.Code]int{}}
}

func (o *oracle) violated(kind, format string, args ...any) {
	o.violations = append(o.violations, kind+": "+fmt.Sprintf(format, args...))
}

func (o *oracle) networkGot(body string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.incoming[body] = 0
}

func (o *oracle) backendSent(id, body string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.outgoing[id] = &outgoing{body: body, taken: map[int]int{}, hidden: map[int]int{}, texts: map[int]string{}}
}

// bodyFor repeats the id, so that every part shows whose it is.
func bodyFor(id string, parts int) string {
	const emojiPart = 67
	if parts == 1 {
		return "<" + id + "><" + id + ">"
	}
	word := "<" + id + ">"
	return "🙂" + strings.Repeat(word, (emojiPart*parts-5)/len(word))
}

func idIn(text string) string {
	_, rest, _ := strings.Cut(text, "<")
	id, _, _ := strings.Cut(rest, ">")
	return id
}

func (o *oracle) networkSaw(s modemsim.Submission, outcome modemsim.Outcome) {
	o.mu.Lock()
	defer o.mu.Unlock()
	m := o.outgoing[idIn(s.Text)]
	if m == nil {
		o.violated(untrue, "nobody asked for %q", s.Text)
		return
	}
	if outcome.Error != 0 && !outcome.TakenAnyway {
		return
	}
	m.taken[s.Part]++
	m.texts[s.Part], m.bounced = s.Text, m.bounced || outcome.ReportStatus != 0
	if outcome.Error != 0 {
		m.hidden[s.Part]++
	}
}

func (o *oracle) gap(gap backend.Gap) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.violated(lost, "events %d to %d", gap.FromSeq, gap.ToSeq)
}

func (o *oracle) handle(_ context.Context, event protocol.Event) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.events > 0 && event.Epoch != o.last.Epoch {
		o.violated(lost, "the store: a new epoch began after seq %d", o.last.Seq)
	} else if event.Seq != o.last.Seq+1 {
		o.violated(outOfOrder, "seq %d after %d", event.Seq, o.last.Seq)
	}
	o.last = event
	o.events++
	switch event.Type {
	case protocol.TypeSMSReceived:
		var sms protocol.SMSReceived
		_ = json.Unmarshal(event.Payload, &sms) // an empty body is flagged below
		if _, known := o.incoming[sms.Body]; !known || !sms.Complete {
			o.violated(untrue, "nobody sent %q", sms.Body)
		}
		if sms.SentAt.Before(o.lastSentAt) {
			o.violated(outOfOrder, "%q is older than the text before it", sms.Body)
		}
		o.incoming[sms.Body]++
		o.lastSentAt = sms.SentAt
	case protocol.TypeSMSStatus:
		var status protocol.SMSStatus
		if json.Unmarshal(event.Payload, &status) == nil && o.outgoing[status.CommandID] != nil {
			o.outgoing[status.CommandID].status = status
		}
	case protocol.TypeError:
		var report protocol.ErrorReport
		if json.Unmarshal(event.Payload, &report) == nil {
			if o.refusals[report.Error.Code]++; report.Error.Code != protocol.CodeOutboxFull {
				o.violated(untrue, "an error: %v", report.Error)
			}
		}
	}
	return nil
}

// open counts the messages that have not arrived, or not reached a state that
// is final; or, unless strict, SENT.
func (o *oracle) open(strict bool) (count int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, handled := range o.incoming {
		if handled == 0 {
			count++
		}
	}
	for _, m := range o.outgoing {
		if !m.status.Final && (strict || m.status.State != protocol.StateSent) {
			count++
		}
	}
	return count
}

func (o *oracle) status(id string) protocol.SMSStatus {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.outgoing[id].status
}

func (o *oracle) refused(code protocol.Code) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.refusals[code]
}

// verdict returns every violation, and a summary. An UNCONFIRMED message needs
// a fault to excuse it, or a gateway could call everything that.
func (o *oracle) verdict(faults int) (violations []string, summary string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for body, handled := range o.incoming {
		if handled == 0 {
			o.violated(lost, "the text %q", body)
		} else if handled > 1 {
			o.violated(twice, "the text %q was handled %d times", body, handled)
		}
	}
	states, marked, unreported := map[protocol.State]int{}, 0, 0
	for id, m := range o.outgoing {
		states[m.status.State]++
		if m.status.Error != nil && m.status.Error.Code == protocol.CodeDeliveryUnknown {
			unreported++
		}
		if o.judge(id, m) {
			marked++
		}
	}
	if unconfirmed := states[protocol.StateUnconfirmed]; unconfirmed > faults {
		o.violated(lost, "%d messages are UNCONFIRMED after %d faults", unconfirmed, faults)
	}
	return o.violations, fmt.Sprintf("%d in, %d out %v, %d for want of a report, %d sent again after an error hid a success (marked), %d events",
		len(o.incoming), len(o.outgoing), states, unreported, marked, o.events)
}

func (o *oracle) judge(id string, m *outgoing) (excusedCopy bool) {
	var text string
	for _, part := range slices.Sorted(maps.Keys(m.taken)) {
		text += m.texts[part]
		if copies := m.taken[part]; copies > 1 {
			if excusedCopy = copies <= 1+m.hidden[part] && copies <= 3 && m.status.PossibleDuplicate; !excusedCopy {
				o.violated(twice, "part %d of %s left %d times", part, id, copies)
			}
		}
	}
	whole := text == m.body
	switch state := m.status.State; {
	case !m.status.Final:
		o.violated(notFinal, "%s is %q", id, state)
	case state == protocol.StateUnconfirmed:
	case state == protocol.StateFailedTerminal && whole:
		o.violated(untrue, "%s is %s, and left", id, state)
	case state == protocol.StateFailedTerminal:
		o.violated(lost, "%s failed for no reason: %v", id, m.status.Error)
	case !whole && !slices.Contains(m.status.Parts, protocol.PartStatus{State: protocol.StateUnconfirmed}):
		o.violated(untrue, "%s is %s, and did not leave whole", id, state)
	case state == protocol.StateDelivered && m.bounced:
		o.violated(untrue, "%s is DELIVERED, and bounced", id)
	case state == protocol.StateUndelivered && !m.bounced && m.status.Error.Code != protocol.CodeDeliveryUnknown:
		o.violated(untrue, "%s is UNDELIVERED, and no report said so: %v", id, m.status.Error)
	}
	return excusedCopy
}
