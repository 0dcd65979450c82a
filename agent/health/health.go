// Package health is the one list of what is wrong now. The log, the status
// and the heartbeat all render it. A problem that is only the echo of another
// stays hidden. It imports no other package of the agent.
package health

import (
	"log/slog"
	"slices"
	"sync"
)

// Problem is a raised Condition.
type Problem struct {
	Code    Code
	Message string
	Remedy  string
}

// Board holds the raised conditions. It is safe for concurrent use.
type Board struct {
	log    *slog.Logger
	mu     sync.Mutex
	raised map[Code]Problem
}

// NewBoard logs each problem once as it comes and once as it goes.
func NewBoard(log *slog.Logger) *Board {
	return &Board{log: log, raised: map[Code]Problem{}}
}

// Raise raises a condition, or updates its message.
func (b *Board) Raise(code Code, message string) {
	declared := Conditions[slices.IndexFunc(Conditions, func(c Condition) bool { return c.Code == code })]
	b.RaiseWithRemedy(code, message, declared.Remedy)
}

// RaiseWithRemedy is Raise for a caller that knows a better remedy.
func (b *Board) RaiseWithRemedy(code Code, message, remedy string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, already := b.raised[code]; !already {
		b.log.Warn("problem", "code", code, "detail", message, "remedy", remedy)
	}
	b.raised[code] = Problem{Code: code, Message: message, Remedy: remedy}
}

// Clear lowers conditions, raised or not.
func (b *Board) Clear(codes ...Code) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, code := range codes {
		if _, raised := b.raised[code]; raised {
			delete(b.raised, code)
			b.log.Info("problem cleared", "code", code)
		}
	}
}

// Set raises or clears a condition.
func (b *Board) Set(code Code, raised bool, message string) {
	if raised {
		b.Raise(code, message)
	} else {
		b.Clear(code)
	}
}

// Problems lists the root causes, in the order of Conditions.
func (b *Board) Problems() []Problem {
	b.mu.Lock()
	defer b.mu.Unlock()
	isRaised := func(code Code) bool { _, raised := b.raised[code]; return raised }
	var problems []Problem
	for _, condition := range Conditions {
		if isRaised(condition.Code) && !slices.ContainsFunc(condition.Causes, isRaised) {
			problems = append(problems, b.raised[condition.Code])
		}
	}
	return problems
}
