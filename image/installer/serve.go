package installer

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/update/handover"
)

const (
	// patience is for the other end of the socket.
	patience = 30 * time.Second
	// The restart waits for lastLooks, a poll apart, while the result reaches the backend.
	lastLooks = 2
)

// Serve answers one request. If that installs a release, it restarts the machine.
// A refusal is the other end's to report, and no error here.
func (i *Installer) Serve(ctx context.Context, conn *net.UnixConn) error {
	r, installed, err := i.answer(ctx, conn)
	if !installed {
		return err
	}
	return errors.Join(err, i.restartInto(ctx, r))
}

func (i *Installer) answer(ctx context.Context, conn *net.UnixConn) (r record, installed bool, err error) {
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(patience)) // the read fails too
	request, file, err := handover.Receive(conn)
	if err != nil {
		return r, false, err
	}
	defer file.Close()
	reply := func(reply handover.Reply) error {
		_ = conn.SetWriteDeadline(time.Now().Add(patience)) // the write fails too
		return json.NewEncoder(conn).Encode(reply)
	}
	r, err = i.perform(ctx, request, file, func(p handover.Progress) error { return reply(handover.Reply{Progress: &p}) })
	last := handover.Reply{Version: r.Status.Version, Error: classify(err)}
	if err != nil {
		i.Log.Warn("no update", "error", err)
	}
	if err != nil || request.CheckOnly {
		return r, false, reply(last)
	}
	i.Log.Info("installed", "version", r.Status.Version, "slot", r.Slot)
	return r, true, errors.Join(i.markTrial(), reply(last))
}

func (i *Installer) perform(ctx context.Context, request handover.Request, file *os.File, report reporter) (record, error) {
	lock, err := i.lock()
	if err != nil {
		return record{}, err
	}
	defer lock.Close()
	keys, err := i.ready()
	if err != nil || request.CheckOnly && request.NoBundle {
		return record{}, err
	}
	b, err := i.admit(file, keys)
	if err != nil || request.CheckOnly {
		return record{}, err
	}
	return i.install(ctx, b, request.CommandID, report)
}

func (i *Installer) restartInto(ctx context.Context, r record) error {
	for range lastLooks {
		clock.Sleep(ctx, poll)
		i.observe(ctx, r.Before, r.Status.CommandID != "")
	}
	return errors.Join(i.save(r), i.Restart())
}
