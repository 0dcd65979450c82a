// Package update is the unprivileged side of an update: it fetches a bundle and
// hands it to the installer, which alone decides whether it is genuine.
//
// A download resumes where it broke, is bounded in size and time, and leaves the
// store its room. Where there is no installer, or it would refuse any bundle,
// nothing is downloaded.
package update

import (
	"cmp"
	"context"
	"errors"
	"os"
	"syscall"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/reach"
	"github.com/cellpost/cellpost/agent/update/handover"
)

// ErrOnTrial is why nothing that the old release reads may change just now.
var ErrOnTrial = errors.New("a new release is on trial; try again in a few minutes, when it has been kept or rolled back")

// OnTrial reports whether the gateway may yet go back to another release. Until
// then neither the settings nor the store's format may change.
func OnTrial() bool { return handover.RunDir.OnTrial() }

// Update is one update. When one of its methods succeeds, the new release is in
// the idle slot, and the machine restarts into it within seconds.
type Update struct {
	// DataDir takes the download.
	DataDir string
	// CommandID, if any, is named in the events that tell the outcome.
	CommandID string
	// Report, if set, is called as each stage begins and at each tenth of it.
	Report func(Progress)
	// Installer is handover.RunDir if empty.
	Installer handover.Dir
}

func (u Update) installer() handover.Dir { return cmp.Or(u.Installer, handover.RunDir) }

// possible says why there can be no update now, or is nil.
func (u Update) possible() *protocol.Error {
	if !u.installer().Listening() {
		return protocol.Errorf(protocol.Terminal, protocol.CodeNoInstaller,
			"only a gateway that runs from the SD image can update itself; here, install the newer package or binary")
	}
	if u.installer().OnTrial() {
		return protocol.Errorf(protocol.Transient, protocol.CodeUpdateBusy, "%v", ErrOnTrial)
	}
	return nil
}

// From is FromURL for a URL, and FromFile for anything else.
func (u Update) From(ctx context.Context, source string) (version string, failure *protocol.Error) {
	if _, err := reach.ParseURL(source); err == nil {
		return u.FromURL(ctx, source)
	}
	return u.FromFile(ctx, source)
}

// FromFile installs a bundle that this process can read, and leaves it in place.
func (u Update) FromFile(ctx context.Context, path string) (version string, failure *protocol.Error) {
	if failure := u.possible(); failure != nil {
		return "", failure
	}
	bundle, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO would hang
	if err != nil {
		return "", protocol.Errorf(protocol.Terminal, protocol.CodeBadBundle, "%v; give a file, or a URL that starts with http:// or https://", err)
	}
	defer bundle.Close()
	return u.installer().Send(ctx, handover.Request{CommandID: u.CommandID}, bundle, byTenths(u.Report))
}

// FromURL downloads a bundle and installs it. After a failure that may pass, the
// part that has come is kept for the next call with the same URL.
func (u Update) FromURL(ctx context.Context, address string) (version string, failure *protocol.Error) {
	if failure := u.possible(); failure != nil {
		return "", failure
	}
	part, failure := openPart(u.DataDir, address)
	if failure != nil {
		return "", failure
	}
	defer part.Close()
	report := byTenths(u.Report)
	d := &download{address: address, part: part, client: newClient(), report: report, check: func(ctx context.Context) *protocol.Error {
		_, refusal := u.installer().Send(ctx, handover.Request{CheckOnly: true}, part.File, report)
		return refusal
	}}
	install := func() {
		if _, failure = u.installer().Send(ctx, handover.Request{CheckOnly: true, NoBundle: true}, part.File, report); failure != nil {
			return
		}
		if failure = d.complete(ctx); failure == nil {
			version, failure = u.installer().Send(ctx, handover.Request{CommandID: u.CommandID}, part.File, report)
		}
	}
	install()
	if failure != nil && failure.Code == protocol.CodeBadBundle && d.spliced && part.empty() == nil {
		install() // the server's file may have changed between two pieces
	}
	if !mayPass(failure) || part.size == 0 {
		part.remove()
	}
	return version, failure
}
