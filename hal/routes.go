package hal

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const routeGroups = unix.RTMGRP_IPV4_ROUTE | unix.RTMGRP_IPV6_ROUTE | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR

// WatchRoutes signals changed whenever the kernel announces a change of route
// or address; a burst may leave a single signal. The channel is never closed.
// stop may be called more than once, and nothing is signalled after it returns.
func WatchRoutes() (changed <-chan struct{}, stop func(), err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, nil, fmt.Errorf("watch routes: %w", err)
	}
	if err := unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: routeGroups}); err != nil {
		unix.Close(fd)
		return nil, nil, fmt.Errorf("watch routes: %w", err)
	}
	socket := os.NewFile(uintptr(fd), "rtnetlink")
	signals, done := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(done)
		header := make([]byte, unix.NLMSG_HDRLEN) // the kernel drops the rest
		for {
			// ENOBUFS means that announcements were lost, so there were some.
			if _, err := socket.Read(header); err != nil && !errors.Is(err, unix.ENOBUFS) {
				return
			}
			notify(signals)
		}
	}()
	return signals, func() { socket.Close(); <-done }, nil
}
