package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	explainTimeout = 5 * time.Second
	// explainEvery is how long a wait lasts before it asks why, and before it asks again.
	explainEvery = 5 * time.Second
)

// A Reason says in one line why a pod is not ready, or was not made.
type Reason struct {
	Text string
	// Routine marks a state through which every pod passes.
	Routine bool
}

// An Explainer finds the reasons for a wait. What it cannot read, it leaves out.
type Explainer func(context.Context) []Reason

// Annotate adds every reason to an error, unless the user has interrupted. It is
// meant for after a timeout, so it works although the context has ended.
func (explain Explainer) Annotate(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) || errors.Is(err, context.Canceled) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), explainTimeout)
	defer cancel()
	for _, reason := range explain(ctx) {
		err = fmt.Errorf("%w\n%s", err, reason.Text)
	}
	return err
}

// A troubleWatch knows what holds up a wait, and asks no oftener than explainEvery.
type troubleWatch struct {
	explain Explainer
	asked   time.Time
	trouble string
}

// current returns the first reason that is not routine, or "".
func (w *troubleWatch) current(ctx context.Context) string {
	if w.explain == nil || time.Since(w.asked) < explainEvery {
		return w.trouble
	}
	ctx, cancel := context.WithTimeout(ctx, explainTimeout)
	defer cancel()
	reasons := w.explain(ctx)
	w.asked, w.trouble = time.Now(), ""
	if i := slices.IndexFunc(reasons, func(reason Reason) bool { return !reason.Routine }); i >= 0 {
		w.trouble = reasons[i].Text
	}
	return w.trouble
}
