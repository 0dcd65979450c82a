package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

var noRateLimits = []string{"outbox.max_per_minute = 0", "outbox.max_per_day = 0"}

// cellpost is the real binary on a stand, with a broker and a backend of its own.
type cellpost struct {
	*stand
	agent   *harness.Agent
	broker  *broker.Broker
	backend *backend
}

// installCellpost starts all but the agent.
func (b *bench) installCellpost(s *stand) (c *cellpost, err error) {
	c = &cellpost{stand: s, agent: harness.NewAgent(b.binary, s.dir)}
	if c.broker, err = broker.Start(broker.Options{Dir: filepath.Join(s.dir, "broker"), Mosquitto: true}); err != nil {
		return nil, err
	}
	s.atClose(c.broker.Stop)
	if c.backend, err = connectBackend(s, c.broker.URL()); err != nil {
		return nil, err
	}
	s.atClose(c.agent.Kill)
	s.submit = c.backend.submit
	return c, nil
}

// startCellpost returns a warm gateway that nothing holds back.
func (b *bench) startCellpost(ctx context.Context, s *stand) (*cellpost, error) {
	c, err := b.installCellpost(s)
	if err != nil {
		return nil, err
	}
	return c, c.startWarm(ctx, c.broker.URL(), noRateLimits...)
}

func (c *cellpost) start(port, brokerURL string, settings ...string) error {
	if err := c.agent.Configure(port, brokerURL, settings...); err != nil {
		return err
	}
	return c.agent.Start()
}

func (c *cellpost) startWarm(ctx context.Context, brokerURL string, settings ...string) error {
	if err := c.start(c.port, brokerURL, settings...); err != nil {
		return err
	}
	if err := c.awaitLink(ctx); err != nil {
		return err
	}
	return c.warmUp(ctx)
}

// proxy gives a way to the broker that counts bytes, and can be cut.
func (c *cellpost) proxy() (*broker.Proxy, error) {
	proxy, err := broker.NewProxy(c.broker.Addr())
	if err == nil {
		c.atClose(proxy.Close)
	}
	return proxy, err
}

// awaitLink precedes the first command, which the broker would drop until the
// gateway has subscribed.
func (c *cellpost) awaitLink(ctx context.Context) error {
	return c.awaitStatus(ctx, "the link", func(status protocol.Status) int {
		if status.Link == protocol.LinkReady {
			return 0
		}
		return 1
	})
}

// awaitStatus waits until the agent gives a status of which nothing remains.
func (c *cellpost) awaitStatus(ctx context.Context, what string, remaining func(protocol.Status) int) error {
	var unanswered error
	err := pollDown(ctx, what, 5*time.Millisecond, func() int {
		var status protocol.Status
		if status, unanswered = c.agent.Status(); unanswered != nil {
			return 1
		}
		return remaining(status)
	})
	if err != nil && unanswered != nil {
		return fmt.Errorf("%w: %w; its log ends %q", err, unanswered, lastLines(c.agent.Log()))
	}
	return err
}

func lastLines(log string) string {
	const length = 500
	return log[max(0, len(log)-length):]
}
