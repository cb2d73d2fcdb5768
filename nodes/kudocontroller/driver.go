// Package kudocontroller implements the kind "kudo-controller": an installation
// of KUDO 0.19.0.
//
// KUDO's own installer uses API versions that Kubernetes has removed. This one
// makes objects of the same names, so either can take over from the other.
//
// An installation is those objects for one namespace, and the manager is its
// StatefulSet. The memo's inventory lists the objects that the node may have written.
//
// An installation whose manager ran before the node had it is adopted as a whole, and
// kept or destroyed as one, since a part of it is of no use. Otherwise only CRDs, an
// account and its binding that existed before count as adopted, each by itself.
package kudocontroller

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// claim stands for the whole installation, of which a cluster can have only one.
const claim = "KUDO's controller"

type driver struct{ kind.Base[memo] }

// New returns the driver.
func New(pool *kube.Pool) nodes.Driver {
	return &driver{kind.Base[memo]{Pool: pool, Version: memoVersion}}
}

type inputs struct {
	Namespace      string `json:"namespace"`
	Image          string `json:"image"`
	ServiceAccount string `json:"serviceAccount"`
	// Restricted is nil if the file leaves it to the image and the cluster.
	Restricted       *bool               `json:"restricted"`
	NodeSelector     map[string]string   `json:"nodeSelector"`
	Tolerations      []corev1.Toleration `json:"tolerations"`
	ImagePullSecrets []string            `json:"imagePullSecrets"`
}

func decode(values nodes.Values) (in inputs, err error) {
	if err := values.Decode(&in); err != nil {
		return in, nodes.Refuse(nil, "malformed inputs: %v", err)
	}
	return in, nil
}

const memoVersion = 2

type memo struct {
	kind.Header
	Objects []objects.Entry `json:"objects"`
	// Namespaces is what version 1 had in place of Objects: those with an installation.
	Namespaces []string `json:"namespaces,omitempty"`
}

func (m memo) inventory() []objects.Entry {
	entries := m.Objects
	for _, namespace := range m.Namespaces {
		for _, ref := range installationIn(namespace).refs() {
			if !lists(entries, ref) {
				entries = append(entries, objects.Entry{Ref: ref})
			}
		}
	}
	return entries
}

func lists(inventory []objects.Entry, ref kube.Ref) bool {
	return slices.ContainsFunc(inventory, func(entry objects.Entry) bool { return entry.Ref == ref })
}

func newSet(cluster *kube.Cluster, req *nodes.Request) *objects.Set {
	owner := kube.OwnerOf(req)
	return &objects.Set{
		Cluster: cluster, Request: req, Manager: kube.Manager, Labels: owner.Labels(),
		SparesUsedCRDs: true, AwaitsPods: true,
		Owns: func(live *unstructured.Unstructured) (bool, error) {
			ours, err := owner.Owns(live, "")
			if err != nil {
				err = refuseTaken(req, live)
			}
			return ours, err
		},
	}
}

// refuseTaken advises differently from other kinds, since KUDO can have no other name.
func refuseTaken(req *nodes.Request, object *unstructured.Unstructured) error {
	other, _ := kube.MarkedOwner(object)
	if other.Environment == req.Environment {
		return nodes.Refuse(nil, "KUDO in this cluster belongs to node %q: "+
			"if this is that node renamed, set movedFrom: %[1]q", other.Node)
	}
	return nodes.Refuse(nil, "KUDO in this cluster belongs to environment %q (node %q), "+
		"and a cluster can have only one: to share it, remove this node and give its `cluster` to the kudo nodes; "+
		"to take it over, remove the label %s from its objects", other.Environment, other.Node, kube.NodeKey)
}
