// Package command is the one entrance for commands, whichever way they came.
//
// A command's id is recorded in the transaction that carries it out, so a
// repeat is never carried out again. Every command is answered by an event,
// broken ones too; only a flood of unreadable ones is summed up.
package command

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/eventlog"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/store"
	"github.com/cellpost/cellpost/agent/watchdog"
)

// Handler carries out one type of command. It has Apply, or else Prepare.
type Handler struct {
	// Apply runs in the transaction that records the id. Fields that are not nil
	// make a result; otherwise it has appended its own answer. If it refuses, it
	// must have written nothing.
	Apply func(tx *store.Tx, command protocol.Command) (Fields, *protocol.Error)
	// Prepare checks a command that acts on the outside world, and returns the
	// work, which runs once the id is synced, and never twice.
	Prepare func(command protocol.Command) (Work, *protocol.Error)

	// Present, if set, gives the status with which a repeat is answered.
	Present func(tx *store.Tx, id string) (Fields, bool)
	// Forget, if set, must agree before the id is forgotten.
	Forget func(tx *store.Tx, id string, idleSince clock.Instant) bool
}

// Work is a command's slow part.
type Work func(ctx context.Context) (Fields, *protocol.Error)

// Parts are what an Entrance works with.
type Parts struct {
	Store    *store.Store
	Events   *eventlog.Log
	Log      *slog.Logger
	Watchdog *watchdog.Watchdog
	Handlers map[protocol.CommandType]Handler
	// Resync is called for a resync command, whose id is not remembered.
	Resync func()
	// Ping is called for a ping, whose id is not remembered either.
	Ping func(protocol.Command)
	// Remember is how long an id outlives its last event.
	Remember time.Duration
}

// Delivery is a command as it arrived.
type Delivery struct {
	Payload []byte
	// Tag is the transport's number for it, or 0; Again says that the transport
	// may have delivered it before. They matter only for a command without an id.
	Tag   uint16
	Again bool
}

type record struct {
	Meaning string               `json:"meaning"`
	Type    protocol.CommandType `json:"type"`
	Error   *protocol.Error      `json:"error,omitempty"`
	// Touched is when an event last named it, as far as this package knows.
	Touched clock.Instant `json:"touched"`
}

type tagged struct {
	Meaning string `json:"meaning"`
	ID      string `json:"id"`
}

var (
	commands   = store.NewTable[record]("command")
	forgetting = store.NewAgenda[clock.Instant]("command-until")
	running    = store.NewTable[struct{}]("command-running")
	tags       = store.NewTable[tagged]("command-tag")
)

// shareSync is long enough for an idle modem to prompt, so that a send_sms and
// the intent to send it reach the disk together.
const shareSync = 2 * time.Millisecond

// Entrance takes commands. It is safe for concurrent use.
type Entrance struct {
	Parts
	flood  *flood
	queues map[protocol.CommandType]chan task
}

// New answers the commands that the last run left unfinished.
func New(parts Parts) (*Entrance, error) {
	e := &Entrance{Parts: parts, flood: newFlood(), queues: map[protocol.CommandType]chan task{}}
	for kind, handler := range parts.Handlers {
		if handler.Prepare != nil {
			e.queues[kind] = make(chan task, maxWaiting)
		}
	}
	return e, running.Each(parts.Store, func(tx *store.Tx, id string) {
		e.finish(tx, id, nil, protocol.Errorf(protocol.Terminal, protocol.CodeInterrupted, "the gateway stopped during this command; it may have taken effect"))
	})
}

// Submit stages a command or its refusal, waiting out a full disk. Tell the
// sender that it has arrived only when the Commit is done. Calls that must keep
// their order must not overlap.
func (e *Entrance) Submit(ctx context.Context, delivery Delivery) (*store.Commit, error) {
	return e.submit(ctx, delivery, func(*store.Tx, verdict) {})
}

// verdict is what became of a command at the entrance.
type verdict struct {
	id        string
	duplicate bool
	fields    Fields
	refusal   *protocol.Error
	// done gets the verdict on slow work that has just been scheduled.
	done <-chan verdict
}

func (e *Entrance) submit(ctx context.Context, delivery Delivery, decided func(*store.Tx, verdict)) (*store.Commit, error) {
	command, meaning, unreadable := parse(delivery.Payload)
	var within time.Duration
	if command.Type == protocol.CommandSendSMS {
		within = shareSync
	}
	stage := func(decide func(tx *store.Tx) verdict) (*store.Commit, error) {
		return e.Store.Insist(ctx, within, func(tx *store.Tx) { decided(tx, decide(tx)) })
	}
	switch {
	case unreadable != nil:
		reported := e.flood.allow()
		return stage(func(tx *store.Tx) verdict {
			if reported {
				e.refuse(tx, command.ID, unreadable)
			}
			return verdict{id: command.ID, refusal: unreadable}
		})
	case command.Type == protocol.CommandResync, command.Type == protocol.CommandPing:
		if command.Type == protocol.CommandPing {
			e.Ping(command)
		} else {
			e.Resync()
		}
		return stage(func(*store.Tx) verdict { return verdict{id: command.ID, fields: Fields{}} })
	}
	commit, err := stage(func(tx *store.Tx) verdict {
		if command.ID == "" {
			command.ID = idFor(tx, delivery, meaning)
		}
		return e.admit(tx, command, meaning)
	})
	if fault := err; store.IsFault(fault) {
		return stage(func(tx *store.Tx) verdict {
			cause := protocol.Errorf(protocol.Internal, protocol.CodeInternal, "%v", fault)
			e.remember(tx, command, meaning, cause)
			e.refuse(tx, command.ID, cause)
			return verdict{id: command.ID, refusal: cause}
		})
	}
	return commit, err
}

// Admit carries out a command of the gateway's own within a transaction, and
// returns its refusal, if there is one.
func (e *Entrance) Admit(tx *store.Tx, command protocol.Command) *protocol.Error {
	return e.admit(tx, command, digest(command)).refusal
}

// idFor makes an id, or finds the one made when the transport first delivered this.
func idFor(tx *store.Tx, delivery Delivery, meaning string) string {
	key := strconv.Itoa(int(delivery.Tag))
	if before, found := tags.Get(tx, key); found && delivery.Again && before.Meaning == meaning {
		return before.ID
	}
	id := "auto-" + strings.ToLower(rand.Text()[:16])
	if delivery.Tag != 0 {
		tags.Put(tx, key, tagged{Meaning: meaning, ID: id})
	}
	return id
}

func (e *Entrance) admit(tx *store.Tx, command protocol.Command, meaning string) verdict {
	if first, repeated := commands.Get(tx, command.ID); repeated {
		return e.answerRepeat(tx, command.ID, meaning, first)
	}
	v := verdict{id: command.ID}
	if command.Epoch != "" && command.Epoch != e.Events.Epoch(tx) {
		v.refusal = protocol.Errorf(protocol.Terminal, protocol.CodeWrongEpoch,
			"the gateway's store is not the one that this command was first sent to, so its outcome is unknown")
		e.turnAway(tx, v.id, v.refusal)
		return v
	}
	// One that was turned away has had its turn, though only an event shows it.
	if command.After != "" && !commands.Has(tx, command.After) && !e.Events.Mentions(tx, command.After) {
		v.refusal = protocol.Errorf(protocol.Throttled, protocol.CodeOutOfTurn, "the command that this one is to follow has not come")
		return v
	}
	switch handler, known := e.Handlers[command.Type]; {
	case !known:
		v.refusal = protocol.Errorf(protocol.Terminal, protocol.CodeUnknownType, "this gateway has no command of type %.64q", command.Type)
	case handler.Apply != nil:
		v.fields, v.refusal = handler.Apply(tx, command)
	default:
		v.done, v.refusal = e.schedule(tx, handler, command)
	}
	if v.refusal != nil && v.refusal.Class == protocol.Throttled {
		e.turnAway(tx, v.id, v.refusal)
		return v
	}
	e.remember(tx, command, meaning, v.refusal)
	e.answer(tx, v.id, v.fields, v.refusal)
	return v
}

// turnAway refuses without remembering the id, so that it can be sent again. It
// does not repeat a refusal that is still unacked, since the disk may be short.
func (e *Entrance) turnAway(tx *store.Tx, id string, cause *protocol.Error) {
	if !e.Events.Mentions(tx, id) {
		e.refuse(tx, id, cause)
	}
}

func (e *Entrance) remember(tx *store.Tx, command protocol.Command, meaning string, refusal *protocol.Error) {
	first := record{Meaning: meaning, Error: refusal, Touched: tx.Now()}
	if _, known := e.Handlers[command.Type]; known {
		first.Type = command.Type
	}
	commands.Put(tx, command.ID, first)
	forgetting.Add(tx, tx.Now().Add(e.Remember), command.ID)
}

func (e *Entrance) answer(tx *store.Tx, id string, fields Fields, refusal *protocol.Error) {
	if refusal != nil {
		e.refuse(tx, id, refusal)
	} else if fields != nil {
		e.Events.Append(tx, result{protocol.Result{CommandID: id}, fields})
	}
}

func (e *Entrance) refuse(tx *store.Tx, id string, cause *protocol.Error) {
	e.Events.Append(tx, protocol.ErrorReport{Error: cause, CommandID: id})
	tx.AfterSync(func() { e.Log.Warn("a command was refused", "code", cause.Code) })
}

func (e *Entrance) answerRepeat(tx *store.Tx, id, meaning string, first record) verdict {
	v := verdict{id: id, duplicate: first.Meaning == meaning}
	switch {
	case !v.duplicate:
		v.refusal = protocol.Errorf(protocol.Terminal, protocol.CodeIDConflict, "an earlier command has this id and another meaning; that one stands")
		e.refuse(tx, id, v.refusal)
	case e.Events.Mentions(tx, id):
		return v // the answer is on its way
	default:
		e.Events.Append(tx, result{protocol.Result{CommandID: id, Duplicate: true}, e.present(tx, id, first)})
	}
	first.Touched = tx.Now()
	commands.Put(tx, id, first)
	return v
}

func (e *Entrance) present(tx *store.Tx, id string, first record) Fields {
	if present := e.Handlers[first.Type].Present; present != nil {
		if fields, found := present(tx, id); found {
			return fields
		}
	}
	return FieldsOf(struct {
		Final bool            `json:"final"`
		Error *protocol.Error `json:"error,omitempty"`
	}{!running.Has(tx, id), first.Error})
}
