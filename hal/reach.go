package hal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	reachTries = 3
	reachWait  = 1900 * time.Millisecond // for each try; an idle radio wakes slowly
)

// rootQuery asks for the address of ".": the shortest query, with a short
// answer that every resolver has in its cache.
var rootQuery = []byte{
	'c', 'p', 1, 0, // id; recursion desired
	0, 1, 0, 0, 0, 0, 0, 0, // one question, no records
	0, 0, 1, 0, 1, // the root, type A, class IN
}

// Reach reports whether data flows through the modem, whichever interface has
// the best route. It sends server a small DNS query, up to three times in at
// most 6 s, and takes any reply for success.
func (n *NetDevice) Reach(ctx context.Context, server netip.AddrPort) error {
	name := n.Name()
	if name == "" {
		return errNoInterface
	}
	if err := query(ctx, name, server, reachWait); err != nil {
		return fmt.Errorf("reach %s through %s: %w", server, name, cmp.Or(ctx.Err(), err))
	}
	return nil
}

func query(ctx context.Context, device string, server netip.AddrPort, wait time.Duration) error {
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		var bindErr error
		err := raw.Control(func(fd uintptr) { bindErr = unix.BindToDevice(int(fd), device) })
		return errors.Join(err, bindErr)
	}}
	conn, err := dialer.DialUDP(ctx, "udp", netip.AddrPort{}, server)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// One socket for all tries, so that a late reply to the first still counts.
	for range reachTries {
		if err = exchange(conn, wait); err == nil {
			break
		}
	}
	return err
}

func exchange(conn net.Conn, wait time.Duration) error {
	if err := conn.SetDeadline(time.Now().Add(wait)); err != nil {
		return err
	}
	if _, err := conn.Write(rootQuery); err != nil {
		return err
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}
