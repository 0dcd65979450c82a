package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cellpost/cellpost/testrig/modemsim"
)

const (
	// timeToStore is ample for a gateway to put away what it holds.
	timeToStore = 2 * time.Second

	deleteCommand, sendCommand, ctrlZ = "+CMGD", "+CMGS", "PDU"
)

var faults = []fault{
	{"Syncs a message before the modem's copy goes", usb, true, (*trial).syncsFirst},
	{"Killed as it reads a message", usb, false, (*trial).killedReading},
	{"Killed before deleting it", usb, false, (*trial).killedDeleting},
	{"Five arrive while it is down", usb, false, (*trial).arriveWhileDown},
	{"Killed between two parts", usb, false, (*trial).killedBetweenParts},
	{"Killed with a send queued", usb, false, (*trial).killedWithSendQueued},
	{"Killed after the network took a send", usb, false, (*trial).killedAfterSend},
	{"The answer to a send is lost", usb, false, (*trial).answerLost},
	{"Time to traffic after the modem restarts, USB", usb, false, (*trial).modemRestarts},
	{"Time to traffic after the modem restarts, UART", uart, false, (*trial).modemRestarts},
	{fmt.Sprint("Time to traffic after ", unpluggedFor, " unplugged"), usb, false, (*trial).modemUnplugged},
}

func (t *trial) compose(load workload) (message, []string) {
	m := load.messages(1)[0]
	return m, t.modem.Compose(m.number, m.text)
}

// deliverUntilDeleted reports false if the message was handed on without ever being in the modem's memory.
func (t *trial) deliverUntilDeleted(ctx context.Context, m message, pdus []string, deleting *moment) (stored bool, err error) {
	t.modem.Deliver(pdus...)
	err = await(ctx, "the message to be deleted", func() bool {
		return deleting.Load() || t.modem.Stored() == 0 && fateOf(m, t.handedOff.listed()) != lost
	})
	return deleting.Load(), err
}

func (t *trial) syncsFirst(ctx context.Context) (string, error) {
	m, pdus := t.compose(plain)
	var atRead, atDelete atomic.Int64
	read := t.whenRead(pdus[0], func() { atRead.Store(int64(t.syncs())) })
	deleting := t.atStep(deleteCommand, false, func() modemsim.Verdict {
		atDelete.Store(int64(t.syncs()))
		return modemsim.Verdict{}
	})
	stored, err := t.deliverUntilDeleted(ctx, m, pdus, deleting)
	if err == nil {
		err = read.await(ctx, "the message to be read")
	}
	switch synced := stored && atDelete.Load() > atRead.Load(); {
	case err != nil:
		return "", err
	case synced != t.gateway.syncs:
		return "", fmt.Errorf("a sync before the delete was expected: %t; strace saw one: %t", t.gateway.syncs, synced)
	case synced:
		return "yes", nil
	}
	return "**no**", nil
}

// outcomeOfKill waits for a kill by one of the modem's hooks.
func (t *trial) outcomeOfKill(ctx context.Context, killed *moment, way direction, m message) (string, error) {
	if err := killed.await(ctx, "the moment for the kill"); err != nil {
		return "", err
	}
	if err := t.revive(ctx); err != nil {
		return "", err
	}
	return t.outcome(ctx, t.watch, way, m)
}

func (t *trial) killAt(command string, done bool, after time.Duration) *moment {
	kill := t.killer()
	return t.atStep(command, done, func() modemsim.Verdict {
		time.Sleep(after)
		kill()
		return modemsim.Verdict{Drop: true}
	})
}

func (t *trial) killedReading(ctx context.Context) (string, error) {
	m, pdus := t.compose(plain)
	killed := t.whenRead(pdus[0], t.killer())
	t.modem.Deliver(pdus...)
	return t.outcomeOfKill(ctx, killed, in, m)
}

func (t *trial) killedDeleting(ctx context.Context) (string, error) {
	m, pdus := t.compose(plain)
	killed := t.killAt(deleteCommand, false, 0)
	if stored, err := t.deliverUntilDeleted(ctx, m, pdus, killed); err != nil || !stored {
		return "never stores it", err
	}
	return t.outcomeOfKill(ctx, killed, in, m)
}

func (t *trial) arriveWhileDown(ctx context.Context) (string, error) {
	t.daemon.kill()
	messages := plain.messages(5)
	for _, m := range messages {
		t.modem.Receive(m.number, m.text)
	}
	if err := t.revive(ctx); err != nil {
		return "", err
	}
	return t.outcome(ctx, t.watch, in, messages...)
}

func (t *trial) killedBetweenParts(ctx context.Context) (string, error) {
	m, pdus := t.compose(workload{characters: 250, alphabet: latin})
	read := t.whenRead(pdus[0], func() {})
	t.modem.Deliver(pdus[0])
	if err := read.await(ctx, "the first part to be read"); err != nil {
		return "", err
	}
	if err := sleep(ctx, timeToStore); err != nil {
		return "", err
	}
	if err := t.revive(ctx); err != nil {
		return "", err
	}
	t.modem.Deliver(pdus[1])
	return t.outcome(ctx, t.watch, in, m)
}

func (t *trial) killedWithSendQueued(ctx context.Context) (string, error) {
	return t.sendUntilKilled(ctx, t.killAt(sendCommand, false, timeToStore))
}

func (t *trial) killedAfterSend(ctx context.Context) (string, error) {
	return t.sendUntilKilled(ctx, t.killAt(ctrlZ, true, 0))
}

func (t *trial) sendUntilKilled(ctx context.Context, killed *moment) (string, error) {
	messages := plain.messages(1)
	if err := t.submit(ctx, messages); err != nil && !killed.Load() { // the kill may cut its answer off
		return "", err
	}
	return t.outcomeOfKill(ctx, killed, out, messages[0])
}

// answerLost watches for longer than cellpost's send_timeout, by default.
func (t *trial) answerLost(ctx context.Context) (string, error) {
	dropped := t.atStep(ctrlZ, true, func() modemsim.Verdict { return modemsim.Verdict{Drop: true} })
	messages := plain.messages(1)
	if err := t.submit(ctx, messages); err != nil {
		return "", err
	}
	if err := dropped.await(ctx, "the send"); err != nil {
		return "", err
	}
	return t.outcome(ctx, 2*t.watch, out, messages...)
}
