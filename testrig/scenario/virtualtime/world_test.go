package virtualtime

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"periph.io/x/conn/v3/gpio"

	"github.com/cellpost/cellpost/agent/config"
	"github.com/cellpost/cellpost/agent/gateway"
	"github.com/cellpost/cellpost/agent/health"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
	"github.com/cellpost/cellpost/agent/watchdog"
	"github.com/cellpost/cellpost/hal"
	"github.com/cellpost/cellpost/testrig/harness"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

const (
	phone = "+15550100123"
	hat   = `board.model = "waveshare-sim7600x"`
)

// setup is a scenario's starting point.
type setup struct {
	modem    modemsim.Options
	settings []string
	// before runs ahead of the gateway's first start.
	before func(*world)
}

type world struct {
	*testing.T
	*computer
	broker  *broker
	web     *web
	files   *harness.Agent
	gateway *gateway.Gateway
	dog     *watchdog.Watchdog
	stop    func()
	serial  int

	record  sync.Mutex
	log     bytes.Buffer
	presses []time.Time
}

// play runs a scenario. The modem boots in 16 s, as the hardware manual says.
func play(t *testing.T, s setup, scenario func(*world)) {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		if s.modem.BootTime == 0 {
			s.modem.BootTime = 16 * time.Second
		}
		s.modem.SIMLoadTime, s.modem.RegisterTime, s.modem.Now = 2*time.Second, 3*time.Second, trueTime
		modem, err := modemsim.New(s.modem)
		if err != nil {
			t.Fatal(err)
		}
		defer modem.Close()
		w := &world{T: t, computer: &computer{modem: modem, uart: s.modem.UART}, broker: &broker{}, web: newWeb(), files: harness.NewAgent("", dir)}
		defer func() {
			if w.stop(); t.Failed() {
				lines := strings.Split(w.logged(), "\n")
				t.Log(strings.Join(lines[max(0, len(lines)-60):], "\n"))
			}
			time.Sleep(time.Minute) // the bubble must outlive every timeout
		}()
		w.configure(s.settings...)
		if s.before != nil {
			s.before(w)
		}
		w.start()
		scenario(w)
	})
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) configure(settings ...string) {
	w.must(w.files.Configure("auto", "mqtt://broker.invalid", settings...))
}

func (w *world) Write(line []byte) (int, error) {
	w.record.Lock()
	defer w.record.Unlock()
	return w.log.Write(line)
}

func (w *world) logged() string {
	w.record.Lock()
	defer w.record.Unlock()
	return w.log.String()
}

// watchedKey notes when the key goes down.
type watchedKey struct {
	gpio.PinOut
	w *world
}

func (k watchedKey) Out(level gpio.Level) error {
	if level == gpio.High {
		k.w.record.Lock()
		k.w.presses = append(k.w.presses, time.Now())
		k.w.record.Unlock()
	}
	return k.PinOut.Out(level)
}

func (w *world) start() {
	w.stop = func() {}
	settings, err := config.Load(w.files.ConfigPath())
	w.must(err)
	lock, err := store.Acquire(settings.DataDir)
	w.must(err)
	machine := gateway.Machine{System: w.computer, Port: w.computer, NetDevice: w.computer, Now: w.now, Dial: w.broker.dial, Web: w.web.network()}
	if wiring := settings.Board.Resolve(); wiring.PowerKey != nil {
		machine.Key, err = hal.NewPowerKey(watchedKey{w.modem.PowerKey(), w}, wiring)
		w.must(err)
		w.must(hal.HoldFlightModeOff(w.modem.FlightPin(), wiring))
	}
	log := slog.New(slog.NewTextHandler(w, nil))
	w.dog = &watchdog.Watchdog{}
	w.gateway, err = gateway.Open(gateway.Options{Config: settings, Machine: machine, Lock: lock, Log: log, Health: health.NewBoard(log), Watchdog: w.dog})
	w.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- w.gateway.Run(ctx) }()
	w.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			w.Error(err)
		}
		w.must(lock.Release())
	})
	w.pass(time.Second)
}

func (w *world) restart() { w.stop(); w.start() }

// pass lets time go by, during which the watchdog must never starve.
func (w *world) pass(d time.Duration) {
	w.Helper()
	for ; d > 0; d -= time.Minute {
		time.Sleep(min(d, time.Minute))
		if loop, stuck := w.dog.Stuck(); stuck {
			w.Fatalf("the watchdog calls %s stuck", loop)
		}
	}
	synctest.Wait()
}

// until returns how long it took.
func (w *world) until(limit time.Duration, what string, done func() bool) time.Duration {
	w.Helper()
	start := time.Now()
	for synctest.Wait(); !done(); w.pass(max(50*time.Millisecond, time.Since(start)/50)) {
		if time.Since(start) > limit {
			w.Fatalf("%s: not within %v", what, limit)
		}
	}
	return time.Since(start)
}

func (w *world) command(text string) {
	w.broker.publish(protocol.ChannelCommands, text, nil)
	w.pass(50 * time.Millisecond)
}

// send sends its id as the body. extra is further members of the payload.
func (w *world) send(id, to string, extra ...string) {
	w.command(fmt.Sprintf(`{"id":%q,"type":"send_sms","payload":{"to":%q,"body":%[1]q%[3]s}}`, id, to, strings.Join(append([]string{""}, extra...), ",")))
}

func (w *world) sendText(id, body string) {
	w.command(fmt.Sprintf(`{"id":%q,"type":"send_sms","payload":{"to":%q,"body":%q}}`, id, phone, body))
}

// traffic starts a message each way. The function that it returns waits for
// both, and fails if either is lost or doubled, or if an attempt was used up.
func (w *world) traffic() (arrives func(limit time.Duration) time.Duration) {
	w.serial++
	id := fmt.Sprint("traffic-", w.serial)
	w.modem.Receive(phone, id)
	w.send(id, phone)
	return func(limit time.Duration) time.Duration {
		w.Helper()
		took := w.until(limit, "a message each way", func() bool { return slices.Contains(w.bodies(), id) && w.last(id).Final })
		w.pass(2 * time.Minute)
		count := func(all []string) int {
			return len(slices.DeleteFunc(all, func(text string) bool { return text != id }))
		}
		w.wantStates(id, "QUEUED SENT DELIVERED")
		equal(w, "received, submitted, attempts and left in the modem",
			[4]int{count(w.bodies()), count(w.submitted()), w.last(id).Attempts, w.modem.Stored()}, [4]int{1, 1, 1, 0})
		return took
	}
}

func equal[T comparable](w *world, what string, got, want T) {
	w.Helper()
	if got != want {
		w.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func words(all []string) string { return strings.Join(all, " ") }
