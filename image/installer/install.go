package installer

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"

	"aead.dev/minisign"
	"golang.org/x/sys/unix"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/update/handover"
	"github.com/cellpost/cellpost/image/bundle"
	"github.com/cellpost/cellpost/image/slots"
)

// reporter fails when nobody listens any more, which abandons the installation.
type reporter func(handover.Progress) error

// ready returns the trusted keys, or why no bundle at all can be taken now.
func (i *Installer) ready() ([]minisign.PublicKey, error) {
	state, err := slots.Read(i.Card)
	if err != nil {
		return nil, err
	}
	if i.onTrial(state) || state.Tries > 0 {
		return nil, protocol.Errorf(protocol.Transient, protocol.CodeUpdateBusy, "the last update has not been kept or rolled back yet")
	}
	keys := i.keys()
	if len(keys) == 0 {
		return nil, protocol.Errorf(protocol.Terminal, protocol.CodeNoUpdateKey, "this gateway trusts no key; put update.pub on the card's FAT partition and restart")
	}
	return keys, nil
}

// admit opens a bundle, unless this card must not take it.
func (i *Installer) admit(file *os.File, keys []minisign.PublicKey) (*bundle.Reader, error) {
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, protocol.Errorf(protocol.Terminal, protocol.CodeBadBundle, "a bundle must be a plain file")
	}
	b, err := bundle.Open(file, keys)
	if err != nil {
		return nil, err
	}
	floor := i.Running.Date
	if kept := i.load().LastKept; kept.After(floor) {
		floor = kept
	}
	switch {
	case b.StoreFormat < i.Running.StoreFormat:
		return nil, protocol.Errorf(protocol.Terminal, protocol.CodeOutdatedBundle,
			"release %s reads stores of format %d, and this one is of format %d", b.Version, b.StoreFormat, i.Running.StoreFormat)
	case !b.Date.After(floor):
		return nil, protocol.Errorf(protocol.Terminal, protocol.CodeOutdatedBundle,
			"release %s was signed at %s, and the running %s dates from %s; to go back to it, sign it anew",
			b.Version, b.Date.UTC().Format(time.RFC3339), i.Running.Version, floor.UTC().Format(time.RFC3339))
	}
	return b, nil
}

// install fills the idle slot, and gives it one try.
func (i *Installer) install(ctx context.Context, b *bundle.Reader, commandID string, report reporter) (record, error) {
	r := record{Slot: i.Booted.Other(), Date: b.Date, Before: fitness{}, LastKept: i.load().LastKept, News: handover.News{
		Attempt: rand.Text(), Status: protocol.UpdateStatus{CommandID: commandID, State: protocol.UpdateInstalled, Version: b.Version},
	}}
	i.observe(ctx, r.Before, false)
	// The idle slot is the way back if the running one decays, so a damaged bundle must not cost it.
	err := b.Verify(func(done int64) error {
		return report(handover.Progress{Stage: handover.Verifying, Done: done, Total: b.ImageBytes})
	})
	if err != nil {
		return r, err
	}
	// The boot script may have fallen back to this slot, with the other still active.
	if err := i.settleOn(i.Booted); err != nil {
		return r, err
	}
	if err := i.fill(r.Slot, b, report); err != nil {
		return r, err
	}
	i.observe(ctx, r.Before, false)
	if err := i.save(r); err != nil {
		return r, err
	}
	return r, slots.Write(i.Card, slots.State{Active: i.Booted, Trial: r.Slot, Tries: 1})
}

// settleOn spares the card a write that would change nothing.
func (i *Installer) settleOn(active slots.Slot) error {
	if state, err := slots.Read(i.Card); err != nil || state == slots.Settled(active) {
		return err
	}
	return slots.Write(i.Card, slots.Settled(active))
}

// lock keeps out other installers until the file is closed.
func (i *Installer) lock() (*os.File, error) {
	dir, err := os.Open(i.RecordDir)
	if err != nil {
		return nil, err
	}
	if unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		dir.Close()
		return nil, protocol.Errorf(protocol.Transient, protocol.CodeUpdateBusy, "another update is being installed")
	}
	return dir, nil
}

// classify is nil for nil.
func classify(err error) *protocol.Error {
	switch known, is := errors.AsType[*protocol.Error](err); {
	case is || err == nil:
		return known
	case errors.Is(err, bundle.ErrUntrusted):
		return protocol.Errorf(protocol.Terminal, protocol.CodeUntrustedBundle, "%v", err)
	case errors.Is(err, bundle.ErrDamaged):
		return protocol.Errorf(protocol.Terminal, protocol.CodeBadBundle, "%v", err)
	}
	return protocol.Errorf(protocol.Transient, protocol.CodeInstallFailed, "%v", err)
}
