package retry

import (
	"crypto/tls"
	"fmt"
	"io"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
)

func TestTheDefaultSchedule(t *testing.T) {
	schedule := Schedule{Delay: 30 * time.Second, Multiplier: 1, AfterAttempts: 2, MaxAttempts: 20}
	var total time.Duration
	for failures := 1; failures < 20; failures++ {
		wait, allowed := schedule.Wait(failures)
		if !allowed || wait != time.Duration(failures-1)*30*time.Second {
			t.Errorf("after %d failures: %v, %v", failures, wait, allowed)
		}
		total += wait
	}
	if _, allowed := schedule.Wait(20); allowed || total.Minutes() != 85.5 {
		t.Errorf("a 21st attempt: %v; in all %v", allowed, total)
	}
}

func TestOtherSchedules(t *testing.T) {
	for schedule, want := range map[Schedule]time.Duration{
		{Delay: time.Minute}: time.Minute,
		{Delay: time.Minute, Multiplier: 0.5, AfterAttempts: 1}:    150 * time.Second,
		{Delay: time.Minute, Multiplier: 2, MaxDelay: time.Second}: time.Second,
		{Delay: time.Minute, AfterAttempts: 6}:                     0,
		{Delay: longest, Multiplier: 1000}:                         longest,
	} {
		schedule.MaxAttempts = 9
		if wait, _ := schedule.Wait(5); wait != want {
			t.Errorf("%+v waits %v", schedule, wait)
		}
	}
}

func TestBackoffAndJitter(t *testing.T) {
	for n, seconds := range map[int]float64{0: 5, 1: 5, 2: 10, 6: 160, 7: 300, math.MaxInt: 300} {
		wait := Events.Wait(n)
		least, most := wait, time.Duration(0)
		for range 1000 {
			jitter := Events.Jitter(n)
			least, most = min(least, jitter), max(most, jitter)
		}
		if wait.Seconds() != seconds || least < 0 || least > wait/4 || most < wait*3/4 || most > wait {
			t.Errorf("after %d failures: %v, with jitter from %v to %v", n, wait, least, most)
		}
	}
}

// Every code that is not listed is TRANSIENT, and may hide a success.
func TestEveryModemCode(t *testing.T) {
	for _, family := range []struct {
		name    string
		verdict func(int) Verdict
		notSent map[protocol.Class]string
	}{
		{"CMS", CMS, map[protocol.Class]string{
			protocol.Terminal:  "1 30 195 196 21 29 69 128-176 198 199 197",
			protocol.Auth:      "8 10 28 50 193 310-313 315-318",
			protocol.Throttled: "42 47 192",
			protocol.Transient: "27 301 302 314 331",
			protocol.Internal:  "81 95-99 208-212 320-322 303-305 340 341 342 330",
		}},
		{"CME", CME, map[protocol.Class]string{
			protocol.Auth:      "5-7 10-13 15-18 40-47 32 103-113 133 149",
			protocol.Transient: "3 14 30 134 148 257 258",
			protocol.Internal:  "20-23 4 24-27",
		}},
	} {
		listed := map[int]protocol.Class{}
		for class, spans := range family.notSent {
			for span := range strings.FieldsSeq(spans) {
				var from, to int
				_, _ = fmt.Sscanf(span, "%d-%d", &from, &to) // a single code has no end
				for code := from; code <= max(from, to); code++ {
					listed[code] = class
				}
			}
		}
		for code := -1; code <= 600; code++ {
			class, notSent := listed[code]
			if !notSent {
				class = protocol.Transient
			}
			if got := family.verdict(code); got.Class != class || got.MaybeSent == notSent {
				t.Errorf("%s %d: %+v", family.name, code, got)
			}
		}
	}
	for code, want := range map[int]Blame{1: BlameMessage, 21: BlameUnclear, 42: BlameNetwork, 310: BlameService, 330: BlameService, 331: BlameService} {
		if got := CMS(code).Blame; got != want {
			t.Errorf("CMS %d blames %d", code, got)
		}
	}
}

func TestClassesOfTheLink(t *testing.T) {
	alert := func(code tls.AlertError) error { return &net.OpError{Op: "remote error", Err: code} }
	const internalError, certificateRequired = 80, 116
	for want, classes := range map[protocol.Class][]protocol.Class{
		protocol.Auth:      {Connack(4), Connack(5), HTTP(401), HTTP(403), Network(alert(certificateRequired)), Network(fmt.Errorf("dial: %w", &tls.CertificateVerificationError{Err: io.EOF}))},
		protocol.Transient: {Connack(3), HTTP(408), HTTP(503), Network(io.EOF), Network(alert(internalError))},
		protocol.Throttled: {HTTP(429)},
		protocol.Terminal:  {HTTP(404)},
	} {
		for i, got := range classes {
			if got != want {
				t.Errorf("%s case %d is %s", want, i, got)
			}
		}
	}
}
