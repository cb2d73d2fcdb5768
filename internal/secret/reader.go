// Package secret reads secrets from where they live.
//
// A local secret is a variable or a file, which costs nothing to read. Any other is
// fetched, from a program or a service that may ask for a key or leave an audit
// trail. So that is done once, and only on request.
package secret

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	maxSize = 1 << 20
	// fetchTimeout leaves time to touch a hardware key or to log in.
	fetchTimeout = 2 * time.Minute
)

// A Reader reads the secrets of one environment. It is safe for concurrent use. Nil
// reads none.
type Reader struct {
	env *graph.Env
	// conceal is told each value before anything else can see it.
	conceal func(secrets ...string)
	fetches bool

	// documents are what programs and services gave, which several secrets may share.
	documents await.Once[string, outcome]

	mu     sync.Mutex
	known  map[string]string
	failed map[string]error
}

type outcome struct {
	text string
	err  error
}

// NewReader reads the local secrets at once: a child program may print a variable that
// no selected node refers to. Their errors wait for Need. Without fetches, Need leaves
// the other secrets unknown.
func NewReader(env *graph.Env, conceal func(secrets ...string), fetches bool) *Reader {
	r := &Reader{env: env, conceal: conceal, fetches: fetches, known: map[string]string{}, failed: map[string]error{}}
	for name, source := range env.Secrets {
		if isLocal(source) {
			value, err := ReadLocal(env.Dir, source)
			_ = r.note(name, value, err)
		}
	}
	return r
}

// Known returns the secrets that have been read. The map never changes.
func (r *Reader) Known() map[string]string {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known
}

// Need fetches those of the named secrets that have not been, one at a time, since a
// program may ask for something. The error is for all that cannot be read. A name that
// the environment lacks is passed over.
func (r *Reader) Need(ctx context.Context, names ...string) error {
	if r == nil {
		return nil
	}
	var errs []error
	for _, name := range data.Union(names) {
		source, declared := r.env.Secrets[name]
		done, err := r.result(name)
		if declared && !done && r.fetches {
			value, fetchErr := r.fetch(ctx, source)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			err = r.note(name, value, fetchErr)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// CheckLocal is Need that fetches nothing.
func (r *Reader) CheckLocal(names ...string) error {
	var errs []error
	for _, name := range data.Union(names) {
		_, err := r.result(name)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (r *Reader) result(name string) (done bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, known := r.known[name]
	return known || r.failed[name] != nil, r.failed[name]
}

func (r *Reader) note(name, value string, err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.failed[name] = &graph.Error{Pos: r.env.Secrets[name].Pos, Message: fmt.Sprintf("secret %q: %v", name, err)}
		return r.failed[name]
	}
	r.conceal(value)
	r.known = maps.Clone(r.known)
	r.known[name] = value
	return nil
}

func (r *Reader) fetch(ctx context.Context, s graph.Secret) (string, error) {
	switch {
	case s.Exec != nil:
		text, err := r.document(ctx, s.Exec, func(ctx context.Context) (string, error) { return run(ctx, r.env.Dir, *s.Exec) })
		return pick(withoutNewline(text), nil, err)
	case s.SOPS != nil:
		decrypt := sopsCommand(r.env.Dir, *s.SOPS)
		text, err := r.document(ctx, decrypt, func(ctx context.Context) (string, error) { return runSOPS(ctx, r.env.Dir, decrypt) })
		return pick(text, s.SOPS.Key, err)
	case s.SecretsManager != nil:
		return r.fromAWS(ctx, "Secrets Manager", *s.SecretsManager, secretValue)
	}
	return r.fromAWS(ctx, "Systems Manager", *s.SSM, parameterValue)
}

// document calls get once for each address, even if it fails.
func (r *Reader) document(ctx context.Context, address any, get func(context.Context) (string, error)) (string, error) {
	found, err := r.documents.Get(data.Text(address), func() (found outcome, _ error) {
		limited, cancel := context.WithTimeout(ctx, fetchTimeout)
		defer cancel()
		switch found.text, found.err = get(limited); {
		case found.err != nil && limited.Err() != nil:
			found.err = fmt.Errorf("there was no answer in %s: %w", fetchTimeout, found.err)
		case len(found.text) > maxSize:
			found = outcome{err: fmt.Errorf("it is larger than the limit of %d MiB", maxSize>>20)}
		}
		return found, ctx.Err()
	})
	return found.text, errors.Join(err, found.err)
}

// pick returns the value at a key of a JSON document, a struct or a list as JSON. It
// passes on an error in getting the document, and names no key that was not asked for.
func pick(text string, key graph.KeyPath, err error) (string, error) {
	if err != nil {
		return "", err
	}
	if len(key) > 0 {
		if text, err = valueAt(text, nodes.Path(key)); err != nil {
			return "", err
		}
	}
	if text == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
}

func valueAt(text string, key nodes.Path) (string, error) {
	var document nodes.Values
	if data.Unmarshal([]byte(text), &document.Data) != nil {
		return "", fmt.Errorf("it is not a JSON object, so it has no key %s; leave out `key`", key)
	}
	switch value, found := document.Get(key...); value := value.(type) {
	case nil:
		if found {
			return "", nil
		}
		return "", fmt.Errorf(`it has no key %s; write a key that holds a dot in a list, as ["tls.key"]`, key)
	case string:
		return value, nil
	default:
		return data.Text(value), nil
	}
}
