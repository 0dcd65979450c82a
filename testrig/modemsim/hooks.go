package modemsim

import "time"

// Step is a point in the handling of a command at which a test may step in.
type Step struct {
	// Command is the whole AT line, or "PDU" for a Ctrl-Z.
	Command string
	// Done is false before the command is carried out, and true once it has been
	// carried out but not yet answered.
	Done bool
}

// Verdict says what happens at a [Step]. The zero value changes nothing.
type Verdict struct {
	// Drop before a command means that it is neither carried out nor answered.
	// After it, only the answer is lost.
	Drop bool
	// Delay keeps the modem busy first.
	Delay time.Duration
	// Answer, before a command, is the final line to give instead of carrying it
	// out.
	Answer string
}

type hooks struct {
	intercept func(Step) Verdict
	submit    func(Submission) Outcome
	ussd      func(code string) USSDAnswer
	running   bool
}

// Intercept has hook called before and after each command. It is called without
// locks and may block; later input waits meanwhile. Nil removes it.
func (m *Modem) Intercept(hook func(Step) Verdict) {
	m.update(func() { m.hooks.intercept = hook })
}

func (m *Modem) consult(step Step) Verdict { return callHook(m, m.hooks.intercept, step) }

// callHook releases the lock while a test's code runs. Without a hook the
// result is the zero value.
func callHook[In, Out any](m *Modem, hook func(In) Out, in In) (out Out) {
	if hook == nil || m.closed {
		return out
	}
	m.hooks.running = true
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		m.hooks.running = false
	}()
	return hook(in)
}
