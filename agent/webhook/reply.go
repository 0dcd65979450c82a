package webhook

import (
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/cellpost/cellpost/agent/deadletter"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/reach"
	"github.com/cellpost/cellpost/agent/redact"
	"github.com/cellpost/cellpost/agent/store"
)

// outboxPoll spaces the tries to queue a reply in a full outbox.
const outboxPoll = 30 * time.Second

func answerable(sms protocol.SMSReceived) bool {
	return !sms.Alphanumeric && !sms.Waiting && IsNumber(sms.From)
}

func isReply(answer reach.Answer) bool {
	kind, _, _ := strings.Cut(answer.ContentType, ";") // odd parameters must not cost the reply
	return answer.Status == http.StatusOK && strings.EqualFold(strings.TrimSpace(kind), "text/plain")
}

func badReply(why string) *protocol.Error {
	return protocol.Errorf(protocol.Terminal, protocol.CodeBadReply, "the script ran, but its reply cannot be sent: %s", why)
}

// replyText drops the byte-order mark and the blank lines that scripts print by accident.
func replyText(answer reach.Answer) (string, error) {
	if answer.Cut {
		return "", fmt.Errorf("it is over %d bytes", maxAnswer)
	}
	text := answer.Body
	if _, parameters, _ := mime.ParseMediaType(answer.ContentType); parameters["charset"] != "" {
		charset, err := htmlindex.Get(parameters["charset"])
		if err != nil {
			return "", errors.New("its charset is unknown")
		}
		if name, _ := htmlindex.Name(charset); name != "utf-8" { // whose decoder would hide a fault
			text, _ = charset.NewDecoder().Bytes(text)
		}
	}
	if !utf8.Valid(text) {
		return "", errors.New("it is not UTF-8; name its charset in Content-Type")
	}
	return strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF")), nil
}

// reply ends a job that its script has taken, and queues its Reply if it has one.
func (w *worker) reply(tx *store.Tx, key string, j job, m incoming) {
	if j.Reply == "" {
		w.end(tx, key)
		return
	}
	talk, known := talks.Get(tx, m.From)
	if j.Letter != 0 { // a person has asked for this one
		talk.MuteUntil = 0
	}
	allowed, cutNow := talk.allow(tx.Now(), w.route.MaxReplies)
	var refusal *protocol.Error
	if allowed {
		id := "reply-" + j.Event.ID
		if j.Letter != 0 { // the first id may stand for a reply that failed
			id += fmt.Sprint("-", j.Letter)
		}
		refusal = w.Send(tx, id, protocol.SendSMS{To: m.From, Body: j.Reply, Ref: j.Event.ID})
	}
	switch {
	case refusal != nil && refusal.Class == protocol.Throttled:
		w.postpone(tx, key, j, outboxPoll)
		return
	case refusal != nil && refusal.Code != protocol.CodePolicyReject: // that one is the user's wish
		w.fail(tx, key, j, deadletter.Letter{Error: badReply(refusal.Message), Status: http.StatusOK})
		return
	case cutNow:
		w.fail(tx, key, j, deadletter.Letter{Status: http.StatusOK, Error: protocol.Errorf(protocol.Throttled, protocol.CodeReplyLoop,
			"%s has had max_replies replies in a row, and may be another auto-responder; it gets none for %v", redact.Number(m.From), loopBreak)})
	default:
		w.end(tx, key)
	}
	talks.Put(tx, m.From, talk)
	if !known {
		forgetting.Add(tx, tx.Now().Add(longPause), m.From)
		w.timers.Ring()
	}
}
