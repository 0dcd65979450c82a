package virtualtime

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cellpost/cellpost/agent/protocol"
)

// payloads returns the events of one type, each once.
func payloads[T protocol.Payload](w *world) []T {
	var all []T
	seen := map[string]bool{}
	for _, p := range w.broker.on(protocol.ChannelEvents) {
		var payload T
		if p.Type == payload.Type() && !seen[p.ID] {
			seen[p.ID] = true
			w.must(json.Unmarshal(p.Payload, &payload))
			all = append(all, payload)
		}
	}
	return all
}

func (w *world) statuses(id string) []protocol.SMSStatus {
	return slices.DeleteFunc(payloads[protocol.SMSStatus](w), func(s protocol.SMSStatus) bool { return s.CommandID != id })
}

func (w *world) last(id string) protocol.SMSStatus {
	if all := w.statuses(id); len(all) > 0 {
		return all[len(all)-1]
	}
	return protocol.SMSStatus{}
}

// wantStates compares a message's history with words such as "QUEUED FAILED_TERMINAL:expired".
func (w *world) wantStates(id, want string) {
	w.Helper()
	var got []string
	for _, s := range w.statuses(id) {
		word := string(s.State)
		if s.Error != nil {
			word += ":" + string(s.Error.Code)
		}
		got = append(got, word)
	}
	equal(w, "the states of "+id, strings.Join(got, " "), want)
}

// answers returns the result and error events that name a command, as JSON.
func (w *world) answers(id string) (all []string) {
	for _, p := range w.broker.on(protocol.ChannelEvents) {
		var named protocol.Result
		if p.Type != protocol.TypeSMSStatus && json.Unmarshal(p.Payload, &named) == nil && named.CommandID == id {
			all = append(all, string(p.Payload))
		}
	}
	return all
}

func (w *world) wantAnswer(id string, fragments ...string) {
	w.Helper()
	all := append([]string{"no answer"}, w.answers(id)...)
	for _, fragment := range fragments {
		if !strings.Contains(all[len(all)-1], fragment) {
			w.Errorf("the answer to %q lacks %s: %s", id, fragment, all[len(all)-1])
		}
	}
}

func (w *world) bodies() (all []string) {
	for _, sms := range payloads[protocol.SMSReceived](w) {
		all = append(all, sms.Body)
	}
	return all
}

func (w *world) submitted() (all []string) {
	for _, s := range w.modem.Submissions() {
		all = append(all, s.Text)
	}
	return all
}

func (w *world) steps() string {
	var all []string
	for _, r := range payloads[protocol.ModemRecovery](w) {
		all = append(all, fmt.Sprint(r.Step, ":", r.Outcome))
	}
	return strings.Join(all, " ")
}

func (w *world) status() protocol.Status {
	status, err := w.gateway.Status()
	w.must(err)
	return status
}

func (w *world) problems() string {
	var codes []string
	for _, p := range w.status().Problems {
		codes = append(codes, string(p.Code))
	}
	return strings.Join(codes, " ")
}
