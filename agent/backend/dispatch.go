package backend

import (
	"context"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/retry"
)

var handlerBackoff = retry.Backoff{First: 100 * time.Millisecond, Cap: 30 * time.Second}

// receive takes a publication from the link, which it must never hold up.
func (c *Client) receive(topic string, payload []byte, retained bool) {
	message, err := parseInbound(c.options.TopicPrefix, topic, payload, retained)
	if err != nil {
		c.options.Logger.Warn("ignored a message", "topic", topic, "bytes", len(payload), "reason", err)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.gatewayFor(message.deviceID)
	g.receive(message, time.Now())
	c.actOn(g)
}

// gatewayFor needs c.mu.
func (c *Client) gatewayFor(id string) *served {
	if c.gateways[id] == nil {
		c.gateways[id] = &served{gateway: newGateway(id, GatewayState{})}
	}
	return c.gateways[id]
}

// actOn wakes whatever may have work after a change to g. It needs c.mu.
func (c *Client) actOn(g *served) {
	c.toStore.add(g)
	c.toSend.add(g)
	if g.changed != nil {
		close(g.changed)
		g.changed = nil
	}
	if c.handling == nil {
		c.setTimer(g, time.Time{})
		return
	}
	c.setTimer(g, g.review(time.Now()))
	if g.busy {
		return
	}
	if first, ready := g.events.next(); ready {
		g.busy = true
		ctx := c.handling
		c.handlers.Go(func() { c.handleFrom(ctx, g, first) })
	}
}

func (c *Client) setTimer(g *served, due time.Time) {
	if due.Equal(g.timerDue) {
		return
	}
	if g.timer != nil {
		g.timer.Stop()
	}
	g.timer, g.timerDue = nil, due
	if !due.IsZero() {
		g.timer = time.AfterFunc(time.Until(due), func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.actOn(g)
		})
	}
}

// handleFrom hands steps to the caller for as long as another is ready.
func (c *Client) handleFrom(ctx context.Context, g *served, next step) {
	for more := true; more; {
		handled := c.handle(ctx, g.id, next)
		c.mu.Lock()
		if handled {
			g.handled(next)
			c.actOn(g)
			next, more = g.events.next()
		}
		more = more && handled
		g.busy = more
		c.mu.Unlock()
	}
}

// handle returns false only if ctx ended before the caller had taken the step.
func (c *Client) handle(ctx context.Context, deviceID string, next step) bool {
	if ctx.Err() != nil {
		return false
	}
	if next.event == nil {
		c.options.Logger.Warn("events will never come", "device", deviceID, "epoch", next.epoch, "from", next.from, "to", next.to)
		c.options.OnGap(Gap{DeviceID: deviceID, Epoch: next.epoch, FromSeq: next.from, ToSeq: next.to})
		return true
	}
	for failures := 1; c.options.Handle(ctx, *next.event) != nil; failures++ {
		if ctx.Err() != nil {
			return false
		}
		wait := handlerBackoff.Wait(failures)
		c.options.Logger.Warn("Handle failed; this gateway's events wait", "device", deviceID, "event", next.event.ID, "retryIn", wait)
		if !clock.Sleep(ctx, wait) {
			return false
		}
	}
	return true
}
