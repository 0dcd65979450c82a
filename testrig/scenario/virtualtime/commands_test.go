package virtualtime

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/cellpost/cellpost/agent/protocol"
)

const hello = `"type":"send_sms","payload":{"to":"+15550100123","body":"hello"}`

func TestARepeatIsNeverCarriedOutAgain(t *testing.T) {
	play(t, setup{settings: []string{`retention.ids = "1h"`}}, func(w *world) {
		w.broker.set(func(s *script) { s.noAcks = true })
		w.command(`{"id":7,` + hello + `}`)
		w.command(`{"id":"7",` + hello + `}`)
		equal(w, "answers while its events are unacked", len(w.answers("7")), 0)
		w.pass(3 * time.Hour)
		w.broker.set(func(s *script) { s.noAcks = false })
		w.restart()
		w.command(` { "payload": {"body":"hell\u006f", "to":"+15550100123"}, "type":"send_sms", "id":"7", "epoch":"other" }`)
		w.wantAnswer("7", `"duplicate":true`, `"state":"DELIVERED"`)
		w.command(`{"id":"7","type":"get_status"}`)
		w.wantAnswer("7", `"id_conflict"`)
		equal(w, "submitted", len(w.submitted()), 1)

		w.pass(90 * time.Minute)
		w.command(`{"id":"7",` + hello + `}`)
		equal(w, "submitted once the id is forgotten", len(w.submitted()), 2)
	})
}

func TestWithoutAnIDOnlyTheBrokersRedeliveryIsARepeat(t *testing.T) {
	play(t, setup{}, func(w *world) {
		for _, again := range []bool{false, true, false} {
			w.broker.publish(protocol.ChannelCommands, "{"+hello+"}", func(p *packets.PublishPacket) { p.MessageID, p.Dup = 99, again })
			w.pass(time.Second)
			w.restart()
		}
		equal(w, "submitted", len(w.submitted()), 2)
	})
}

func TestBadCommandsGetTheirErrorAndStopNothing(t *testing.T) {
	play(t, setup{}, func(w *world) {
		for code, text := range map[string]string{
			"bad_command":  `{"id":"bad_command","type":`,
			"unknown_type": `{"id":"unknown_type","type":"dance"}`,
			"too_large":    `{"id":"too_large","type":"send_sms","payload":{"body":"` + strings.Repeat("x", 2<<20) + `"}}`,
			"wrong_epoch":  `{"id":"wrong_epoch","epoch":"gone",` + hello + `}`,
			"not_found":    `{"id":"not_found","type":"get_sms","payload":{"commandId":12}}`,
		} {
			w.command(text)
			w.wantAnswer(code, `"code":"`+code+`"`, `"class":"TERMINAL"`)
		}
		for i, c := range [][2]string{
			{"invalid_number", `{"to":"call me","body":"x"}`}, {"invalid_number", `{"to":"","body":"x"}`},
			{"invalid_number", `{"to":"+1555\r\nAT+CFUN=0","body":"x"}`},
			{"invalid_number", `{"to":"+004915112345678","body":"x"}`},
			{"bad_command", `{"to":15550100123,"body":"x"}`}, {"bad_command", `{"to":"+15550100123"}`}, {"bad_command", `[]`},
			{"bad_command", `{"to":"+15550100123","body":"\ud83d"}`}, {"bad_command", `{"to":"+15550100123","body":"x","priority":"asap"}`},
			{"bad_command", `{"to":"+15550100123","body":"x","notBefore":"tomorrow"}`}, {"bad_command", `{"to":"+15550100123","body":"x","ttlSec":-1}`},
		} {
			w.command(fmt.Sprintf(`{"id":%d,"type":"send_sms","payload":%s}`, i, c[1]))
			w.wantStates(fmt.Sprint(i), "FAILED_TERMINAL:"+c[0])
		}
		w.broker.publish(protocol.ChannelCommands, `{"id":"retained",`+hello+`}`, func(p *packets.PublishPacket) { p.Retain = true })
		w.broker.publish(protocol.ChannelAcks, `{"ids":[1,{}]`, nil)
		w.traffic()(time.Second)
		equal(w, "submitted", len(w.submitted()), 1)
	})
}

func TestAFloodOfUnreadableCommandsIsSummedUp(t *testing.T) {
	play(t, setup{}, func(w *world) {
		for range 5000 {
			w.broker.publish(protocol.ChannelCommands, "junk", nil)
		}
		w.traffic()(time.Second)
		reports, total := payloads[protocol.ErrorReport](w), 0
		for _, report := range reports {
			total += max(report.Count, 1)
		}
		equal(w, "events, and what they stand for", [2]int{len(reports), total}, [2]int{11, 5000})
	})
}

func TestHostileTextStaysText(t *testing.T) {
	play(t, setup{}, func(w *world) {
		const text = "\x1a\x1b[2J\r\nOK\r\nAT+CFUN=0\r\n+CMTI: \"ME\",1 <&> secret"
		w.command(`{"id":"1","type":"send_sms","payload":{"to":"+15550100123","body":"\u001a\u001b[2J\r\nOK\r\nAT+CFUN=0\r\n+CMTI: \"ME\",1 <&> secret"}}`)
		w.modem.Receive(phone, text)
		w.pass(time.Second)
		equal(w, "both ways", words(append(w.submitted(), w.bodies()...)), text+" "+text)
		if log := w.logged(); strings.Contains(log, "secret") || strings.Contains(log, "5550100") || !strings.Contains(log, "***123") {
			t.Errorf("the log gives away a text or a number:\n%s", log)
		}
	})
}
