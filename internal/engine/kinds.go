package engine

import (
	"context"
	"errors"
	"io"

	"github.com/orchestrate/orchestrate/nodes"
)

// Kinds is all that the engine knows of the outside world.
type Kinds struct {
	Drivers map[string]nodes.Driver
	// Check makes one attempt at one of a node's checks.
	Check func(ctx context.Context, req *nodes.Request, check map[string]any) error
	// VetChecks examines a node's checks offline. Some of them may be unknown.
	VetChecks func(checks nodes.Values) error
}

// Close releases what the drivers hold.
func (k Kinds) Close() error {
	var errs []error
	for _, driver := range k.Drivers {
		if closer, ok := driver.(io.Closer); ok {
			errs = append(errs, closer.Close())
		}
	}
	return errors.Join(errs...)
}

func (k Kinds) driver(kind string) (nodes.Driver, error) {
	if driver, ok := k.Drivers[kind]; ok {
		return driver, nil
	}
	return nil, nodes.Refuse(nodes.Path{"kind"}, "this release has no kind %q; use the release that made the node", kind)
}
