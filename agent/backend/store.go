package backend

import "github.com/cellpost/cellpost/agent/protocol"

// Store is what a Client remembers across restarts. A Client makes one call at
// a time, and an error from Commit ends it.
type Store interface {
	// Load returns the sum of all changes committed, by device id.
	Load() (map[string]GatewayState, error)
	// Commit applies the changes in order, all or none, and returns nil only
	// once they would survive a power cut. It must not modify them.
	Commit(changes []Change) error
}

// GatewayState is what is stored about one gateway.
type GatewayState struct {
	// Positions holds, for each epoch, the seq of the last event dealt with.
	Positions map[string]uint64
	// Pending holds the unanswered commands in the order submitted.
	Pending []protocol.Command
}

// Change alters one GatewayState. Its fields apply in the order given.
type Change struct {
	DeviceID string `json:"deviceId"`
	// Positions replace those of the same epochs.
	Positions map[string]uint64 `json:"positions,omitempty"`
	// Commands go to the end of Pending, except that one whose ID is already
	// there replaces that command in its place.
	Commands []protocol.Command `json:"commands,omitempty"`
	// Answered are the IDs of commands to remove from Pending.
	Answered []string `json:"answered,omitempty"`
}

func (c Change) empty() bool { return len(c.Positions)+len(c.Commands)+len(c.Answered) == 0 }
