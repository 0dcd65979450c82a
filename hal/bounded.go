package hal

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

var errStuck = fmt.Errorf("the kernel has not answered: %w", os.ErrDeadlineExceeded)

// boundedCall runs system calls that take no timeout and can sleep for long on
// a wedged device. It runs one at a time, so that retries pile up no threads.
type boundedCall struct{ running atomic.Bool }

// do waits at most limit for call. If call succeeds only after that, undo runs.
func (b *boundedCall) do(limit time.Duration, call func() error, undo func()) error {
	if !b.running.CompareAndSwap(false, true) {
		return errStuck
	}
	result, abandoned := make(chan error), make(chan struct{})
	go func() {
		err := call()
		select {
		case result <- err:
		case <-abandoned:
			if err == nil && undo != nil {
				undo()
			}
			b.running.Store(false)
		}
	}()
	select {
	case err := <-result:
		b.running.Store(false)
		return err
	case <-time.After(limit):
		close(abandoned)
		return errStuck
	}
}
