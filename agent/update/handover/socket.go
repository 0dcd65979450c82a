package handover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cellpost/cellpost/agent/protocol"
)

const maxRequestBytes = 1024

// Request comes with a descriptor of the bundle, so that the installer opens no
// path of another's choosing.
type Request struct {
	// CommandID is only ever echoed.
	CommandID string `json:"commandId,omitempty"`
	// CheckOnly asks about the bundle's first HeadBytes, and installs nothing.
	CheckOnly bool `json:"checkOnly,omitempty"`
	// NoBundle, with CheckOnly, asks whether any bundle could be taken. The file is not read.
	NoBundle bool `json:"noBundle,omitempty"`
}

// Stage is a part of an update that takes time.
type Stage string

// The stages, in order.
const (
	Downloading Stage = "downloading"
	Verifying   Stage = "verifying"
	Writing     Stage = "writing"
	ReadingBack Stage = "reading back"
)

// Progress counts bytes. Total is 0 while it is unknown.
type Progress struct {
	Stage Stage `json:"stage"`
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
}

// Reply is one line from the installer. The first without Progress is the last.
type Reply struct {
	Progress *Progress       `json:"progress,omitempty"`
	Version  string          `json:"version,omitempty"`
	Error    *protocol.Error `json:"error,omitempty"`
}

// Send hands a bundle to the installer, and returns its version. Ending ctx
// abandons an installation that is not complete.
func (d Dir) Send(ctx context.Context, request Request, bundle *os.File, report func(Progress)) (string, *protocol.Error) {
	last, err := d.exchange(ctx, request, bundle, report)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return "", protocol.Errorf(protocol.Terminal, protocol.CodeInstallFailed, "only root and the group cellpost may use the installer")
	case err != nil:
		return "", protocol.Errorf(protocol.Transient, protocol.CodeInstallFailed, "the installer did not finish: %v", err)
	}
	return last.Version, last.Error
}

func (d Dir) exchange(ctx context.Context, request Request, bundle *os.File, report func(Progress)) (Reply, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: d.Socket()})
	if err != nil {
		return Reply{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	text, _ := json.Marshal(request) // a string and bools always marshal
	if _, _, err := conn.WriteMsgUnix(text, unix.UnixRights(int(bundle.Fd())), nil); err != nil {
		return Reply{}, err
	}
	for replies := json.NewDecoder(conn); ; {
		var reply Reply
		if err := replies.Decode(&reply); err != nil || reply.Progress == nil {
			return reply, err
		}
		report(*reply.Progress)
	}
}

// Receive is the installer's end of Send. The caller closes the bundle.
func Receive(conn *net.UnixConn) (request Request, bundle *os.File, err error) {
	text, control := make([]byte, maxRequestBytes), make([]byte, unix.CmsgSpace(4))
	textBytes, controlBytes, _, _, err := conn.ReadMsgUnix(text, control)
	if err == nil {
		err = json.Unmarshal(text[:textBytes], &request)
	}
	if err != nil {
		return request, nil, fmt.Errorf("read the request: %w", err)
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:controlBytes]); len(messages) == 1 {
		if descriptors, _ := unix.ParseUnixRights(&messages[0]); len(descriptors) == 1 {
			return request, os.NewFile(uintptr(descriptors[0]), "the bundle"), nil
		}
	}
	return request, nil, errors.New("the request comes without a bundle")
}
