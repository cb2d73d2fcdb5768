package worker

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

// Relay joins its streams to the worker in the current directory, until either side ends.
func Relay(ctx context.Context, in io.Reader, out io.Writer) error {
	const attempts, pause = 200, 50 * time.Millisecond
	conn, err := net.Dial("unix", socketName)
	for i := 0; err != nil && i < attempts && ctx.Err() == nil; i++ { // The worker may still be starting.
		time.Sleep(pause)
		conn, err = net.Dial("unix", socketName)
	}
	if err != nil {
		return err
	}
	ended := make(chan error, 2)
	pass := func(to io.Writer, from io.Reader) {
		_, err := io.Copy(to, from)
		// A worker may end with a heartbeat unread or on its way, which is no failure.
		if errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
			err = nil
		}
		ended <- err
	}
	go pass(conn, in)
	go pass(out, conn)
	return errors.Join(<-ended, conn.Close())
}
