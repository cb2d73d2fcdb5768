package kube

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 2 * time.Second
)

// IsTransient reports whether an error may pass by itself: the API server or a
// webhook cannot be reached, is overloaded, or gives an inconclusive answer. A
// rejection is not transient.
func IsTransient(err error) bool {
	if err == nil || errors.As(err, new(credentialError)) || errors.As(err, new(*nodes.Refusal)) {
		return false
	}
	if errors.As(err, new(inconclusiveError)) {
		return true
	}
	if status := new(apierrors.StatusError); errors.As(err, &status) {
		return isTransientStatus(status)
	}
	if operation := new(net.OpError); errors.As(err, &operation) {
		return operation.Op != "remote error" // That one is a TLS alert.
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) || utilnet.IsTimeout(err) ||
		strings.Contains(err.Error(), "http2: ")
}

func isTransientStatus(status *apierrors.StatusError) bool {
	switch status.ErrStatus.Code {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	case http.StatusConflict: // Objects that are made at one time compete to update their quota.
		return strings.Contains(status.ErrStatus.Message, "Operation cannot be fulfilled on resourcequotas")
	case http.StatusInternalServerError:
		// A misspelt field in an apply and a webhook's denial can be a 500 too,
		// but those come without a reason.
		message := status.ErrStatus.Message
		return status.ErrStatus.Reason != "" && !strings.Contains(message, "denied the request") ||
			strings.Contains(message, "etcdserver:") || strings.Contains(message, "rpc error:")
	}
	return false
}

// Retry calls attempt until it returns something other than a transient error,
// or the context ends. It reports each retry as the node's progress.
func Retry(ctx context.Context, req *nodes.Request, attempt func() error) error {
	var last error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := attempt()
		switch {
		case err != nil && last != nil && ctx.Err() != nil:
			return ended(ctx, last)
		case !IsTransient(err) || ctx.Err() != nil:
			return err
		case last == nil || last.Error() != err.Error():
			progress(req, "retrying: "+err.Error())
		}
		last = err
		if !await.Sleep(ctx, pause) {
			return ended(ctx, last)
		}
	}
}

// ended adds why the context ended to an error's chain. It leaves the text alone,
// since the engine says whether the node timed out or was interrupted.
func ended(ctx context.Context, err error) error { return Because(err, context.Cause(ctx)) }

// Because returns an error that reads as err, and that wraps cause as well.
func Because(err, cause error) error { return causedError{err, cause} }

type causedError struct{ err, cause error }

func (e causedError) Error() string   { return e.err.Error() }
func (e causedError) Unwrap() []error { return []error{e.err, e.cause} }

func progress(req *nodes.Request, step string) {
	if req.Progress != nil {
		req.Progress(step)
	}
}
