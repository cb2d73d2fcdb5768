// Package kinds registers the drivers.
package kinds

import (
	"github.com/orchestrate/orchestrate/internal/checks"
	"github.com/orchestrate/orchestrate/internal/engine"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// New returns the drivers for one command. None connects to anything until used.
func New() engine.Kinds {
	pool := kube.NewPool()
	return engine.Kinds{
		Check:   checks.New(pool).Check,
		Drivers: map[string]nodes.Driver{},
	}
}
