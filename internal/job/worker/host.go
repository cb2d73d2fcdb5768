package worker

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/job/wire"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/nodes"
)

// A host stands in for the command towards a driver. It masks nothing: the command does that.
type host struct {
	link  *link
	leave func(wire.Outcome) bool
	// inText and inMemo turn the pod's paths into the command's.
	inText, inMemo *strings.Replacer

	mu sync.Mutex
	// lent are the state store's credentials, as last given.
	lent *nodes.Lease
}

func (h *host) reword(text string) string { return h.inText.Replace(text) }

func (h *host) progress(step string) {
	h.link.say(wire.Message{Type: wire.Progress, Text: h.reword(step)})
}
func (h *host) warn(text string) { h.link.say(wire.Message{Type: wire.Warn, Text: h.reword(text)}) }

// Add and Learn implement runner.Masker.
func (h *host) Add(secrets ...string)                   { h.link.conceal(secrets...) }
func (h *host) Learn(outputs nodes.Values) nodes.Values { return outputs }

// Of, Write and Release implement runner.LogSet and runner.Log.
func (h *host) Of(string) runner.Log { return h }
func (h *host) Release()             {}

func (h *host) Write(text []byte) (int, error) {
	h.link.write(text)
	return len(text), nil
}

// save has the command store a memo. Without the command, the pod's log holds it for the next run.
func (h *host) save(memo json.RawMessage) error {
	memo = json.RawMessage(h.inMemo.Replace(string(memo)))
	answer, answered := h.link.ask(wire.Message{Type: wire.Save, Memo: memo})
	if !answered {
		h.leave(wire.Outcome{Memo: memo}) // If it is too large, the worker waits for a command to take it.
	}
	return errorIn(answer)
}

func errorIn(answer wire.Message) error {
	if answer.Text == "" {
		return nil
	}
	return errors.New(answer.Text)
}

// insist asks until a command answers.
func (h *host) insist(ctx context.Context, question wire.Type) (wire.Message, error) {
	for {
		if answer, answered := h.link.ask(wire.Message{Type: question}); answered {
			return answer, errorIn(answer)
		}
		if h.link.aloneFor() > patience || !await.Sleep(ctx, time.Second) {
			return wire.Message{}, errors.New("the command that started the Job is gone")
		}
	}
}

func (h *host) source(ctx context.Context, _ string) ([]byte, error) {
	answer, err := h.insist(ctx, wire.AskSource)
	return answer.Blob, err
}

// lease makes do with the last credentials while no command is attached.
func (h *host) lease(ctx context.Context) (nodes.Lease, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	answer, answered := h.link.ask(wire.Message{Type: wire.AskLease})
	err := errorIn(answer)
	if !answered && h.lent == nil {
		answer, err = h.insist(ctx, wire.AskLease)
	}
	if err != nil {
		return nodes.Lease{}, err
	}
	if answer.Lease != nil {
		h.lent = answer.Lease
	}
	return *h.lent, nil
}

func (h *host) storage(store wire.Store, bundle string) (s nodes.Storage, err error) {
	s = nodes.Storage{
		Bucket: store.Bucket, Prefix: store.Prefix, Region: store.Region, Endpoint: store.Endpoint,
		Encryption: store.Encryption, KMSKeyID: store.KMSKeyID, FIPS: store.FIPS, Lease: h.lease,
		Credentials: func(ctx context.Context) (id, secret, token string, err error) {
			lease, err := h.lease(ctx)
			return lease.ID, lease.Secret, lease.Token, err
		},
	}
	if store.Authorities != nil {
		s.CABundle, err = bundle, localfs.Write(bundle, store.Authorities)
	}
	return s, err
}
