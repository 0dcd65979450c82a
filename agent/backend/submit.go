package backend

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/cellpost/cellpost/agent/protocol"
)

// Submit stores a command durably, for Run to send until it is answered. It
// works while offline and before Run.
//
// The command needs an ID. While that ID is pending, which it is until after
// Handle has returned for its answer, submitting the same command again does
// nothing and a different one gets ErrConflict. So a fresh attempt at a command
// that failed needs a fresh ID. An error other than ErrInvalid, ErrTooLarge
// and ErrConflict is the Store's: the command may have been stored or not.
func (c *Client) Submit(deviceID string, command protocol.Command) error {
	if err := c.submit(deviceID, command); err != nil {
		return fmt.Errorf("submit %.130q to %.130q: %w", command.ID, deviceID, err)
	}
	return nil
}

func (c *Client) submit(deviceID string, command protocol.Command) error {
	if err := checkCommand(deviceID, command); err != nil {
		return err
	}
	if only := c.options.DeviceID; only != "" && deviceID != only {
		return fmt.Errorf("%w: this Client hears only %q", ErrInvalid, only)
	}
	command.Payload = bytes.Clone(command.Payload)

	c.storeMu.Lock()
	defer c.storeMu.Unlock()
	pending, isPending := c.pendingCommand(deviceID, command.ID)
	switch {
	case !isPending:
		return c.commit([]Change{{DeviceID: deviceID, Commands: []protocol.Command{command}}})
	case !repeats(command, pending):
		return ErrConflict
	}
	return nil
}

func (c *Client) pendingCommand(deviceID, commandID string) (protocol.Command, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.gateways[deviceID]; g != nil {
		if entry, ok := g.commands.pending.get(commandID); ok {
			return entry.command, true
		}
	}
	return protocol.Command{}, false
}

// SendSMS submits a send_sms. Its progress comes to Handle as sms_status
// events that carry commandID.
func (c *Client) SendSMS(deviceID, commandID string, sms protocol.SendSMS) error {
	payload, err := protocol.Marshal(sms)
	if err == nil && !utf8.ValidString(sms.Body) {
		err = errors.New("its body is not UTF-8, and would be altered")
	}
	if err != nil {
		return fmt.Errorf("submit %.130q to %.130q: %w: %w", commandID, deviceID, ErrInvalid, err)
	}
	return c.Submit(deviceID, protocol.Command{ID: commandID, Type: protocol.CommandSendSMS, Payload: payload})
}

// Pending counts the commands that a gateway has yet to answer, sent or not.
func (c *Client) Pending(deviceID string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.gateways[deviceID]; g != nil {
		return g.commands.pending.len()
	}
	return 0
}
