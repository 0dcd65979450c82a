package backend

import "github.com/cellpost/cellpost/agent/protocol"

// maxUnanswered stays far below what brokers queue for a client before they
// start to drop messages.
const maxUnanswered = 100

type queued struct {
	command  protocol.Command
	sent     bool // since the last call for a repeat
	answered bool // and about to leave the Store
}

// commandQueue decides which of one gateway's pending commands to publish. It
// does no I/O, and nothing in it costs more for a longer queue.
type commandQueue struct {
	pending  ordered[*queued]
	answered []string // not yet handed to the Store
}

// answer notes that an event which names id has been handled.
func (q *commandQueue) answer(id string) {
	if entry, ok := q.pending.get(id); ok && !entry.answered {
		entry.answered = true
		q.answered = append(q.answered, id)
	}
}

// takeChange returns the ids to remove from the Store, and the commands that
// are next to go, with the epoch that must be stored before they do. It gives
// no command an epoch if epoch is empty.
func (q *commandQueue) takeChange(epoch string) (stamped []protocol.Command, answered []string) {
	answered, q.answered = q.answered, nil
	if epoch == "" {
		return nil, answered
	}
	room := maxUnanswered
	for entry := range q.pending.first(maxUnanswered + len(answered)) {
		if entry.answered || room == 0 {
			continue
		}
		room--
		if command := entry.command; command.Epoch == "" {
			command.Epoch = epoch
			stamped = append(stamped, command)
		}
	}
	return stamped, answered
}

// stored follows the Store: the queue changes only once that has.
func (q *commandQueue) stored(commands []protocol.Command, answered []string) {
	for _, command := range commands {
		if entry, ok := q.pending.get(command.ID); ok {
			entry.command = command
		} else {
			q.pending.put(command.ID, &queued{command: command})
		}
	}
	for _, id := range answered {
		q.pending.remove(id)
	}
}

// repeat makes the unanswered commands due again.
func (q *commandQueue) repeat() {
	for entry := range q.pending.first(maxUnanswered) {
		entry.sent = false
	}
}

// takeDue returns the commands to publish now, in order.
func (q *commandQueue) takeDue() (due []protocol.Command) {
	for entry := range q.pending.first(maxUnanswered) {
		if entry.sent || entry.answered {
			continue
		}
		if entry.command.Epoch == "" {
			break // later ones must not overtake it
		}
		entry.sent = true
		due = append(due, entry.command)
	}
	return due
}
