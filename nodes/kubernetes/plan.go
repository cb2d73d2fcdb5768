package kubernetes

import (
	"context"
	"slices"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// work is what Plan leaves for Apply and Await.
type work struct {
	target  *kind.Target[memo]
	objects *objects.Plan
}

// written is the memo between writing and pruning.
func (w *work) written() memo {
	return memo{w.target.Header, append(w.objects.After(), w.objects.Leaving()...)}
}

// Plan compares the objects and the inventory with the cluster.
func (d driver) Plan(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	target, err := d.Open(ctx, req)
	if err != nil {
		return nil, err
	}
	if replacement := target.Replacement(); replacement != nil {
		return replacement, nil
	}
	wanted, _, err := load(req)
	if err != nil {
		return nil, err
	}
	for _, object := range wanted {
		kube.OwnerOf(req).Mark(object)
	}
	set := newSet(target.Cluster, req)
	if err := set.Place(ctx, wanted, nil); err != nil {
		return nil, err
	}
	if moved, err := destroysByMoving(ctx, set, wanted, target.Recorded.Objects); err != nil {
		return nil, err
	} else if moved {
		name := kind.Name{Field: "namespace", Recorded: namespaceOf(req.Prior.Inputs), Wanted: set.Namespace}
		return target.Replacement(name), nil
	}
	planned, err := set.Plan(ctx, wanted, target.Recorded.Objects, nil)
	if err != nil {
		return nil, err
	}
	return target.Finish(&nodes.Plan{
		Adopt: planned.Adopts(), AdoptsEach: true, Changes: planned.Changes(),
		Outputs: outputs(planned.Outputs(), req), Claims: planned.Claims(target.Header.Cluster),
		Notes: planned.Notes(), Warnings: planned.Warnings(), Private: &work{target, planned},
	}, memo{target.Header, planned.Before()})
}

// destroysByMoving reports whether a change of the node's namespace destroys objects in
// the old one. If the file still puts some there by name, what merely left it is pruned.
func destroysByMoving(
	ctx context.Context, set *objects.Set, wanted []*objects.Object, inventory []objects.Entry,
) (bool, error) {
	if len(inventory) == 0 {
		return false, nil
	}
	old := namespaceOf(set.Request.Prior.Inputs)
	if old == set.Namespace {
		return false, nil
	}
	stillUsed := slices.ContainsFunc(wanted, func(object *objects.Object) bool { return object.GetNamespace() == old })
	left := slices.DeleteFunc(objects.Without(inventory, wanted), func(entry objects.Entry) bool {
		if entry.Namespace != old {
			return true
		}
		entry.Namespace = set.Namespace
		return stillUsed && len(objects.Without([]objects.Entry{entry}, wanted)) > 0
	})
	deletion, err := set.PlanDeletion(ctx, left)
	if err != nil {
		return false, err
	}
	return len(deletion.Destroyed()) > 0, nil
}
