package kube

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	// resync covers what no watch reports, such as a kind that may not be watched.
	resync = 3 * time.Second
	// pace is the least time from one look to the next, which folds a burst of events.
	pace = 10 * time.Millisecond
)

// A Watch selects objects of one kind whose changes are worth another look.
// Namespace, Name and Labels narrow it, and may each be empty.
type Watch struct {
	Kind            schema.GroupVersionKind
	Namespace, Name string
	Labels          map[string]string
}

// Wait calls look at once, and again whenever a watched object changes, until
// nothing is pending. look reads the cluster afresh and says in one line what
// it still waits for, which becomes the node's progress and, when the context
// ends, the error. An error from look ends the wait unless it is transient, so
// a wait outlasts a restart of the API server.
func (c *Cluster) Wait(ctx context.Context, req *nodes.Request, watches []Watch, look func(context.Context) (pending string, err error)) error {
	return c.WaitForPods(ctx, req, watches, nil, look)
}

// WaitForPods is Wait for something that needs pods. Once it has lasted a while, its
// progress says what holds them up, so that nobody has to sit out the timeout to learn it.
func (c *Cluster) WaitForPods(
	ctx context.Context, req *nodes.Request, watches []Watch, explain Explainer, look func(context.Context) (pending string, err error),
) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	changed := make(chan struct{}, 1)
	last, shown, trouble := "the cluster", "the cluster", troubleWatch{explain: explain, asked: time.Now()}
	for first := true; ; first = false {
		began := time.Now()
		pending, err := look(ctx)
		switch {
		case err == nil && pending == "":
			return nil
		case err != nil && ctx.Err() != nil:
			pending = last
		case IsTransient(err):
			pending = "the cluster: " + err.Error()
		case err != nil:
			return err
		}
		if last = pending; err == nil {
			pending = joinWords(pending, trouble.current(ctx))
		}
		if pending != shown && ctx.Err() == nil {
			progress(req, "waiting for "+pending)
			shown = pending
		}
		if first {
			for _, w := range watches {
				go c.notify(ctx, w, changed)
			}
		}
		select {
		case <-changed:
		case <-time.After(resync):
		case <-ctx.Done():
		}
		if ctx.Err() != nil || !await.Sleep(ctx, pace-time.Since(began)) {
			return ended(ctx, errors.New("still waiting for "+last))
		}
	}
}

// notify signals each change until the context ends. A new watch may have
// missed something, a deletion above all, so its start is signalled too.
func (c *Cluster) notify(ctx context.Context, w Watch, changed chan<- struct{}) {
	signal := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if stream, err := c.watch(ctx, w); err == nil {
			signal()
			for range stream.ResultChan() {
				signal()
			}
			stream.Stop()
		}
		if !await.Sleep(ctx, pause) {
			return
		}
	}
}

// watch streams metadata alone, which is enough to tell that something changed.
func (c *Cluster) watch(ctx context.Context, w Watch) (watch.Interface, error) {
	mapping, err := c.Mapper.RESTMapping(w.Kind.GroupKind(), w.Kind.Version)
	if err != nil {
		return nil, err
	}
	client := c.metadata.Resource(mapping.Resource).Namespace(w.Namespace)
	options := metav1.ListOptions{LabelSelector: labels.Set(w.Labels).String()}
	if w.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", w.Name).String()
	} else if now, err := client.List(ctx, metav1.ListOptions{Limit: 1}); err == nil {
		// Without a version to start at, the stream would open with every object that matches.
		options.ResourceVersion = now.ResourceVersion
	}
	return client.Watch(ctx, options)
}
