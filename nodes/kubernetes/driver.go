// Package kubernetes implements the kind "kubernetes": objects that are written
// in CUE or YAML, and applied server-side.
//
// The memo is the node's inventory: the objects that it may have written, and for
// each whether it was adopted, that is, existed before the node had it. An object
// is listed before it is written, so that none is lost to a crash.
package kubernetes

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// memoVersion 2 added Adopted, Keep and Run to the entries. Version 1 reads as having
// none, and a release that knows only that must not delete by this inventory.
const memoVersion = 2

type driver struct{ kind.Base[memo] }

// New returns the driver, which reaches clusters through the pool.
func New(pool *kube.Pool) nodes.Driver {
	return driver{kind.Base[memo]{Pool: pool, Version: memoVersion}}
}

type memo struct {
	kind.Header
	Objects []objects.Entry `json:"objects"`
}

func namespaceOf(inputs nodes.Values) string {
	name, _ := inputs.Data["namespace"].(string)
	return cmp.Or(name, "default")
}

func newSet(cluster *kube.Cluster, req *nodes.Request) *objects.Set {
	owner := kube.OwnerOf(req)
	return &objects.Set{
		Cluster: cluster, Request: req, Manager: kube.Manager, Namespace: namespaceOf(req.Inputs),
		Labels: owner.Labels(), Reruns: req.Rerun,
		Adopts: func(kube.Ref) bool { return true },
		Recreates: func(wanted *unstructured.Unstructured) bool {
			return wanted.GetAnnotations()[objects.RecreateKey] == "true"
		},
		Owns: func(live *unstructured.Unstructured) (bool, error) {
			what := kube.RefOf(live).String()
			ours, err := owner.Owns(live, what)
			if !ours && err == nil {
				err = refuseManaged(live, what)
			}
			return ours, err
		},
	}
}

// refuseManaged refuses an object that Helm or KUDO would go on rewriting.
func refuseManaged(live *unstructured.Unstructured, what string) error {
	const advice = "change it there, or use another name"
	if release := kube.ReleaseOf(live); release != "" {
		return nodes.Refuse(nil, "%s belongs to the Helm release %s: %s", what, release, advice)
	}
	owner := metav1.GetControllerOf(live)
	if owner != nil && owner.Kind == "Instance" && strings.HasPrefix(owner.APIVersion, "kudo.dev/") {
		return nodes.Refuse(nil, "%s belongs to the KUDO Instance %s: %s", what, owner.Name, advice)
	}
	return nil
}

func outputs(values nodes.Values, req *nodes.Request) nodes.Values {
	values.Data["namespace"] = namespaceOf(req.Inputs)
	return kube.WithClusterOutput(values, req)
}
