package virtualtime

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/deadletter"
	"github.com/cellpost/cellpost/agent/protocol"
)

// routes writes the setting. Each is a host, which is also its keyword unless that is "any", and further keys.
func routes(each ...string) string {
	var tables []string
	for _, route := range each {
		host, further, _ := strings.Cut(route, " ")
		keyword := strings.Replace(host, "any", "*", 1)
		tables = append(tables, strings.TrimSuffix(fmt.Sprintf(`{keyword = %q, url = "http://%s/sms?t=@@FULLSMS@@", %s`, keyword, host, further), ", ")+"}")
	}
	return "two_way = [" + strings.Join(tables, ", ") + "]"
}

func (w *world) awaitModem() {
	w.until(time.Minute, "the modem", func() bool { return w.status().Modem.State == protocol.ModemReady })
}

// text has each message arrive a second after the last.
func (w *world) text(from string, texts ...string) {
	w.awaitModem()
	for _, text := range texts {
		w.modem.Receive(from, text)
		w.pass(time.Second)
	}
}

func (w *world) letters() []deadletter.Letter {
	letters, err := w.gateway.DeadLetters(0, 1000)
	w.must(err)
	return letters
}

func (w *world) deadCodes() string {
	var codes []string
	for _, letter := range w.letters() {
		codes = append(codes, string(letter.Error.Code))
	}
	return words(codes)
}

func (w *world) dropBroker(settings ...string) { w.must(w.files.Configure("auto", "", settings...)) }

func gaps(times []time.Time) string {
	var seconds []string
	for i := 1; i < len(times); i++ {
		seconds = append(seconds, fmt.Sprint(times[i].Sub(times[i-1]).Round(time.Second).Seconds()))
	}
	return words(seconds)
}

func TestAnUnreachableScriptIsTried20TimesOver85AndAHalfMinutes(t *testing.T) {
	play(t, setup{settings: []string{routes("any")}}, func(w *world) {
		w.text(phone, "hello")
		equal(w, "problems", w.problems(), "route_unreachable")
		w.pass(40 * time.Minute)
		w.restart()
		w.pass(3 * time.Hour)
		tries := w.web.dialled("any")
		equal(w, "attempts", len(tries), 20)
		equal(w, "their span", tries[len(tries)-1].Sub(tries[0]).Round(time.Second), 85*time.Minute+30*time.Second)
		equal(w, "dead letters", w.deadCodes(), "attempts_exhausted")
		equal(w, "its attempts", w.letters()[0].Attempts, 20)
		equal(w, "problems", w.problems(), "dead_letters")
		equal(w, "over MQTT", words(w.bodies()), "hello")
		equal(w, "the event that the error names", payloads[protocol.ErrorReport](w)[0].EventID, w.letters()[0].Event.ID)
	})
}

func TestEachKeyAndScopeOfTheSchedule(t *testing.T) {
	for settings, want := range map[string]string{
		"":                         "0 30 60 90",
		"retry.multiplier = 0":     "0 30 30 30",
		"retry.multiplier = 2":     "0 60 120 180",
		"retry.after_attempts = 4": "0 0 0 30",
		"retry.after_attempts = 1": "30 60 90 120",
		"retry.max_delay = '45s'":  "0 30 45 45",
		"retry.delay = '10s'\nretry.max_delay = '5s'\nretry.inbound.max_delay = '25s'": "0 10 20 25",
		"retry.inbound.max_attempts = 3":                                               "0 30",
		"modem.retry.delay = '1s'\nmodem.retry.max_attempts = 2":                       "0 30 60 90",
	} {
		t.Run(settings, func(t *testing.T) {
			play(t, setup{settings: []string{routes("any"), "retry.max_attempts = 5", settings}}, func(w *world) {
				w.text(phone, "hello")
				w.pass(10 * time.Minute)
				equal(w, "seconds between attempts", gaps(w.web.dialled("any")), want)
			})
		})
	}
}

func TestTheFirstRetryComesAfterOtherPendingMessages(t *testing.T) {
	play(t, setup{settings: []string{routes("any")}}, func(w *world) {
		w.web.serve("any", func(answer http.ResponseWriter, _ *http.Request) {
			if len(w.web.visited("any")) == 1 {
				time.Sleep(10 * time.Second)
				answer.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		w.text(phone, "a", "b", "c")
		w.pass(10 * time.Second)
		equal(w, "requests", w.web.texts("any"), "a|b|c|a")
		visits := w.web.visited("any")
		equal(w, "the repeat's key", visits[3].Header.Get("Idempotency-Key"), visits[0].Header.Get("Webhook-Id"))
		equal(w, "problems", w.problems(), "")
	})
}

func thenBusy(redirect int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/busy" {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			answering(redirect, "", "Location", "/busy")(w, r)
		}
	}
}

func TestWhatAScriptAnswersDecidesWhatFollows(t *testing.T) {
	for name, c := range map[string]struct {
		script     http.HandlerFunc
		keys, want string
	}{
		"204":                   {answering(204, ""), "", "1 calls"},
		"500":                   {answering(500, "Fatal error"+strings.Repeat("!", 1<<20)), "", "1 calls, TRANSIENT http_500 Fatal error!"},
		"401":                   {answering(401, "who?"), "", "1 calls, AUTH http_401 who?"},
		"403":                   {answering(403, ""), "", "1 calls, AUTH http_403 "},
		"404":                   {answering(404, "\xff"), "", "1 calls, TERMINAL http_404 \uFFFD"},
		"429":                   {answering(429, "busy"), "", "3 calls, THROTTLED attempts_exhausted busy"},
		"503 by NowSMS's rule":  {answering(503, ""), "retry_statuses = []", "1 calls, TRANSIENT http_503 "},
		"502 by choice":         {answering(502, ""), "retry_statuses = [502]", "3 calls, TRANSIENT attempts_exhausted "},
		"a timeout":             {func(http.ResponseWriter, *http.Request) { time.Sleep(6 * time.Second) }, "timeout = '5s'", "3 calls, TRANSIENT attempts_exhausted "},
		"another host":          {answering(307, "", "Location", "http://other/sms"), "", "1 calls, TERMINAL http_307 "},
		"another port":          {answering(307, "", "Location", "http://any:81/sms"), "", "1 calls, TERMINAL http_307 "},
		"a redirect to nowhere": {answering(302, "", "Location", "/100%/x"), "", "1 calls, TERMINAL http_302 "},
		"done, and then a 503":  {thenBusy(http.StatusSeeOther), "", "2 calls, TERMINAL http_303 "},
		"moved, and then a 503": {thenBusy(http.StatusMovedPermanently), "", "6 calls, TRANSIENT attempts_exhausted "},
		"a circle at home":      {answering(302, "", "Location", "/again"), "", "6 calls, TERMINAL http_302 "},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, setup{settings: []string{routes("any " + c.keys), "retry.max_attempts = 3"}}, func(w *world) {
				w.web.serve("any", c.script)
				w.text(phone, "private words")
				w.pass(5 * time.Minute)
				got := fmt.Sprint(len(w.web.dialled("any")), " calls")
				for _, l := range w.letters() {
					got += fmt.Sprintf(", %s %s %.12s", l.Error.Class, l.Error.Code, l.Answer)
					equal(w, "the kept answer is short", len(l.Answer) <= 512, true)
				}
				equal(w, "the outcome", got, c.want)
				equal(w, "calls elsewhere", len(w.web.dialled("other")), 0)
				equal(w, "the log holds the text", strings.Contains(w.logged(), "private"), false)
			})
		})
	}
}

func TestRetryAfterRestsTheWholeRoute(t *testing.T) {
	play(t, setup{settings: []string{routes("any")}}, func(w *world) {
		w.web.serve("any", answering(429, "", "Retry-After", "600"))
		w.text(phone, "a", "b")
		w.web.serve("any", answering(200, ""))
		w.restart()
		w.awaitModem()
		equal(w, "problems", w.problems(), "route_unreachable")
		w.pass(20 * time.Minute)
		equal(w, "seconds between requests", gaps(w.web.dialled("any")), "600 0")
		equal(w, "problems", w.problems(), "")
	})
}

func TestACorrectedURLIsTriedAtOnce(t *testing.T) {
	play(t, setup{settings: []string{routes("any")}}, func(w *world) {
		w.web.serve("any", answering(503, "", "Retry-After", "3600"))
		w.web.serve("right", answering(200, ""))
		w.text(phone, "a", "b")
		w.configure(`two_way = [{url = "http://right/?t=@@FULLSMS@@"}]`)
		w.restart()
		equal(w, "requests", w.web.texts("right"), "a|b")
	})
}

func TestTimeWithNoNetworkUsesUpNoAttempts(t *testing.T) {
	play(t, setup{settings: []string{routes("any"), "retry.max_attempts = 1"}}, func(w *world) {
		w.web.unplugged.Store(true)
		w.web.serve("any", answering(200, ""))
		w.text(phone, "a", "b")
		w.pass(2 * time.Hour)
		equal(w, "pending", w.status().Routes[0].Pending, 2)
		w.web.unplugged.Store(false)
		w.pass(6 * time.Second)
		equal(w, "requests", w.web.texts("any"), "a|b")
		equal(w, "problems", w.problems(), "")
	})
}

func TestASlowRouteDelaysNeitherAnotherNorMQTT(t *testing.T) {
	play(t, setup{settings: []string{routes("slow", "any")}}, func(w *world) {
		w.web.serve("slow", func(http.ResponseWriter, *http.Request) { time.Sleep(25 * time.Second) })
		w.web.serve("any", answering(200, ""))
		w.text(phone, "SLOW 1", " Slow\n2", "slowly")
		equal(w, "the other route", w.web.texts("any"), "slowly")
		equal(w, "over MQTT", len(w.bodies()), 3)
		w.pass(time.Minute)
		equal(w, "the slow route", w.web.texts("slow"), "SLOW 1| Slow\n2")
	})
}

func TestANewRouteGetsNoOldMessagesButTheFirstConsumerDoes(t *testing.T) {
	for name, broker := range map[string]string{"new": "mqtt://broker.invalid", "first": ""} {
		t.Run(name, func(t *testing.T) {
			play(t, setup{before: func(w *world) { w.must(w.files.Configure("auto", broker)) }}, func(w *world) {
				w.broker.set(func(s *script) { s.noAcks = true })
				w.web.serve("any", answering(200, ""))
				w.text(phone, "old")
				w.dropBroker(routes("any"))
				w.restart()
				w.restart()
				w.text(phone, "new")
				equal(w, "requests and unacked events", fmt.Sprint(w.web.texts("any"), w.status().UnackedEvents), map[string]string{"new": "new1", "first": "old|new0"}[name])
				equal(w, "problems", w.problems(), "")
			})
		})
	}
}

func TestATextThatNobodyWantsWaitsForARoute(t *testing.T) {
	play(t, setup{before: func(w *world) { w.dropBroker(routes("gate from = ['+1555']", "lamp")) }}, func(w *world) {
		w.web.serve("gate", answering(200, ""))
		w.web.serve("any", answering(200, ""))
		w.text("+4915100000", "gate open")
		w.text(phone, "gate shut", "lamp on")
		equal(w, "dead letters", w.deadCodes(), "no_route")
		_, err := w.gateway.RetryDeadLetter(1)
		equal(w, "a retry with no route fails", err != nil, true)

		w.dropBroker(routes("any")) // which also takes what waited for the lamp
		w.restart()
		retried, err := w.gateway.RetryDeadLetter(0)
		w.must(err)
		w.pass(time.Second)
		equal(w, "retried", retried.Count, 1)
		equal(w, "requests", w.web.texts("gate")+" "+w.web.texts("any"), "gate shut lamp on|gate open")
		equal(w, "problems", w.problems(), "")
	})
}

func TestRetentionOfRoutesAndDeadLettersSaysSo(t *testing.T) {
	play(t, setup{before: func(w *world) { w.dropBroker(routes("any"), "retention.max_events = 3") }}, func(w *world) {
		w.web.unplugged.Store(true)
		w.text(phone, "1", "2", "3", "4", "5", "6", "7")
		equal(w, "dead letters", w.deadCodes(), "route_full route_full route_full")
		equal(w, "the problem", w.status().Problems[1].Message, "3 in quarantine, and retention has removed 1 older ones")
	})
}

func TestARouteWithoutVariablesGetsTheEvent(t *testing.T) {
	play(t, setup{settings: []string{`two_way = [{url = "http://ann:s%40id@app/sms"}]`}}, func(w *world) {
		w.web.serve("app", func(answer http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/sms" {
				http.Redirect(answer, r, "http://app/sms/", http.StatusPermanentRedirect)
			}
		})
		w.text(phone, "hello")
		got := w.web.visited("app")[1]
		var event protocol.Event
		w.must(json.Unmarshal([]byte(got.body), &event))
		user, password, _ := got.BasicAuth()
		equal(w, "the request", words([]string{got.Method, got.Header.Get("Content-Type"), user, password}), "POST application/json ann s@id")
		published := w.broker.on(protocol.ChannelEvents)[0]
		equal(w, "the event", event.ID+event.DeviceID+string(event.Payload), published.ID+published.DeviceID+string(published.Payload))
	})
}
