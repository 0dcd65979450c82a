package backend

import (
	"context"
	"fmt"
)

// keepStoring records progress until ctx ends or the Store fails.
func (c *Client) keepStoring(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.broken:
			return
		case <-c.toStore.wake:
			if c.storeProgress() != nil {
				return
			}
		}
	}
}

// storeProgress makes one write for all gateways, so that the cost of a sync
// is shared by every event handled during the one before.
func (c *Client) storeProgress() error {
	c.storeMu.Lock()
	defer c.storeMu.Unlock()
	var changes []Change
	c.mu.Lock()
	for g := range c.toStore.take() {
		if change := g.takeChange(); !change.empty() {
			changes = append(changes, change)
		}
	}
	c.mu.Unlock()
	return c.commit(changes)
}

// commit writes changes and then lets them take effect. It needs c.storeMu.
// After a failure nobody knows what the Store holds, so all later ones fail.
func (c *Client) commit(changes []Change) error {
	if c.storeErr != nil || len(changes) == 0 {
		return c.storeErr
	}
	if err := c.options.Store.Commit(changes); err != nil {
		c.storeErr = fmt.Errorf("backend: write to the store: %w", err)
		close(c.broken)
		return c.storeErr
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, change := range changes {
		g := c.gatewayFor(change.DeviceID)
		g.stored(change)
		c.actOn(g)
	}
	return nil
}
