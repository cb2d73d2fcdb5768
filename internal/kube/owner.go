package kube

import (
	"maps"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// These keys mark what a node owns. The labels hold a label-safe form of the
// environment's name and the node's ID; the annotations hold the exact names.
const (
	EnvironmentKey = "orchestrate/environment"
	NodeKey        = "orchestrate/node"
)

// An Owner is a node, as the objects that it made record it.
type Owner struct{ Environment, Node, ID string }

// OwnerOf returns the Owner for a request.
func OwnerOf(req *nodes.Request) Owner { return Owner{req.Environment, req.Node, req.ID} }

// Labels returns the labels that mark an object as the owner's. They stay the
// same when the node is renamed.
func (o Owner) Labels() map[string]string {
	return map[string]string{EnvironmentKey: LabelValue(o.Environment), NodeKey: LabelValue(o.ID)}
}

// Annotations returns the owner's names, for people to read.
func (o Owner) Annotations() map[string]string {
	return map[string]string{EnvironmentKey: o.Environment, NodeKey: o.Node}
}

// Mark adds the owner's labels and annotations to an object.
func (o Owner) Mark(object metav1.Object) {
	object.SetLabels(merged(object.GetLabels(), o.Labels()))
	object.SetAnnotations(merged(object.GetAnnotations(), o.Annotations()))
}

func merged(base, extra map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, extra)
	return all
}

// MarkedOwner returns the owner that an object's marks name, if it has them.
func MarkedOwner(object metav1.Object) (Owner, bool) {
	labels, names := object.GetLabels(), merged(object.GetLabels(), object.GetAnnotations())
	return Owner{names[EnvironmentKey], names[NodeKey], labels[NodeKey]}, labels[NodeKey] != "" && labels[EnvironmentKey] != ""
}

// Owns reports true for an object of the owner's, and false for one that no
// node owns, which may be adopted. Another node's object is a Refusal, in
// which what names the object.
func (o Owner) Owns(object metav1.Object, what string) (bool, error) {
	switch other, marked := MarkedOwner(object); {
	case !marked:
		return false, nil
	case object.GetLabels()[EnvironmentKey] != LabelValue(o.Environment):
		return false, nodes.Refuse(nil, "%s belongs to environment %q (node %q): use another name, "+
			"or hand it over by removing its label %s", what, other.Environment, other.Node, NodeKey)
	case other.ID != LabelValue(o.ID) && other.Node != o.Node:
		return false, nodes.Refuse(nil, "%s belongs to node %q: if this is that node renamed, set movedFrom: %[2]q; "+
			"otherwise use another name, or hand it over by removing its label %s", what, other.Node, NodeKey)
	}
	return true, nil
}

// Helm marks the objects of a release with this label and these annotations.
const (
	ManagedByKey        = "app.kubernetes.io/managed-by"
	ReleaseNameKey      = "meta.helm.sh/release-name"
	ReleaseNamespaceKey = "meta.helm.sh/release-namespace"
)

// ReleaseOf returns "namespace/name" of the Helm release that owns an object, if one does.
func ReleaseOf(object metav1.Object) string {
	annotations := object.GetAnnotations()
	if annotations[ReleaseNameKey] == "" {
		return ""
	}
	return annotations[ReleaseNamespaceKey] + "/" + annotations[ReleaseNameKey]
}

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// LabelValue returns text if it is a valid label value, and otherwise a valid
// one that resembles it and that no other text gives.
func LabelValue(text string) string {
	if text != "" && len(validation.IsValidLabelValue(text)) == 0 {
		return text
	}
	stem := notInLabel.ReplaceAllString(text, "-")
	return strings.TrimLeft(stem[:min(len(stem), 46)]+"-"+data.Digest([]byte(text))[:16], "._-")
}
