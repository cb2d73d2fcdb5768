package kudo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// An inventory is what deleting a node finds in the cluster. KUDO keeps no list of an
// Instance's objects, so they are found by their labels and their owners.
type inventory struct {
	live family
	// stays says why the Instance is not deleted, if it exists and is not.
	stays string
	// names are the Instances to delete, or to finish deleting. The node's own is first.
	names []string
	// objects are those that the Instances own directly, and their volume claims.
	objects []inventoryItem
	// disowned are those that are marked keep.
	disowned []*unstructured.Unstructured
	warnings []string
}

type inventoryItem struct {
	ref kube.Ref
	// stays says why the object is not deleted, if it is not.
	stays string
}

const markedKeep = "is kept in the cluster: it is marked keep"

// readInventory finds no objects for an Instance that was never made or is another's.
func readInventory(ctx context.Context, n *node) (found *inventory, err error) {
	found = &inventory{}
	if found.live, err = n.family(ctx); err != nil {
		return nil, err
	}
	if len(found.live) == 0 && n.memo.UID == "" {
		return found, nil
	}
	found.names = slices.Concat([]string{n.memo.Name}, n.memo.Children)
	if len(found.live) > 0 {
		root := found.live[0]
		switch marked, another := kube.OwnerOf(n.req).Owns(root, ""); {
		case another != nil || !marked && (string(root.UID) != n.memo.UID || kube.IsDisowned(root)):
			return &inventory{stays: "is left alone: it is no longer this node's"}, nil
		case kube.MarkedKeep(root):
			kept := &unstructured.Unstructured{}
			kept.SetGroupVersionKind(n.instances().kind)
			kept.SetNamespace(root.Namespace)
			kept.SetName(root.Name)
			kept.SetUID(root.UID)
			return &inventory{stays: markedKeep, disowned: []*unstructured.Unstructured{kept}}, nil
		}
		found.names = found.live.names()
	} else if err := found.addChildren(ctx, n); err != nil {
		return nil, err
	}
	return found, found.addObjects(ctx, n)
}

// addChildren finds the child Instances that an interrupted deletion left.
func (v *inventory) addChildren(ctx context.Context, n *node) error {
	for _, name := range n.memo.Children {
		child, err := n.instances().get(ctx, name)
		if err != nil {
			return err
		}
		if child != nil && child.IsChildInstance() {
			v.objects = append(v.objects, inventoryItem{ref: n.instances().ref(name)})
		}
	}
	return nil
}

func (v *inventory) addObjects(ctx context.Context, n *node) error {
	listing, err := n.cluster.ListNamespace(ctx, n.memo.Namespace, selector(v.names...))
	if err != nil {
		return fmt.Errorf("looking for the objects of %s: %w", n.title(), err)
	}
	if unseen := slices.Concat(listing.Down, listing.Forbidden); len(unseen) > 0 {
		v.warnings = []string{n.title() + " may own objects that cannot be listed: " + strings.Join(unseen, ", ")}
	}
	going := map[types.UID]bool{}
	for _, object := range listing.Objects {
		going[object.GetUID()] = v.owns(object) && !kube.MarkedKeep(object)
	}
	for _, object := range listing.Objects {
		item := inventoryItem{ref: kube.RefOf(object)}
		isVolume := item.ref.Is("", "PersistentVolumeClaim")
		switch owned := v.owns(object); {
		case item.ref.Is(kudoapi.SchemeGroupVersion.Group, "Instance"):
			continue
		case kube.MarkedKeep(object) && (owned || isVolume || metav1.GetControllerOf(object) == nil):
			item.stays, v.disowned = markedKeep, append(v.disowned, object)
		// A StatefulSet owns its claims if its retention policy is to delete them.
		case owned, isVolume && slices.ContainsFunc(object.GetOwnerReferences(), func(o metav1.OwnerReference) bool {
			return going[o.UID]
		}):
		case isVolume && n.inputs.DeleteVolumes:
			item.stays = whyVolumeStays(object)
		case isVolume:
			item.stays = "stays for as long as its namespace does: deleteVolumes is not set"
		default:
			continue
		}
		v.objects = append(v.objects, item)
	}
	return nil
}

func (v *inventory) owns(object *unstructured.Unstructured) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.Kind == "Instance" && slices.Contains(v.names, owner.Name)
	})
}

// whyVolumeStays is empty for a claim that deleteVolumes deletes.
func whyVolumeStays(claim *unstructured.Unstructured) string {
	if _, marked := kube.MarkedOwner(claim); marked || kube.IsDisowned(claim) || kube.ReleaseOf(claim) != "" {
		return "is left alone: it is not this node's"
	}
	if kube.MarkedKeep(claim) {
		return markedKeep
	}
	return ""
}

func isWorkload(kind string) bool {
	return slices.Contains([]string{"DaemonSet", "Deployment", "Job", "ReplicaSet", "StatefulSet"}, kind)
}

func (v *inventory) keepsWorkload() bool {
	return slices.ContainsFunc(v.disowned, func(kept *unstructured.Unstructured) bool {
		return isWorkload(kept.GetKind())
	})
}

func (v *inventory) describe(n *node) *nodes.Plan {
	plan := &nodes.Plan{Warnings: v.warnings}
	if v.stays != "" {
		plan.Changes = []nodes.Change{{Path: n.title(), Op: nodes.Remove, Detail: v.stays}}
	}
	for _, instance := range v.live {
		change := nodes.Change{Path: n.instances().ref(instance.Name).String(), Op: nodes.Remove, Destructive: true}
		if instance.HasCleanupFinalizer() {
			change.Detail = "after its cleanup plan"
		}
		plan.Changes = append(plan.Changes, change)
	}
	for _, item := range v.objects {
		change := nodes.Change{Path: item.ref.String(), Op: nodes.Remove, Detail: item.stays}
		change.Destructive = item.stays == ""
		if !n.cluster.IsBuiltIn(item.ref) && item.ref.Kind != "Instance" {
			change.Address = item.ref.Claim()
		}
		plan.Changes = append(plan.Changes, change)
	}
	return plan
}
