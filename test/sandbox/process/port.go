package process

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
)

// FreePort returns a TCP port of 127.0.0.1 that is free, and stays so while its
// server starts or restarts.
//
// The port is below the range that the kernel gives to outgoing connections.
// Other callers, in any process, are kept off it by a UDP socket of the same
// number, which is held until this process ends.
func FreePort() (int, error) {
	for range 1000 {
		port := 10000 + rand.IntN(20000)
		if reserve(port) != nil {
			continue
		}
		if listener, err := net.Listen("tcp", Address(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, errors.New("no free port on 127.0.0.1")
}

// reserve uses a bare descriptor, which the garbage collector does not close.
func reserve(port int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	syscall.CloseOnExec(fd)
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}); err != nil {
		return errors.Join(err, syscall.Close(fd))
	}
	return nil
}

// Address returns the loopback address with the given port.
func Address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// Listening returns a test, for Await, of whether a loopback port takes connections.
func Listening(port int) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", Address(port))
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
