package kube

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// ValidateNamespace checks a node's input "namespace", if it has one.
func ValidateNamespace(req *nodes.Request) error {
	if name, ok := req.Inputs.Data["namespace"].(string); ok && len(validation.IsDNS1123Label(name)) > 0 {
		return nodes.Refuse(nodes.Path{"namespace"}, "%q is not a namespace's name: use at most 63 lower-case letters, digits and dashes", name)
	}
	return nil
}

// HasNamespace reports whether a namespace exists.
func (c *Cluster) HasNamespace(ctx context.Context, name string) (bool, error) {
	_, err := c.Typed.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return false, nil
	case err == nil, apierrors.IsForbidden(err): // Whoever may not read it could not create it.
		return true, nil
	}
	return false, fmt.Errorf("reading namespace %s: %w", name, err)
}

// EnsureNamespace creates a namespace if it is missing. Such a namespace is
// labelled with the environment but belongs to no node, since others may come
// to share it, and so it is never deleted.
func (c *Cluster) EnsureNamespace(ctx context.Context, req *nodes.Request, name string) error {
	return Retry(ctx, req, func() error {
		if exists, err := c.HasNamespace(ctx, name); exists || err != nil {
			return err
		}
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{EnvironmentKey: LabelValue(req.Environment)},
		}}
		_, err := c.Typed.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{FieldManager: Manager})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("creating namespace %s: %w", name, err)
		}
		return nil
	})
}
