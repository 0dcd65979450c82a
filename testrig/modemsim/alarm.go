package modemsim

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// alarm lets one goroutine sleep.
type alarm interface {
	// sleep returns false, early, if the alarm is closed.
	sleep(time.Duration) bool
	close()
}

func newAlarm(options Options) (alarm, error) {
	if options.Link == "" || options.Baud == 0 {
		return make(runtimeAlarm), nil
	}
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("modemsim: create a pacing timer: %w", err)
	}
	return kernelAlarm{os.NewFile(uintptr(fd), "timerfd")}, nil
}

// runtimeAlarm uses Go's timers, which follow virtual time.
type runtimeAlarm chan struct{}

func (a runtimeAlarm) sleep(d time.Duration) bool { return sleepUnless(a, d) }
func (a runtimeAlarm) close()                     { close(a) }

// sleepUnless reports whether d passed before stop was closed.
func sleepUnless(stop <-chan struct{}, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-stop:
		return false
	}
}

// kernelAlarm uses a timerfd. Go's timers can be a millisecond late, which is
// eleven bytes at 115200 baud, and nanosleep would tie up a thread.
type kernelAlarm struct{ timer *os.File }

func (a kernelAlarm) sleep(d time.Duration) bool {
	err := control(a.timer, func(fd int) error {
		return unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(d.Nanoseconds())}, nil)
	})
	if err == nil {
		var expiries [8]byte
		_, err = a.timer.Read(expiries[:])
	}
	return err == nil
}

func (a kernelAlarm) close() { _ = a.timer.Close() }

// control lends out a file's descriptor, safe from a concurrent Close.
func control(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	if err := raw.Control(func(fd uintptr) { useErr = use(int(fd)) }); err != nil {
		return err
	}
	return useErr
}
