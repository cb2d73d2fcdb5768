package kudocontroller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

const namesShown = 5

// Delete removes the installation, unless an Instance still needs it.
func (d *driver) Delete(ctx context.Context, req *nodes.Request) error {
	n, err := decode(req)
	if err != nil || n.memo.Version == 0 {
		return err
	}
	cluster, gone, err := d.pool.OpenRecorded(ctx, req, n.memo.Cluster)
	if gone || err != nil {
		return err
	}
	n.cluster = cluster
	live, err := n.read(ctx, n.memo.Namespaces)
	if err != nil {
		return err
	}
	refs := slices.DeleteFunc(refsIn(n.memo.Namespaces), func(r ref) bool { return !n.owns(live[r]) })
	if len(refs) == 0 {
		req.Progress("nothing of KUDO in the cluster is this node's")
		return nil
	}
	if instances, err := n.existing(ctx, "Instance"); err != nil {
		return err
	} else if instances != "" {
		return nodes.Refuse(nil, "KUDO is not removed while Instances exist (%s): delete them first, or set onDelete: \"keep\"", instances)
	}
	defer cluster.Discovery.Invalidate()
	for _, r := range slices.Backward(refs) {
		remove := n.remove
		if r.kind == crdKind {
			remove = n.removeDefinition
		}
		if err := remove(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// existing names the cluster's first few objects of one of KUDO's kinds.
func (n *node) existing(ctx context.Context, kind string) (string, error) {
	var names []string
	err := kube.Retry(ctx, n.req, func() error {
		list, err := n.client(ref{apiVersion: kudoapi.SchemeGroupVersion.String(), kind: kind}).List(ctx, metav1.ListOptions{Limit: namesShown})
		if err != nil {
			return err
		}
		for _, object := range list.Items {
			names = append(names, object.GetNamespace()+"/"+object.GetName())
		}
		if list.GetContinue() != "" {
			names = append(names, "…")
		}
		return nil
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("listing %ss: %w", kind, err)
	}
	return strings.Join(names, ", "), nil
}

// removeDefinition gives up a CRD that still has objects, since deleting it would
// delete them.
func (n *node) removeDefinition(ctx context.Context, r ref) error {
	for _, t := range kudoTypes() {
		if crdRef(t.Name()) != r {
			continue
		}
		if names, err := n.existing(ctx, t.Name()); err != nil {
			return err
		} else if names == "" {
			return n.remove(ctx, r)
		}
	}
	n.req.Progress(r.String() + " stays, as objects of its kind remain")
	marks := fields{kube.EnvironmentKey: nil, kube.NodeKey: nil}
	patch := data.Text(fields{"metadata": fields{"labels": marks, "annotations": marks}})
	return kube.Retry(ctx, n.req, func() error {
		_, err := n.client(r).Patch(ctx, r.name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: kube.Manager})
		return err
	})
}

// remove deletes an object if it is ours, and returns when it is gone. The
// StatefulSet outlasts its pod.
func (n *node) remove(ctx context.Context, r ref) error {
	policy := metav1.DeletePropagationBackground
	if r.name == managerName {
		policy = metav1.DeletePropagationForeground
	}
	return n.cluster.Wait(ctx, n.req, []kube.Watch{r.watch()}, func(ctx context.Context) (string, error) {
		object, err := n.get(ctx, r)
		if err != nil || !n.owns(object) {
			return "", err
		}
		if object.GetDeletionTimestamp() == nil {
			err = n.client(r).Delete(ctx, r.name, metav1.DeleteOptions{
				PropagationPolicy: &policy, Preconditions: &metav1.Preconditions{UID: new(object.GetUID())},
			})
		}
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return "", fmt.Errorf("deleting %s: %w", r, err)
		}
		return r.String() + " to be deleted", nil
	})
}
