package cli

import (
	"context"
	"fmt"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/run"
)

// prepare returns what a `plan` or an `up` works with: today's environment, or that of the
// revision in options. done must be called unless there is an error.
func (c *console) prepare(ctx context.Context, path string, options run.Options) (config run.Config, done func(), err error) {
	if options.Revision == 0 {
		env, err := c.load(ctx, path)
		return c.config(env, options), func() {}, err
	}
	// The edit that is to be undone may have broken today's nodes.
	today, err := graph.Load(path, graph.Options{Tags: c.tags})
	if err != nil && today == nil {
		if today, err = graph.LoadState(path, graph.Options{Tags: c.tags}); err != nil {
			return config, nil, fmt.Errorf("--revision needs today's `name` and `state`, to find the history:\n%w", err)
		}
		c.say("warning: today's nodes have errors, so only state says which are protected or need approval, and none is paused")
	} else if err != nil {
		c.say("warning: some of today's nodes have errors, so only state says whether those are protected or need approval, and none of them is paused")
	}
	restored, err := run.Restore(ctx, today, options.Revision)
	if err != nil {
		return config, nil, err
	}
	for _, note := range restored.Notes {
		c.say("%s", note)
	}
	config = c.config(restored.Env, options)
	config.Restored = restored
	return config, func() { _ = restored.Close() }, nil // It is only a temporary copy.
}
