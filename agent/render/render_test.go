package render_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/render"
	_ "github.com/cellpost/cellpost/testrig/seeded"
)

func event(kind protocol.Type, payload string) protocol.Event {
	return protocol.Event{Envelope: protocol.Envelope{Type: kind, Payload: json.RawMessage(payload)}}
}

var examples = []struct {
	kind          protocol.Type
	payload, want string
}{
	{"sms_received", `{"from":"+1555","body":"Got it 👍\n\u001b[2J"}`, `SMS from +1555: Got it 👍\n\x1b[2J`},
	{"sms_received", `{"body":"a","parts":3,"missingParts":[2],"flash":true}`, "SMS from an unknown sender, 1 of 3 parts missing, flash: a"},
	{"sms_received", `{"from":"1","encoding":"8bit","data":"AQI="}`, "SMS from 1, binary: 0102"},
	{"sms_received", `{"from":"1","body":"a\nb\\nc"}`, `SMS from 1: a\nb\\nc`},
	{"sms_received", `{"from":7}`, `sms_received {"from":7}`},
	{"sms_status", `{"commandId":"a","state":"DELIVERED","to":"+1555","attempts":1,"parts":[{},{}]}`, "SMS a: DELIVERED to +1555, 2 parts"},
	{
		"sms_status", `{"commandId":"a","state":"FAILED_RETRYABLE","attempts":2,"possibleDuplicate":true,"nextAttemptAt":"2027-01-02T03:04:05Z","error":{"code":"cms_500","message":"unknown"}}`,
		"SMS a: FAILED_RETRYABLE, 2 attempts, possibly sent twice, next attempt at 2027-01-02T03:04:05Z (cms_500: unknown)",
	},
	{"call_received", `{}`, "Call from a withheld number"},
	{"ussd_received", `{"text":"5 EUR"}`, "USSD: 5 EUR"},
	{"modem_recovery", `{"step":"reopen","reason":"silent","outcome":"failed","round":1}`, "Modem silent: reopen failed, round 1"},
	{"error", `{"commandId":"a","error":{"code":"too_late","message":"it has left"}}`, "Error in a (too_late: it has left)"},
	{"events_dropped", `{"fromSeq":1,"toSeq":9,"count":9}`, "Retention dropped 9 unacked, from seq 1 to 9"},
	{"update_status", `{"version":"v2","state":"KEPT"}`, "Update to v2: KEPT"},
	{"result", `{"commandId":"a"}`, `result {"commandId":"a"}`},
}

func TestEvents(t *testing.T) {
	for _, example := range examples {
		if got := render.Event(event(example.kind, example.payload)); got != example.want {
			t.Errorf("got  %s\nwant %s", got, example.want)
		}
	}
}

func TestSignals(t *testing.T) {
	for want, signal := range map[string]protocol.Signal{
		"not registered":               {Operator: "stale"},
		"registered, 2g":               {Registered: true, Technology: "2g"},
		`Net\a, lte, roaming, -71 dBm`: {Registered: true, Operator: "Net\a", Technology: "lte", Roaming: true, DBm: new(-71)},
	} {
		if got := render.Signal(signal); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNoLineControlsATerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "\x1b\u202e" + rapid.String().Draw(t, "text")
		failure := &protocol.Error{Code: protocol.Code(text), Message: text}
		payload, _ := json.Marshal(map[string]any{"from": text, "body": text, "text": text, "commandId": text, "reason": text, "error": failure})
		lines := []string{render.Status(protocol.SMSStatus{To: text, Error: failure}), render.Event(event(protocol.Type(text), text))}
		for _, example := range examples {
			lines = append(lines, render.Event(event(example.kind, string(payload))))
		}
		for _, line := range lines {
			if strings.ContainsFunc(line, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
				t.Fatalf("%q", line)
			}
		}
	})
}
