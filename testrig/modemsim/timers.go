package modemsim

import "time"

// timerSet holds timers that are cancelled together. The zero value is empty.
type timerSet map[*time.Timer]struct{}

func (s timerSet) stop() {
	for timer := range s {
		timer.Stop()
	}
	clear(s)
}

// after makes a change once the delay has passed, unless the set is stopped
// first. With no delay it makes the change before returning.
func (m *Modem) after(set *timerSet, delay time.Duration, change func()) {
	if m.closed {
		return
	}
	if delay <= 0 {
		change()
		return
	}
	if *set == nil {
		*set = timerSet{}
	}
	var timer *time.Timer
	timer = time.AfterFunc(delay, func() {
		m.update(func() {
			// Stop comes too late for a timer that is waiting for the lock.
			if _, wanted := (*set)[timer]; wanted {
				delete(*set, timer)
				change()
			}
		})
	})
	(*set)[timer] = struct{}{}
}
