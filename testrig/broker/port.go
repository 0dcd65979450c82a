package broker

import (
	"fmt"
	"os"
	"syscall"
)

// reservePort binds a socket that never listens. Linux lets a server with
// SO_REUSEADDR listen on the same port, but gives it to nobody who asks for
// any free one, so a parallel test cannot take it while the broker is down.
func reservePort(port int) (reservation *os.File, reserved int, err error) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, 0, fmt.Errorf("reserve a port for the broker: %w", err)
	}
	reservation = os.NewFile(uintptr(fd), "port reservation")
	if reserved, err = bindLoopback(fd, port); err != nil {
		reservation.Close()
		return nil, 0, fmt.Errorf("reserve port %d for the broker: %w; choose another, or 0 for any", port, err)
	}
	return reservation, reserved, nil
}

func bindLoopback(fd, port int) (int, error) {
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return 0, err
	}
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}); err != nil {
		return 0, err
	}
	bound, err := syscall.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	return bound.(*syscall.SockaddrInet4).Port, nil
}
