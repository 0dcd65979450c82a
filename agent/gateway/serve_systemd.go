package gateway

import (
	"context"
	"fmt"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/health"
	"github.com/cellpost/cellpost/agent/redact"
)

func (p *process) notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		p.Log.Warn("systemd cannot be notified", "error", err)
	}
}

// showStatus keeps the line of `systemctl status` up to date.
func (p *process) showStatus(ctx context.Context) {
	for shown := ""; ; {
		if line := statusLine(p.Health.Problems()); line != shown {
			p.notify("STATUS=" + line)
			shown = line
		}
		select {
		case <-p.Health.Changed():
		case <-ctx.Done():
			return
		}
	}
}

// statusLine escapes the message, in which a line break would begin another order to systemd.
func statusLine(problems []health.Problem) string {
	if len(problems) == 0 {
		return "No problems."
	}
	line := fmt.Sprintf("%s: %.200s", problems[0].Code, redact.Printable(problems[0].Message))
	for _, other := range problems[1:] {
		line += "; " + string(other.Code)
	}
	return line
}

// feedWatchdog stops feeding while any loop is stuck, so that systemd restarts us.
func (p *process) feedWatchdog(ctx context.Context) {
	const feedsPerTimeout = 3
	timeout, err := daemon.SdWatchdogEnabled(false)
	if err != nil || timeout == 0 {
		return
	}
	for clock.Sleep(ctx, max(timeout/feedsPerTimeout, time.Millisecond)) {
		if loop, stuck := p.Watchdog.Stuck(); stuck {
			p.Log.Error("a loop is stuck; the watchdog is not fed", "loop", loop)
		} else {
			p.notify(daemon.SdNotifyWatchdog)
		}
	}
}
