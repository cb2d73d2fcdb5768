// Package checks makes single attempts at the conditions in a node's `checks`.
// Retrying is the engine's job.
package checks

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	defaultTimeout     = 10 * time.Second
	defaultExecTimeout = time.Minute
	// quotedBytes is how much of an answer an error repeats.
	quotedBytes = 400
)

// A Runner runs checks. It may be used from many goroutines.
type Runner struct{ pool *kube.Pool }

// New returns a Runner whose Kubernetes checks use the pool.
func New(pool *kube.Pool) *Runner { return &Runner{pool} }

// spec is a value of #Check.
type spec struct {
	HTTP       *httpCheck   `json:"http"`
	TCP        *tcpCheck    `json:"tcp"`
	Exec       *execCheck   `json:"exec"`
	Kubernetes *objectCheck `json:"kubernetes"`
	Timeout    string       `json:"timeout"`
}

// A probe is one kind of check.
type probe interface {
	fmt.Stringer
	validate() error
	try(ctx context.Context, req *nodes.Request) error
}

// Vet reports what is wrong in the field "checks" of some values, offline. Of a check
// that is partly unknown it refuses only a secret on a command line.
func (r *Runner) Vet(all nodes.Values) error {
	var errs []error
	list, _ := all.Data["checks"].([]any)
	for i, entry := range list {
		at := nodes.Path{"checks", strconv.Itoa(i)}
		command := data.Below(at, "exec", "command")
		if _, isExec := all.Get(command...); isExec && all.IsSecret(command...) {
			errs = append(errs, nodes.Refuse(command,
				"a secret in a check's command would show in the process list; pass it in `exec.env`"))
		} else if err := kube.RefuseSecretArguments(all, data.Below(at, "kubernetes", kube.Field)); err != nil {
			errs = append(errs, err)
		} else if check, ok := entry.(map[string]any); ok && all.IsKnown(at...) {
			if err := r.Validate(check); err != nil {
				errs = append(errs, nodes.Refuse(at, "%v", err))
			}
		}
	}
	return errors.Join(errs...)
}

// Validate reports, offline and as a Refusal, what is malformed in a check
// whose fields are all known.
func (r *Runner) Validate(check map[string]any) error {
	_, _, err := r.parse(check)
	return err
}

// Check makes one bounded attempt. The error names the check and gives its
// answer; it is a Refusal if trying again cannot help.
func (r *Runner) Check(ctx context.Context, req *nodes.Request, check map[string]any) error {
	p, timeout, err := r.parse(check)
	if err != nil {
		return err
	}
	attempt, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = p.try(attempt, req)
	switch {
	case err == nil, errors.As(err, new(*nodes.Refusal)):
		return err
	case attempt.Err() != nil && ctx.Err() == nil:
		return fmt.Errorf("%s: no answer within %s", p, timeout)
	}
	return fmt.Errorf("%s: %w", p, err)
}

func (r *Runner) parse(check map[string]any) (probe, time.Duration, error) {
	var s spec
	if err := (nodes.Values{Data: check}).Decode(&s); err != nil {
		return nil, 0, refuse("malformed check: %v", err)
	}
	var probes []probe
	timeout := defaultTimeout
	if s.HTTP != nil {
		probes = append(probes, s.HTTP)
	}
	if s.TCP != nil {
		probes = append(probes, s.TCP)
	}
	if s.Exec != nil {
		probes, timeout = append(probes, s.Exec), defaultExecTimeout
	}
	if s.Kubernetes != nil {
		s.Kubernetes.pool = r.pool
		probes = append(probes, s.Kubernetes)
	}
	if len(probes) != 1 {
		return nil, 0, refuse("a check needs exactly one of http, tcp, exec and kubernetes")
	}
	if s.Timeout != "" {
		var err error
		if timeout, err = time.ParseDuration(s.Timeout); err != nil || timeout <= 0 {
			return nil, 0, refuse("a check's timeout must be a positive duration such as \"30s\", not %q", s.Timeout)
		}
	}
	return probes[0], timeout, probes[0].validate()
}

func refuse(format string, args ...any) error {
	return nodes.Refuse(nodes.Path{"checks"}, format, args...)
}

// excerpt shortens an answer for an error. It cuts between words, since half
// a secret would escape masking.
func excerpt(text string) string {
	text = strings.TrimSpace(text)
	if len(text) <= quotedBytes {
		return text
	}
	return text[:max(0, strings.LastIndexAny(text[:quotedBytes], " \n"))] + " …"
}
