package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/nodes"
)

// Settle waits for a written inventory, and only then prunes: pods of the old spec may
// still need what has left, and go on running if the new ones never get ready. It calls
// save with all that is still to be listed, whether or not it fails.
func (p *Plan) Settle(ctx context.Context, written []Entry, save func(inventory []Entry, healthy bool) error) (nodes.Values, error) {
	written = slices.Clone(written)
	leaving := Except(p.Leaving(), written)
	values, err := p.set.Await(ctx, written)
	healthy := err == nil
	switch {
	case healthy && len(leaving) > 0:
		if err = p.Prune(ctx, written); err == nil {
			leaving = nil
		}
	case len(leaving) > 0 && !errors.Is(err, context.Canceled):
		err = fmt.Errorf("%w\n%s stays until the rest is healthy; if that is in the way, delete it yourself",
			err, summarize(leaving[0].Ref, len(leaving)))
	}
	return values, errors.Join(err, save(slices.Concat(written, leaving), healthy))
}
