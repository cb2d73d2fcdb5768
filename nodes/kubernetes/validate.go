package kubernetes

import (
	"context"
	"errors"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// Validate reads the objects, and claims those whose names are known.
func (d driver) Validate(_ context.Context, req *nodes.Request) (nodes.Declaration, error) {
	wanted, declaration, err := load(req)
	declaration.Outputs = []string{kube.Field, "namespace", objects.Output}
	declaration.Within, declaration.Reruns = kube.Field, true
	var placed []*objects.Object
	for _, object := range wanted {
		if objects.PlaceOffline(object, namespaceOf(req.Inputs), req.Inputs.IsKnown("namespace")) {
			placed = append(placed, object)
		}
	}
	distinct, differing := objects.Distinct(placed)
	for _, object := range distinct {
		declaration.Claims = append(declaration.Claims, kube.RefOf(object.Unstructured).Claim())
	}
	for _, object := range differing {
		// Files have an order, in which the last counts. What is in CUE has none to speak of.
		if object.Origin[0] == "objects" {
			err = errors.Join(err, nodes.Refuse(object.Origin, "%s is declared twice: remove one", kube.RefOf(object.Unstructured)))
		}
	}
	return declaration, errors.Join(kube.Validate(req), kube.ValidateNamespace(req), objects.ValidateIgnore(req), err)
}
