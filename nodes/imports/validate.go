package imports

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// Validate checks that the node names one source.
func (d *driver) Validate(_ context.Context, req *nodes.Request) (nodes.Declaration, error) {
	declaration := nodes.Declaration{AlwaysPlanned: true}
	n, err := d.newNode(req)
	given := data.Fields(req.Inputs, fromField)
	if err != nil || len(given) == 0 && !req.Inputs.IsKnown(fromField) {
		return declaration, err
	}
	hasCluster, at := slices.Contains(data.Fields(req.Inputs), kube.Field), nodes.Path{fromField}
	switch only := strings.Join(given, " "); {
	case only == "kubernetes" && !hasCluster:
		err = nodes.Refuse(at, "from.kubernetes needs a `cluster` beside `from`")
	case only == "kubernetes":
		err = errors.Join(kube.Validate(req), refuseSecrets(req))
	case hasCluster:
		err = nodes.Refuse(nodes.Path{kube.Field}, "only from.kubernetes is read in a cluster; remove `cluster`")
	case only == "terraform":
		err = n.validateState()
	case !slices.Contains(given, "environment") || !slices.Contains(given, "export") ||
		slices.Contains(given, "terraform") || slices.Contains(given, "kubernetes"):
		err = nodes.Refuse(at, "from needs either environment and export, or terraform, or kubernetes")
	default:
		declaration.Registers = n.Register == nil || *n.Register
		err = errors.Join(refuseSecrets(req), n.validateExport())
	}
	return declaration, err
}

func refuseSecrets(req *nodes.Request) error {
	if req.Inputs.IsSecret(fromField) {
		return nodes.Refuse(nodes.Path{fromField}, "from is shown in plans, so it cannot be made from a secret")
	}
	return nil
}
