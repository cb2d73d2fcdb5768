// Package kudocontroller implements the kind "kudo-controller": an installation
// of KUDO 0.19.0.
//
// KUDO's own installer uses API versions that Kubernetes has removed. This one
// makes objects of the same names, so either can take over from the other.
package kudocontroller

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// claim stands for the whole installation, of which a cluster can have only one.
const claim = "KUDO's controller"

type driver struct{ pool *kube.Pool }

// New returns the driver.
func New(pool *kube.Pool) nodes.Driver { return &driver{pool} }

type inputs struct {
	Namespace      string `json:"namespace"`
	Image          string `json:"image"`
	ServiceAccount string `json:"serviceAccount"`
}

const memoVersion = 1

type memo struct {
	Version int           `json:"version"`
	Cluster kube.Identity `json:"cluster"`
	// Namespaces lists the present one, then any former ones that still hold objects.
	Namespaces []string `json:"namespaces"`
}

// A node is the subject of one call to the driver.
type node struct {
	req     *nodes.Request
	inputs  inputs
	memo    memo
	cluster *kube.Cluster
}

func decode(req *nodes.Request) (*node, error) {
	n := &node{req: req}
	if err := req.Inputs.Decode(&n.inputs); err != nil {
		return nil, nodes.Refuse(nil, "malformed inputs: %v", err)
	}
	return n, data.ReadMemo(req, memoVersion, &n.memo)
}

// Validate checks the names.
func (d *driver) Validate(_ context.Context, req *nodes.Request) (nodes.Declaration, error) {
	declaration := nodes.Declaration{Outputs: []string{kube.Field}, Claims: []string{claim}, Within: kube.Field}
	problems := []error{kube.Validate(req)}
	check := func(field string, faults func(string) []string) {
		value, _ := req.Inputs.Get(field)
		if text, ok := value.(string); ok && len(faults(text)) > 0 {
			problems = append(problems, nodes.Refuse(nodes.Path{field}, "%s %q: %s", field, text, faults(text)[0]))
		}
	}
	check("namespace", validation.IsDNS1123Label)
	check("serviceAccount", validation.IsDNS1123Subdomain)
	check("image", func(image string) []string {
		if image == "" || strings.ContainsAny(image, " \t\n") {
			return []string{"expected a name such as kudobuilder/controller:v0.19.0"}
		}
		return nil
	})
	return declaration, errors.Join(problems...)
}
