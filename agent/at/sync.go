package at

import (
	"context"
	"errors"
	"time"
)

// knockEvery is short so that a modem is used as soon as it has booted.
const knockEvery = 200 * time.Millisecond

// markerTimeout is for a modem that has just shown that it listens.
const markerTimeout = 4 * time.Second

// markers are queries that need no SIM. There are two, so that one can be
// chosen whose answer is not still to come.
var markers = [2]Command{
	{Line: "AT+CFUN?", Reply: "+CFUN:"},
	{Line: "AT+CSQ", Reply: "+CSQ:"},
}

// Sync gets in step. It closes any prompt with ESC and says AT until something
// answers or patience runs out. Then it asks a question whose answer it can
// recognise, and discards all that comes before. If the modem refuses the
// question, that Error is returned.
func (c *Conn) Sync(ctx context.Context, patience time.Duration) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	c.mu.Lock()
	c.inStep = false
	marker := markers[0]
	if c.unanswered == marker.Line {
		marker = markers[1]
	}
	c.mu.Unlock()

	if err := c.knock(ctx, patience); err != nil {
		return err
	}
	x := newExchange(marker)
	x.marker = true
	if err := c.start(x, true); err != nil {
		return err
	}
	_, err := c.finish(ctx, x, markerTimeout)
	if errors.Is(err, ErrTimeout) && x.refused != nil {
		return x.refused
	}
	return err
}

func (c *Conn) knock(ctx context.Context, patience time.Duration) error {
	for deadline := time.Now().Add(patience); ; {
		x := newExchange(Command{Line: "AT"})
		c.write(escape)
		if err := c.start(x, true); err != nil {
			return err
		}
		_, err := c.finish(ctx, x, knockEvery)
		if _, refused := errors.AsType[*Error](err); err == nil || refused {
			return nil
		}
		if errors.Is(err, ErrPortGone) || ctx.Err() != nil || !time.Now().Before(deadline) {
			return err
		}
	}
}
