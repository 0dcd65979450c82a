package laptop

import (
	"fmt"
	"os"
	"time"

	"github.com/cellpost/cellpost/agent/redact"
	"github.com/cellpost/cellpost/agent/render"
)

// JSON is the flag --json, which belongs to the whole command line. Bind it
// for kong to pass to the verbs.
type JSON bool

// write gives up on an interrupt, which does not end a write to a pipe that nobody reads.
func (s *session) write(output func() error) error {
	if s.ctx.Err() != nil {
		return errInterrupted
	}
	written := make(chan error, 1)
	go func() { written <- output() }()
	select {
	case err := <-written:
		return err
	case <-s.ctx.Done():
	}
	select {
	case err := <-written:
		return err
	case <-time.After(tick): // what is merely slow is still acked
		return errInterrupted
	}
}

func (s *session) remark(format string, args ...any) {
	_ = s.write(func() error { // there is nowhere else to complain
		_, err := fmt.Fprintln(os.Stderr, redact.Printable(fmt.Sprintf(format, args...)))
		return err
	})
}

// printJSON makes one write.
func printJSON[T any](value T, indent string) error {
	text, err := render.JSON(value, indent)
	if err == nil {
		_, err = os.Stdout.WriteString(text)
	}
	return err
}
