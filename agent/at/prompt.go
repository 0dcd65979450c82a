package at

import (
	"context"
	"fmt"
	"time"
)

// Payload is what a command is given at its "> " prompt.
type Payload struct {
	Text string
	// Release is called with Text written, just before the Ctrl-Z that sets it
	// going. An error cancels the command with ESC, and is returned.
	Release func() error
	Timeout time.Duration
}

// DoPrompted runs a command that prompts. Unless released is true, the modem
// has not been told to act.
func (c *Conn) DoPrompted(ctx context.Context, command Command, payload Payload) (lines []string, released bool, err error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	x := newExchange(command)
	prompted := make(chan struct{})
	x.prompted = prompted
	if err := c.start(x, false); err != nil {
		return nil, false, err
	}
	if ended, err := c.await(ctx, x, prompted, command.Timeout); ended {
		select {
		case <-prompted:
		default:
			if err != nil { // no prompt is open
				return nil, false, fmt.Errorf("%s: %w", x.Name(), err)
			}
		}
		return nil, false, c.interrupted(x, err)
	}
	if !c.write(payload.Text) {
		return nil, false, c.interrupted(x, ErrPortGone)
	}
	if err := payload.Release(); err != nil {
		c.write(escape)
		_, _ = c.finish(ctx, x, command.Timeout) // a failure leaves the Conn out of step
		return nil, false, err
	}
	select {
	case err := <-x.ended:
		return nil, false, c.interrupted(x, err)
	case <-c.gone:
		return nil, false, c.interrupted(x, ErrPortGone)
	default:
	}
	c.write(ctrlZ)
	lines, err = c.finish(ctx, x, payload.Timeout)
	return lines, true, err
}

// interrupted gives up a prompted command before its Ctrl-Z. Its prompt may be
// open, and would swallow the next command, so Sync must come first.
func (c *Conn) interrupted(x *exchange, err error) error {
	if err == nil {
		err = ErrOutOfStep
	}
	c.Abandon(err)
	return fmt.Errorf("%s: %w", x.Name(), err)
}
