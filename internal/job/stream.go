package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/orchestrate/orchestrate/internal/job/wire"
)

// A stream is one connection to a worker, through the API server and the kubelet. Nothing
// that passes through it is stored by either.
type stream struct {
	*wire.Conn
	// messages is closed when the connection ends, and err then says why.
	messages chan wire.Message
	err      error
	close    context.CancelFunc
}

// A watchedReader calls heard whenever something arrives.
type watchedReader struct {
	io.Reader
	heard func()
}

func (r watchedReader) Read(p []byte) (int, error) {
	defer r.heard()
	return r.Reader.Read(p)
}

// openStream runs the relay in a pod. The stream outlasts ctx, so that an interrupt can be passed on.
func (h handle) openStream(ctx context.Context, pod string) (*stream, error) {
	executor, err := h.executor(ctx, pod)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stdin, toPod := io.Pipe()
	fromPod, stdout := io.Pipe()
	silence := time.AfterFunc(wire.LongestSilence, cancel)
	s := &stream{messages: make(chan wire.Message, 64), close: cancel}
	s.Conn = wire.NewConn(watchedReader{fromPod, func() { silence.Reset(wire.LongestSilence) }}, toPod)
	go func() {
		var said strings.Builder
		err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: &said})
		if err != nil && ctx.Err() == nil {
			err = fmt.Errorf("%w %s", err, strings.TrimSpace(said.String()))
		}
		err = errors.Join(err, io.EOF)
		_, _ = stdin.CloseWithError(err), stdout.CloseWithError(err)
	}()
	go s.read(ctx, func() { silence.Stop(); _ = fromPod.Close() })
	go s.beat(ctx)
	return s, nil
}

func (h handle) executor(ctx context.Context, pod string) (remotecommand.Executor, error) {
	config, err := h.cluster.Login(ctx)
	if err != nil {
		return nil, err
	}
	url := h.cluster.Typed.CoreV1().RESTClient().Post().Namespace(h.namespace).Resource("pods").Name(pod).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{
			Container: container, Command: []string{"orchestrate", "worker", "--relay"}, Stdin: true, Stdout: true, Stderr: true,
		}, scheme.ParameterCodec).URL()
	websocket, err := remotecommand.NewWebSocketExecutor(config, http.MethodGet, url.String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, url)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}

func (s *stream) read(ctx context.Context, done func()) {
	defer close(s.messages)
	defer s.close()
	defer done()
	for {
		var m wire.Message
		if m, s.err = s.Receive(); s.err != nil {
			return
		}
		if m.Type == wire.Heartbeat {
			continue
		}
		select {
		case s.messages <- m:
		case <-ctx.Done():
			s.err = ctx.Err()
			return
		}
	}
}

func (s *stream) beat(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wire.HeartbeatInterval):
			_ = s.Send(wire.Message{Type: wire.Heartbeat}) // read notices a failure.
		}
	}
}
