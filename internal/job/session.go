package job

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/job/wire"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	// longestOutage is how long we try to reach a worker again, and afterInterrupt how long once
	// the context has ended.
	longestOutage, afterInterrupt = 5 * time.Minute, 20 * time.Second
	// timeToTidy bounds a request that follows the work.
	timeToTidy = 30 * time.Second
)

// A session is the command's side of one Job, through any number of streams. It is for one goroutine.
type session struct {
	handle
	site *site
	// counted is set while the session is among its site's running ones.
	counted bool
	masker  runner.Masker
	log     runner.Log

	// stream is nil while there is none, and welcome is the last one's first message.
	stream  *stream
	welcome wire.Message
	orders  int
	// spared is set if state still names the Job, which must then stay.
	spared, closed bool
}

// A supply is what a worker may ask for during an order.
type supply struct {
	runner.Host
	lease  func(context.Context) (nodes.Lease, error)
	source func(context.Context) ([]byte, error)
}

// An ending says that a worker can no longer be reached, because its pod has ended or is gone.
type ending struct {
	pod *corev1.Pod
	// unreached is why the last attempt to reach the worker failed, if there was one.
	unreached error
}

// connect opens a stream. It returns an ending, or an error if neither that nor a worker is to be had.
func (s *session) connect(ctx context.Context) (*ending, error) {
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestOutage)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(afterInterrupt, cancel) })()
	var unreached error
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		pod, err := s.pod(lasting)
		if err == nil && (pod == nil || hasEnded(pod)) {
			return &ending{pod, unreached}, nil
		}
		if err == nil {
			err = s.greet(lasting, pod.Name)
			unreached = err
		}
		switch {
		case err == nil:
			return nil, nil
		// An API server that has just been started again forbids everything for a moment.
		case s.welcome.Type == "" && strings.Contains(err.Error(), "is forbidden"):
			return nil, unready(field(), "its pod cannot be reached: %s; deploy/runner/rbac.yaml has what is needed", firstLine(err))
		case !await.Sleep(lasting, pause):
			return nil, fmt.Errorf("%s cannot be reached: %s", s.handle, firstLine(err))
		}
	}
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return strings.TrimSpace(line)
}

func (s *session) greet(ctx context.Context, pod string) error {
	stream, err := s.openStream(ctx, pod)
	if err != nil {
		return err
	}
	select {
	case welcome, open := <-stream.messages:
		if !open {
			return stream.err
		}
		s.stream, s.welcome = stream, welcome
		s.masker.Add(welcome.Secrets...)
		return nil
	case <-ctx.Done():
		stream.close()
		return ctx.Err()
	}
}

// do gives an order, and follows it.
func (s *session) do(ctx context.Context, order wire.Order, files []byte, from supply) (wire.Message, *ending, error) {
	// The command interrupts at its own deadline. The worker's is for when it is alone.
	order.Timeout = 24 * time.Hour
	if deadline, has := ctx.Deadline(); has {
		order.Timeout = time.Until(deadline) + wire.HeartbeatInterval
	}
	s.orders++
	return s.follow(ctx, &wire.Message{Type: wire.Do, Number: s.orders, Order: &order, Blob: files}, from)
}

// follow returns the message that ends the last order, which it gives if that is not nil and the
// worker lacks it. When ctx ends the worker is interrupted, and still waited for.
func (s *session) follow(ctx context.Context, order *wire.Message, from supply) (wire.Message, *ending, error) {
	defer s.log.Release()
	for {
		if s.stream == nil {
			if ended, err := s.connect(ctx); ended != nil || err != nil {
				return wire.Message{}, ended, err
			}
		}
		if order != nil && s.welcome.Number < order.Number {
			if ctx.Err() != nil {
				return wire.Message{}, nil, errNotBegun
			}
			_ = s.stream.Send(*order) // listen notices a failure.
		}
		if result, ended := s.listen(ctx, from); ended {
			return result, nil, nil
		}
		s.stream = nil
	}
}

var errNotBegun = errors.New("its Job had not begun")

// listen returns false if the stream ends first.
func (s *session) listen(ctx context.Context, from supply) (wire.Message, bool) {
	for interrupt := ctx.Done(); ; {
		select {
		case <-interrupt:
			interrupt = nil
			_ = s.stream.Send(wire.Message{Type: wire.Interrupt}) // The next stream repeats it.
		case m, open := <-s.stream.messages:
			if !open || m.Type == wire.Done && m.Number >= s.orders {
				return m, open
			}
			s.take(context.WithoutCancel(ctx), m, from)
		}
	}
}

func (s *session) take(ctx context.Context, m wire.Message, from supply) {
	answer := wire.Message{Type: wire.Answer, Number: m.Number}
	var err error
	switch m.Type {
	case wire.Save:
		if err = errors.New("state cannot be saved while only reading"); from.Save != nil {
			err = from.Save(m.Memo)
		}
	case wire.AskLease:
		answer.Lease = &nodes.Lease{}
		*answer.Lease, err = from.lease(ctx)
	case wire.AskSource:
		answer.Blob, err = from.source(ctx)
	default:
		s.pass(m, from.Host)
		return
	}
	if err != nil {
		answer.Text = err.Error()
	}
	_ = s.stream.Send(answer) // listen notices a failure.
}

func (s *session) pass(m wire.Message, to runner.Host) {
	switch {
	case m.Type == wire.Log:
		_, _ = s.log.Write(m.Blob) // A log that cannot be written stops nothing.
	case m.Type == wire.Conceal:
		s.masker.Add(m.Secrets...)
	case m.Type == wire.Progress && to.Progress != nil:
		to.Progress(m.Text)
	case m.Type == wire.Warn && to.Warn != nil:
		to.Warn(m.Text)
	}
}

// close ends the worker and removes the Job, unless that is spared. One that cannot be removed
// ends by itself. It may be repeated.
func (s *session) close(ctx context.Context) {
	if s.closed {
		return
	}
	s.closed = true
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeToTidy)
	defer cancel()
	if s.stream != nil {
		defer s.stream.close()
	}
	if s.counted {
		s.site.change(func() { s.site.running, s.site.idle = s.site.running-1, time.Now() })
	}
	if s.spared {
		s.site.change(func() { delete(s.site.names, s.name) })
		return
	}
	if s.stream != nil {
		_ = s.stream.Send(wire.Message{Type: wire.End})
	}
	if err := s.remove(ctx); err != nil {
		s.site.change(func() {
			delete(s.site.names, s.name)
			s.site.unremoved = fmt.Errorf("finished Jobs are left in the namespace %s, for up to a week: %w", s.namespace, err)
		})
	}
}
