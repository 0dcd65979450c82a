package virtualtime

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func plain(text string) http.HandlerFunc { return answering(200, text, "Content-Type", "text/plain") }

func TestWhichAnswersAreReplies(t *testing.T) {
	for name, c := range map[string]struct {
		script     http.HandlerFunc
		from, want string
	}{
		"plain":          {plain("\uFEFF\r\nOK 👍\r\n"), phone, "OK 👍"},
		"Latin-1":        {answering(200, "Gr\xfc\xdfe", "Content-Type", "Text/Plain; charset=ISO-8859-1"), phone, "Grüße"},
		"two charsets":   {answering(200, "OK", "Content-Type", "text/plain; charset=utf-8; charset=UTF-8"), phone, "OK"},
		"a short code":   {plain("OK"), "22333", "OK"},
		"empty":          {plain("\n"), phone, ""},
		"HTML":           {answering(200, "<p>OK", "Content-Type", "text/html"), phone, ""},
		"202":            {answering(202, "OK", "Content-Type", "text/plain"), phone, ""},
		"to a name":      {plain("OK"), "MyBank", ""},
		"denied":         {plain("OK"), "+19005550100", ""},
		"not UTF-8":      {plain("Gr\xfc\xdfe"), phone, "bad_reply"},
		"over max_parts": {plain(strings.Repeat("x", 2000)), phone, "bad_reply"},
		"endless":        {plain(strings.Repeat("x", 1<<20)), phone, "bad_reply"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, setup{settings: []string{routes("any reply = true"), "outbox.deny = ['+1900']"}}, func(w *world) {
				w.web.serve("any", c.script)
				w.text(c.from, "hello")
				w.pass(2 * time.Minute)
				equal(w, "sent, or dead", words(w.submitted())+w.deadCodes(), c.want)
				equal(w, "calls", len(w.web.visited("any")), 1)
			})
		})
	}
}

func TestAReplyWaitsForAFullOutboxWithoutCallingTheScriptAgain(t *testing.T) {
	play(t, setup{settings: []string{routes("any reply = true"), "outbox.max_depth = 1", "outbox.max_per_minute = 1"}}, func(w *world) {
		w.web.serve("any", func(answer http.ResponseWriter, r *http.Request) { plain("re "+r.URL.Query().Get("t"))(answer, r) })
		w.text(phone, "a", "b", "c")
		equal(w, "within the limit", words(w.submitted()), "re a")
		w.restart()
		w.pass(10 * time.Minute)
		equal(w, "replies", words(w.submitted()), "re a re b re c")
		equal(w, "requests", w.web.texts("any"), "a|b|c")
	})
}

func TestTwoAutoRespondersStop(t *testing.T) {
	for delay, want := range map[time.Duration]int{5 * time.Second: 3, 15 * time.Minute: 30} {
		t.Run(delay.String(), func(t *testing.T) {
			play(t, setup{settings: []string{routes("any reply = true, max_replies = 3"), "modem.probe_interval = '5m'"}}, func(w *world) {
				w.web.serve("any", plain("I am out of the office"))
				w.text(phone, "So am I")
				for answered := 0; answered < len(w.submitted()) && answered < 50; answered++ {
					w.pass(delay)
					w.text(phone, "So am I")
				}
				equal(w, "replies", len(w.submitted()), want)
				equal(w, "dead letters", w.deadCodes(), "reply_loop")
				w.text("+15550100999", "someone else")
				w.pass(time.Hour)
				w.text(phone, "later")
				equal(w, "replies to others, and after the break", len(w.submitted()), want+2)
			})
		})
	}
}
