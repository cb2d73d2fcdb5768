// Package kinds registers the drivers.
package kinds

import (
	"github.com/orchestrate/orchestrate/internal/engine"
	"github.com/orchestrate/orchestrate/nodes"
)

// New returns the drivers for one command. None connects to anything until used.
func New() engine.Kinds {
	return engine.Kinds{
		Drivers: map[string]nodes.Driver{},
	}
}
