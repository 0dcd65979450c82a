// Package at frames the AT dialogue: one command at a time, with unsolicited
// results taken out wherever they fall. It knows nothing of SMS.
//
// After a timeout, or an answer that nobody asked for, a Conn is out of step
// and refuses commands until Sync succeeds, so that a late answer is never
// taken for the next command's. A new Conn starts out of step.
package at

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// Errors of the dialogue, as opposed to the modem's own (Error).
var (
	ErrTimeout   = errors.New("no answer")
	ErrOutOfStep = errors.New("out of step with the modem")
	ErrPortGone  = errors.New("the port is gone")
)

const (
	escape = "\x1b"
	ctrlZ  = "\x1a"
)

// Shape is how a line goes on, if it is an unsolicited result.
type Shape uint8

// The shapes.
const (
	NotUnsolicited Shape = iota
	OneLine
	WithData   // a line of data follows
	QuotedText // its quoted text may hold line breaks
)

// Unsolicited is a result that no command asked for.
type Unsolicited struct{ Line, Data string }

// Dialect is what a Conn must know of its modem. Both functions are called
// from the reading goroutine, and must not send commands.
type Dialect struct {
	Shape  func(line string) Shape
	Notify func(Unsolicited)
}

// Command is one command line.
type Command struct {
	Line string
	// Reply is the prefix of the lines that answer it.
	Reply string
	// Bare also keeps lines without a prefix.
	Bare bool
	// Any keeps every line that is not an unsolicited result.
	Any bool
	// Required makes an OK without a Reply line count as somebody else's.
	Required bool
	// Timeout is the longest silence, not the whole time: a listing may be long.
	Timeout time.Duration
}

// Name is the line without its arguments, which may be secret.
func (c Command) Name() string {
	name, _, _ := strings.Cut(c.Line, "=")
	return name
}

// exchange is the command under way. Conn.mu guards its lines and prompted.
type exchange struct {
	Command
	lines    []string
	prompted chan struct{} // nil unless a prompt is awaited
	progress chan struct{}
	ended    chan error
	// marker makes it skip every result before its Reply line.
	marker  bool
	skipped int
	refused error
}

// Conn is a dialogue over one open port.
type Conn struct {
	port    io.ReadWriteCloser
	dialect Dialect
	gone    chan struct{}

	turn sync.Mutex // held for the whole of a command

	mu         sync.Mutex
	current    *exchange
	inStep     bool
	unanswered string // the last query that timed out
	givenUp    int    // counts the commands that got no answer
}

// Open takes over a port, whose Write must be bounded in time.
func Open(port io.ReadWriteCloser, dialect Dialect) *Conn {
	c := &Conn{port: port, dialect: dialect, gone: make(chan struct{})}
	go c.read()
	return c
}

// Close closes the port, and returns when Notify will not be called again.
func (c *Conn) Close() {
	_ = c.port.Close() // nothing can be done about a port that will not close
	<-c.gone
}

// Gone is closed when the port has vanished or been closed.
func (c *Conn) Gone() <-chan struct{} { return c.gone }

// InStep reports whether the Conn takes commands.
func (c *Conn) InStep() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.inStep
}

// Abandon ends the command under way with cause, as when the modem restarts.
// It may be called from Notify.
func (c *Conn) Abandon(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inStep = false
	c.end(cause)
}

// end finishes the current exchange, if any. The caller holds c.mu.
func (c *Conn) end(result error) {
	if c.current != nil {
		c.current.ended <- result
		c.current = nil
	}
}

// Do runs a command and returns the lines of its answer.
func (c *Conn) Do(ctx context.Context, command Command) ([]string, error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	x := newExchange(command)
	if err := c.start(x, false); err != nil {
		return nil, err
	}
	return c.finish(ctx, x, command.Timeout)
}

// Force is Do for a last resort, such as a reset: it runs out of step too, so
// the answer may be another command's.
func (c *Conn) Force(ctx context.Context, command Command) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	x := newExchange(command)
	if err := c.start(x, true); err != nil {
		return err
	}
	_, err := c.finish(ctx, x, command.Timeout)
	return err
}

func newExchange(command Command) *exchange {
	return &exchange{Command: command, progress: make(chan struct{}, 1), ended: make(chan error, 1)}
}

// progressed starts the timeout again.
func (x *exchange) progressed() {
	select {
	case x.progress <- struct{}{}:
	default:
	}
}

func (c *Conn) start(x *exchange, force bool) error {
	if strings.ContainsFunc(x.Line, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("%q: a command line holds only printable ASCII", x.Name())
	}
	c.mu.Lock()
	if !c.inStep && !force {
		c.mu.Unlock()
		return fmt.Errorf("%s: %w", x.Name(), ErrOutOfStep)
	}
	c.current = x
	c.mu.Unlock()
	c.write(x.Line + "\r")
	return nil
}

// write closes a port that takes no more, which ends the exchange.
func (c *Conn) write(text string) (written bool) {
	_, err := io.WriteString(c.port, text)
	if err != nil {
		_ = c.port.Close()
	}
	return err == nil
}

func (c *Conn) finish(ctx context.Context, x *exchange, timeout time.Duration) ([]string, error) {
	_, err := c.await(ctx, x, nil, timeout)
	if err == nil && x.Required && len(x.lines) == 0 {
		err = ErrOutOfStep
		c.Abandon(err)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", x.Name(), err)
	}
	return x.lines, err
}

// await waits for the exchange to end, or for early.
func (c *Conn) await(ctx context.Context, x *exchange, early <-chan struct{}, timeout time.Duration) (ended bool, err error) {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	for err == nil {
		select {
		case result := <-x.ended:
			return true, result
		case <-early:
			return false, nil
		case <-x.progress:
			timer.Reset(timeout)
		case <-timer.C:
			err = ErrTimeout
		case <-c.gone:
			err = ErrPortGone
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == x { // else the answer won the race
		c.inStep = false
		c.givenUp++
		if x.Reply != "" {
			c.unanswered = x.Line
		}
		c.end(err)
	}
	return true, <-x.ended
}
