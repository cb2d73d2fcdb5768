// Package kinds registers the drivers.
package kinds

import (
	"github.com/orchestrate/orchestrate/internal/checks"
	"github.com/orchestrate/orchestrate/internal/job"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/nodes"
	"github.com/orchestrate/orchestrate/nodes/command"
	"github.com/orchestrate/orchestrate/nodes/exports"
	"github.com/orchestrate/orchestrate/nodes/helm"
	"github.com/orchestrate/orchestrate/nodes/imports"
	"github.com/orchestrate/orchestrate/nodes/kops"
	"github.com/orchestrate/orchestrate/nodes/kubernetes"
	"github.com/orchestrate/orchestrate/nodes/kudo"
	"github.com/orchestrate/orchestrate/nodes/kudocontroller"
	"github.com/orchestrate/orchestrate/nodes/terraform"
)

// New returns the drivers for one command. None connects to anything until used.
func New() runner.Kinds {
	pool := kube.NewPool()
	checker := checks.New(pool)
	return runner.Kinds{
		Check:          checker.Check,
		ValidateChecks: checker.Vet,
		ValidateRunner: job.Validate,
		Drivers: map[string]nodes.Driver{
			"command":         command.New(),
			"export":          exports.New(),
			"import":          imports.New(pool),
			"helm":            helm.New(pool),
			"kops":            kops.New(),
			"kubernetes":      kubernetes.New(pool),
			"kudo":            kudo.New(pool),
			"kudo-controller": kudocontroller.New(pool),
			"terraform":       terraform.New(),
		},
	}
}
