package command

import (
	"context"
	"runtime/debug"
	"sync"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
)

// maxWaiting bounds the commands that wait for slow work.
const maxWaiting = 16

type task struct {
	id   string
	work Work
	done chan<- verdict // has room for one
}

func (e *Entrance) schedule(tx *store.Tx, handler Handler, command protocol.Command) (<-chan verdict, *protocol.Error) {
	work, refusal := handler.Prepare(command)
	if refusal != nil {
		return nil, refusal
	}
	if len(running.Keys(tx, "", maxWaiting)) == maxWaiting {
		return nil, protocol.Errorf(protocol.Throttled, protocol.CodeOutboxFull, "%d commands are already waiting for the modem", maxWaiting)
	}
	running.Put(tx, command.ID, struct{}{})
	done := make(chan verdict, 1)
	tx.AfterSync(func() { e.queues[command.Type] <- task{command.ID, work, done} })
	return done, nil
}

func (e *Entrance) finish(tx *store.Tx, id string, fields Fields, failure *protocol.Error) {
	running.Delete(tx, id)
	if first, found := commands.Get(tx, id); found {
		first.Error, first.Touched = failure, tx.Now()
		commands.Put(tx, id, first)
	}
	e.answer(tx, id, fields, failure)
}

// Run does the slow work, each type's in order, and forgets old ids.
func (e *Entrance) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for _, queue := range e.queues {
		loops.Go(func() { e.workLoop(ctx, queue) })
	}
	loops.Go(func() { e.summaryLoop(ctx) })
	e.forgetLoop(ctx)
	loops.Wait()
}

func (e *Entrance) workLoop(ctx context.Context, queue <-chan task) {
	for ctx.Err() == nil {
		select {
		case next := <-queue:
			fields, failure := e.perform(ctx, next.work)
			if ctx.Err() == nil { // else the next run says "interrupted"
				e.record(ctx, func(tx *store.Tx) {
					e.finish(tx, next.id, fields, failure)
					tx.AfterSync(func() { next.done <- verdict{id: next.id, fields: fields, refusal: failure} })
				})
			}
		case <-ctx.Done():
		}
	}
}

func (e *Entrance) perform(ctx context.Context, work Work) (fields Fields, failure *protocol.Error) {
	defer func() {
		if cause := recover(); cause != nil {
			e.Log.Error("a command failed in itself", "cause", cause, "stack", string(debug.Stack()))
			failure = protocol.Errorf(protocol.Internal, protocol.CodeInternal, "%v", cause)
		}
	}()
	return work(ctx)
}

func (e *Entrance) record(ctx context.Context, change func(*store.Tx)) {
	if _, err := e.Store.Insist(ctx, 0, change); err != nil {
		e.Log.Error("an answer could not be saved", "error", err)
	}
}
