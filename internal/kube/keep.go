package kube

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// Either of these annotations marks an object that no kind deletes.
const (
	KeepKey     = "orchestrate/keep"
	HelmKeepKey = "helm.sh/resource-policy"
)

// MarkedKeep reports whether an object has one of the annotations that keep it.
func MarkedKeep(object metav1.Object) bool {
	annotations := object.GetAnnotations()
	return annotations[KeepKey] == "true" || strings.EqualFold(strings.TrimSpace(annotations[HelmKeepKey]), "keep")
}

// IsDisowned reports whether an object was a node's and has outlived it: it still
// names an environment, but no node.
func IsDisowned(object metav1.Object) bool {
	labels := object.GetLabels()
	return labels[EnvironmentKey] != "" && object.GetAnnotations()[EnvironmentKey] != "" && labels[NodeKey] == ""
}

// Disown lets an object outlive its node. Any node may then adopt it, and neither
// its namespace, its CRD nor the garbage collector takes it along with another.
func (c *Cluster) Disown(ctx context.Context, req *nodes.Request, seen *unstructured.Unstructured) error {
	err := Retry(ctx, req, func() error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			live, err := c.getSame(ctx, RefOf(seen), seen.GetUID())
			if live == nil {
				return err
			}
			return c.disown(ctx, req, live)
		})
	})
	if err != nil {
		return fmt.Errorf("marking %s as kept: %w", RefOf(seen), err)
	}
	return nil
}

func (c *Cluster) disown(ctx context.Context, req *nodes.Request, live *unstructured.Unstructured) error {
	owners, err := c.unmanagedOwners(ctx, live)
	if err != nil {
		return err
	}
	metadata := map[string]any{
		"labels":      map[string]any{NodeKey: nil, EnvironmentKey: LabelValue(req.Environment)},
		"annotations": map[string]any{NodeKey: nil, EnvironmentKey: req.Environment},
	}
	if len(owners) < len(live.GetOwnerReferences()) {
		metadata["ownerReferences"], metadata["resourceVersion"] = owners, live.GetResourceVersion()
	} else if live.GetLabels()[NodeKey] == "" && (MarkedKeep(live) || IsDisowned(live)) {
		return nil
	}
	patch := client.RawPatch(types.MergePatchType, []byte(data.Text(map[string]any{"metadata": metadata})))
	return c.Client.Patch(ctx, live, patch)
}

// unmanagedOwners returns an object's owner references without those to what a node
// may delete: its own objects, a Helm release's and a KUDO Instance's.
func (c *Cluster) unmanagedOwners(ctx context.Context, of *unstructured.Unstructured) ([]metav1.OwnerReference, error) {
	var others []metav1.OwnerReference
	for _, reference := range of.GetOwnerReferences() {
		ref := Ref{reference.APIVersion, reference.Kind, of.GetNamespace(), reference.Name}
		owner, err := c.getSame(ctx, ref, reference.UID)
		switch {
		case apierrors.IsForbidden(err):
			others = append(others, reference)
		case err != nil:
			return nil, err
		case owner != nil && !isManaged(owner):
			others = append(others, reference)
		}
	}
	return others, nil
}

func isManaged(object *unstructured.Unstructured) bool {
	_, marked := MarkedOwner(object)
	isKUDOs := object.GetLabels()["heritage"] == "kudo" || RefOf(object).Is("kudo.dev", "Instance")
	return marked || ReleaseOf(object) != "" || isKUDOs
}
