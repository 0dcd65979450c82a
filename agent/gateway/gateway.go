// Package gateway wires the parts of the agent together. Serve is the whole
// process; Open and Run are the gateway alone, on any Machine.
//
// A gateway keeps running without a modem, a broker or free disk, says why, and
// picks up when they appear. It ends only when asked to, or when its store fails.
package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/cellpost/cellpost/agent/cellular"
	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/command"
	"github.com/cellpost/cellpost/agent/config"
	"github.com/cellpost/cellpost/agent/deadletter"
	"github.com/cellpost/cellpost/agent/eventlog"
	"github.com/cellpost/cellpost/agent/fallback"
	"github.com/cellpost/cellpost/agent/feed"
	"github.com/cellpost/cellpost/agent/health"
	"github.com/cellpost/cellpost/agent/homeassistant"
	"github.com/cellpost/cellpost/agent/inbox"
	"github.com/cellpost/cellpost/agent/link"
	"github.com/cellpost/cellpost/agent/metrics"
	"github.com/cellpost/cellpost/agent/modem"
	"github.com/cellpost/cellpost/agent/outbox"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
	"github.com/cellpost/cellpost/agent/supervisor"
	"github.com/cellpost/cellpost/agent/watchdog"
	"github.com/cellpost/cellpost/agent/webhook"
)

// stopGrace is how long a stop waits for the answer to a send.
const stopGrace = 10 * time.Second

// Options are all that a Gateway needs.
type Options struct {
	Config   *config.Config
	Machine  Machine
	Lock     *store.Lock
	Log      *slog.Logger
	Health   *health.Board
	Watchdog *watchdog.Watchdog
	// Restart has the agent stop cleanly and run again. Without it, config_update is refused.
	Restart func()
	trial   *trial // of settings, that this run began or rolled back
}

// Gateway is an opened gateway.
type Gateway struct {
	Options
	started time.Time
	wall    *clock.Wall
	slot    *modem.Slot

	store      *store.Store
	events     *eventlog.Log
	inbox      *inbox.Inbox
	outbox     *outbox.Outbox
	commands   *command.Entrance
	supervisor *supervisor.Supervisor
	cellular   *cellular.Link // or nil
	link       *link.Link
	dead       deadletter.Office
	routes     *webhook.Router
	fallback   *fallback.Fallback
	home       *homeassistant.Bridge
	latest     feed.Feed[protocol.Event] // of this run, acked or not
	metrics    *metrics.Metrics
	api        http.Handler

	heard        chan protocol.Payload // calls and USSD texts
	newSettings  chan trial
	ringing      clock.Alarm
	serviceMoved clock.Alarm
	sendingSince clock.Instant // of the part that the last run left with the modem
	undervoltAt  time.Time     // guarded by the store's transactions
}

// Open opens the store and settles what the last run left undone. Call Run next.
func Open(options Options) (*Gateway, error) {
	g := &Gateway{
		Options: options, started: time.Now(), slot: modem.NewSlot(),
		wall:  clock.NewWall(options.Machine.Now, options.Machine.System.ClockTrusted),
		heard: make(chan protocol.Payload, maxHeard), ringing: clock.NewAlarm(), serviceMoved: clock.NewAlarm(),
	}
	g.slot.Watch(g.serviceMoved)
	var err error
	if g.store, err = store.Open(g.Lock, g.Log, g.Watchdog); err != nil {
		return nil, err
	}
	if err := g.assemble(); err != nil {
		return nil, errors.Join(err, g.store.Close())
	}
	return g, nil
}

// Run works until ctx ends or the store fails, and closes the store.
func (g *Gateway) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	grace, endGrace := context.WithCancel(context.Background())
	var loops, afterPort sync.WaitGroup
	afterPort.Go(func() { g.inbox.RunDirect(grace) })
	for _, loop := range []func(context.Context){g.inbox.Run, g.commands.Run, g.link.Run, g.recordHeard, g.hangUpCalls, g.watchMachine, g.fallback.Run, g.serveHTTP, g.runSettings, g.followUpdate} {
		loops.Go(func() { loop(ctx) })
	}
	loops.Go(func() { g.outbox.Run(ctx, grace) })
	loops.Go(func() { g.routes.Run(ctx, grace) })
	loops.Go(func() { g.supervisor.Run(ctx, g.sendingSince) })
	if g.cellular != nil {
		loops.Go(func() { g.cellular.Run(ctx) })
	}

	select {
	case <-ctx.Done():
	case <-g.store.Stopped():
	}
	stop()
	defer time.AfterFunc(stopGrace, endGrace).Stop()
	loops.Wait()
	g.supervisor.Close()
	endGrace()
	afterPort.Wait()
	return g.store.Close()
}
