package gateway

import (
	"context"
	"errors"
	"io"
	stdlog "log"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/config"
	"github.com/cellpost/cellpost/agent/control"
	"github.com/cellpost/cellpost/agent/health"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
	"github.com/cellpost/cellpost/agent/version"
	"github.com/cellpost/cellpost/agent/watchdog"
)

// memoryLimit makes the collector work harder rather than let a backlog fill a Pi Zero. Half of
// it can be the buffers that Badger keeps for writing tables.
const memoryLimit = 56 << 20

// Serve is the agent: it runs a gateway on this machine until ctx ends. Asked to
// restart, it stops as cleanly, and then runs this program again in its place.
func Serve(ctx context.Context, c *config.Config, log *slog.Logger) error {
	// A message goes from one goroutine to the next, and waking another thread for each costs more than the work.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	return serveThen(ctx, c, log, (*process).runAgain)
}

// ErrRestart is how ServeOnce ends when it is asked to restart.
var ErrRestart = errors.New("a restart was asked for")

// ServeOnce is Serve inside another program, which must not be replaced.
func ServeOnce(ctx context.Context, c *config.Config, log *slog.Logger) error {
	return serveThen(ctx, c, log, func(*process, context.Context) error { return ErrRestart })
}

func serveThen(ctx context.Context, c *config.Config, log *slog.Logger, again func(*process, context.Context) error) error {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
	stdlog.SetOutput(io.Discard) // net/http writes there what a server sent, which may be a message
	run, restart := context.WithCancel(ctx)
	defer restart()
	p := &process{Options: Options{Config: c, Log: log, Health: health.NewBoard(log), Watchdog: &watchdog.Watchdog{}, Restart: restart}}
	stopping := make(chan struct{})
	defer context.AfterFunc(ctx, func() { p.notify(daemon.SdNotifyStopping); close(stopping) })()
	err := p.serve(run)
	if err == nil && ctx.Err() == nil {
		err = again(p, ctx)
	}
	if err == nil {
		<-stopping
		log.Info("stopped")
	}
	return err
}

func (p *process) serve(ctx context.Context) (err error) {
	if p.Lock, err = store.Acquire(p.Config.DataDir); err != nil {
		return err
	}
	defer p.Lock.Release() //nolint:errcheck // exiting releases it too
	if err := EraseIfAsked(p.Config.DataDir); err != nil {
		return err
	}
	p.Config, p.trial = settle(p.Config, p.Log)
	c, log := p.Config, p.Log
	log.Info("starting", "version", version.String(), "device", c.DeviceID, "data_dir", c.DataDir)
	p.Health.Set(health.SettingsRefused, config.Refused(c.Path), "the files put on the SD card were wrong, so the old settings are in use")
	machine, release := thisMachine(c, p.Health)
	defer release()
	p.Machine = machine

	running, stopped := context.WithCancel(context.Background())
	defer stopped()
	go p.feedWatchdog(running)
	g, err := Open(p.Options)
	p.gateway.Store(g)
	if err != nil && !errors.Is(err, store.ErrFull) {
		return err
	}
	if stop, err := control.Serve(c.DataDir, control.WithRestart(p, p.restartOnRequest)); err == nil {
		defer stop()
	} else {
		log.Error("the gateway runs, but `cellpost status` cannot reach it", "error", err)
	}
	p.notify(daemon.SdNotifyReady)
	go p.showStatus(running)
	for errors.Is(err, store.ErrFull) {
		p.Health.Raise(health.DiskLow, err.Error())
		if !clock.Sleep(ctx, 2*store.SpacePoll) {
			return nil
		}
		g, err = Open(p.Options)
	}
	if err != nil {
		return err
	}
	p.gateway.Store(g)
	err = g.Run(ctx)
	if p.askedToRestart.Load() { // only now, when no ack can end the trial any more
		failTrial(c.DataDir, "somebody at the gateway changed the settings or restarted it before the result was acked", log)
	}
	return err
}

// process answers the control socket, even while a full disk keeps the store shut.
type process struct {
	Options
	gateway        atomic.Pointer[Gateway]
	askedToRestart atomic.Bool
}

func (p *process) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g := p.gateway.Load(); g != nil {
		g.api.ServeHTTP(w, r)
		return
	}
	control.Shut(store.ErrFull, protocol.Status{
		DeviceID: p.Config.DeviceID, Version: version.String(), Link: protocol.LinkConnecting,
		Modem: protocol.ModemStatus{State: protocol.ModemStarting}, Problems: problemsOn(p.Health),
	}).ServeHTTP(w, r)
}
