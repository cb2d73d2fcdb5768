// Package worker is the program in a Job's pod. It runs one node's driver on a command's orders.
//
// It listens on a socket in its directory, which the command reaches by running Relay in the
// pod. It does nothing without an order, so a pod that Kubernetes starts a second time cannot
// apply twice. The command is attached while it is connected. Without it, a write is carried
// through and leaves its Outcome in the log, and anything else is given up after a while.
package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/orchestrate/orchestrate/internal/job/wire"
	"github.com/orchestrate/orchestrate/internal/runner"
)

const (
	socketName = "socket"
	// patience is how long a worker with no write under way waits for its command.
	patience = 2 * time.Minute
	// parting is how long one that is told to stop waits for its command to take the result.
	parting = 5 * time.Second
	// largestOutcome stays well below the size at which a kubelet rotates a log.
	largestOutcome = 4 << 20
)

// A worker takes orders, and decides when the pod's work is over.
type worker struct {
	link *link
	// log is the pod's. It gets no word of the driver's.
	log     io.Writer
	driving *driving
	changed chan struct{}

	mu sync.Mutex
	// cancel is set while an order is being carried out, and writing if that is a write.
	cancel  context.CancelFunc
	writing bool
	// wrote is set once a write has ended. Unless sealed is too, only the command can learn how.
	wrote, sealed, failed bool
	ended                 bool
}

// ErrFailed ends a worker whose write failed.
var ErrFailed = errors.New("the write failed; orchestrate shows why")

// Serve works in the current directory until the command ends it or is lost. When ctx ends, the
// driver is interrupted and waited for.
func Serve(ctx context.Context, kinds runner.Kinds, log io.Writer) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	dir = filepath.Join(dir, "work")
	if err := makeHome(dir); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // The kubelet removes the volume too.
	listener, err := net.Listen("unix", socketName)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()

	w := &worker{log: log, changed: make(chan struct{}, 1)}
	w.link = newLink(func(m wire.Message) { w.receive(ctx, m) }, w.notify)
	w.driving = &driving{dir: dir, kinds: kinds, link: w.link, leave: w.leave}
	go w.link.accept(listener)
	return w.wait(ctx)
}

// makeHome gives the driver's programs somewhere to write, whatever the image's user has.
func makeHome(dir string) error {
	for variable, name := range map[string]string{"TMPDIR": "tmp", "HOME": "home"} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			return err
		}
		if home := os.Getenv(variable); variable == "HOME" && home != "" && home != "/" {
			continue
		}
		if err := os.Setenv(variable, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) notify() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *worker) wait(ctx context.Context) error {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	var stopped time.Time
	for stop := ctx.Done(); ; {
		select {
		case <-stop:
			stop = nil
		case <-w.changed:
		case <-tick.C:
		}
		alone := w.link.aloneFor()
		w.mu.Lock()
		busy := w.cancel != nil
		if busy && !w.writing && (w.ended || alone > patience) {
			w.cancel()
		}
		if busy || ctx.Err() == nil {
			stopped = time.Now()
		}
		over := w.ended || ctx.Err() != nil && (!w.wrote || time.Since(stopped) > parting) ||
			w.wrote && w.sealed && alone > 0 || !w.wrote && alone > patience
		failed := w.failed
		w.mu.Unlock()
		switch {
		case busy || !over:
		case failed:
			return ErrFailed
		default:
			return nil
		}
	}
}

func (w *worker) receive(ctx context.Context, m wire.Message) {
	defer w.notify()
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case m.Type == wire.End:
		w.ended = true
	case m.Type == wire.Interrupt && w.cancel != nil:
		w.cancel()
	case m.Type == wire.Do && m.Order != nil && w.cancel == nil && w.link.take(m.Number):
		var limited context.Context
		limited, w.cancel = context.WithTimeout(ctx, m.Order.Timeout)
		w.writing = m.Order.Op.Writes()
		go w.carryOut(limited, ctx, m)
	}
}

func (w *worker) carryOut(ctx, pod context.Context, m wire.Message) {
	op := m.Order.Op
	_, _ = fmt.Fprintf(w.log, "%s: started\n", op)
	result, blob := w.driving.carryOut(ctx, m.Order, m.Blob)
	if pod.Err() != nil && len(result.Error) > 0 {
		result.Error[0].Message = "its pod was deleted or evicted: " + result.Error[0].Message
	}
	sealed := op.Writes() && w.leave(wire.Outcome{Memo: result.Memo, Result: result})
	_, _ = fmt.Fprintf(w.log, "%s: ended\n", op)

	w.mu.Lock()
	w.cancel()
	if w.cancel = nil; op.Writes() {
		w.wrote, w.sealed, w.failed = true, sealed, len(result.Error) > 0
	}
	w.mu.Unlock()
	w.link.finish(wire.Message{Type: wire.Done, Number: m.Number, Result: result, Blob: blob})
	w.notify()
}

// leave puts an outcome in the log, and reports whether it could.
func (w *worker) leave(outcome wire.Outcome) bool {
	line, err := w.link.unsaid(outcome).Seal(w.driving.recipient)
	if err != nil || len(line) > largestOutcome {
		return false
	}
	_, err = fmt.Fprintln(w.log, line)
	return err == nil
}
