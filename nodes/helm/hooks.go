package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// A hook is one of Helm's, with the objects of its manifest.
type hook struct {
	*release.Hook
	objects []*objects.Object
}

// parseHooks gives a malformed hook no objects. Helm reports it if it ever runs, and
// the guard lets it destroy nothing.
func parseHooks(all []*release.Hook) []*hook {
	hooks := make([]*hook, len(all))
	for i, one := range all {
		hooks[i] = &hook{Hook: one}
		found, _ := objects.Parse(strings.NewReader(one.Manifest))
		for _, object := range found {
			hooks[i].objects = append(hooks[i].objects, &objects.Object{Unstructured: object})
		}
	}
	return hooks
}

func hookObjects(hooks []*hook) []*objects.Object {
	var all []*objects.Object
	for _, h := range hooks {
		all = append(all, h.objects...)
	}
	return all
}

// effect says what running the hook does to an object that has its name already:
// Recreate, Remove, or nothing. Helm never deletes a hook that is a CRD.
func (h *hook) effect() nodes.Op {
	switch {
	case h.Kind == "CustomResourceDefinition":
		return ""
	case slices.Contains(h.DeletePolicies, release.HookSucceeded):
		return nodes.Remove
	case h.clearsItsName():
		return nodes.Recreate
	}
	return ""
}

func (h *hook) clearsItsName() bool {
	return len(h.DeletePolicies) == 0 || slices.Contains(h.DeletePolicies, release.HookBeforeHookCreation)
}

// A hookPlan is what the hooks of some events will do.
type hookPlan struct {
	// changes has a Run for each hook, followed by what that destroys.
	changes   []nodes.Change
	destroyed []kube.Ref
	// obstacles are why the hooks may not run as things are.
	obstacles []error
	// prepares is set if one runs before the manifest is written, and can change what
	// the cluster accepts.
	prepares bool
}

// planHooks names hooks by template, since their own names are often random.
func planHooks(ctx context.Context, rc *releaseClient, hooks []*hook, events ...release.HookEvent) (*hookPlan, error) {
	p, set := &hookPlan{}, rc.set()
	for _, event := range events {
		for _, h := range hooks {
			if !slices.Contains(h.Events, event) {
				continue
			}
			if err := set.PlaceAll(ctx, h.objects); err != nil {
				return nil, err
			}
			before := event == release.HookPreInstall || event == release.HookPreUpgrade
			p.prepares = p.prepares || before && slices.Contains([]string{"Job", "Pod", "CustomResourceDefinition"}, h.Kind)
			_, template, _ := strings.Cut(h.Path, "/")
			run := nodes.Change{Path: fmt.Sprintf("%s hook %s", event, template), Op: nodes.Run, Detail: h.Kind}
			if len(h.objects) == 1 && !h.objects[0].HasRandomName() {
				run.Address = fmt.Sprintf("%s hook %s", event, kube.RefOf(h.objects[0].Unstructured).Claim())
			}
			p.changes = append(p.changes, run)
			for _, object := range h.objects {
				if err := p.add(ctx, rc, h, object); err != nil {
					return nil, err
				}
			}
		}
	}
	return p, nil
}

// add plans what a hook does to the live object that has the name of one of its own.
func (p *hookPlan) add(ctx context.Context, rc *releaseClient, h *hook, object *objects.Object) error {
	ref := kube.RefOf(object.Unstructured)
	change := rc.set().Change(ref, h.effect(), object.Secret)
	if change.Op == "" && h.Kind != "Job" && h.Kind != "Pod" || slices.Contains(p.destroyed, ref) {
		return nil
	}
	live, err := rc.cluster.Get(ctx, ref)
	switch {
	case live == nil || live.GetDeletionTimestamp() != nil:
	case isRun(live) && objects.HasFailed(live) && !h.clearsItsName():
		p.obstacles = append(p.obstacles, nodes.Refuse(nil, "%s has failed before, and its hook's delete policy lacks "+
			"before-hook-creation, so it cannot run again: delete the %s", ref, ref.Kind))
	case change.Op == "":
	case !rc.mayReplace(live):
		p.obstacles = append(p.obstacles, nodes.Refuse(nil, "a hook would delete %s, which is not this release's: "+
			"delete it, or give the hook another name", ref))
	case isRun(live) && kube.MarkedKeep(live) && !kube.MarkedKeep(object):
		p.obstacles = append(p.obstacles, nodes.Refuse(nil, "%s is marked keep, and its hook cannot run again without "+
			"deleting it: remove the annotation, or the %s", ref, ref.Kind))
	case isFinishedRun(live):
	case isKept(live) && !isRun(live):
		p.changes[len(p.changes)-1].Detail += "; " + change.Path + " is kept, so it is updated in place"
	default:
		change.Destructive, change.Detail = true, "Helm deletes a hook's object when the hook runs"
		if isRun(live) {
			change.Detail = "it has not finished, and Helm deletes it to run its hook again"
		}
		p.changes, p.destroyed = append(p.changes, change), append(p.destroyed, ref)
		if err = rc.set().CheckContents(ctx, live); errors.As(err, new(*nodes.Refusal)) {
			p.obstacles, err = append(p.obstacles, err), nil
		}
	}
	return err
}

// mayReplace reports whether an object is the release's. Helm does not mark whose a
// hook's object is, so any counts that nothing else claims.
func (rc *releaseClient) mayReplace(live *unstructured.Unstructured) bool {
	if owner := kube.ReleaseOf(live); owner != "" {
		return owner == rc.key()
	}
	_, marked := kube.MarkedOwner(live)
	return isHook(live) && !marked
}

func isHook(live *unstructured.Unstructured) bool {
	return live.GetAnnotations()[release.HookAnnotation] != ""
}

func isKept(live *unstructured.Unstructured) bool {
	return kube.MarkedKeep(live) || kube.IsDisowned(live)
}

// isRun reports whether an object is a hook's Job or Pod, which runs only when it is new.
func isRun(live *unstructured.Unstructured) bool {
	ref := kube.RefOf(live)
	return isHook(live) && (ref.Is("batch", "Job") || ref.Is("", "Pod"))
}

// isFinishedRun tells what may be deleted without destroying anything.
func isFinishedRun(live *unstructured.Unstructured) bool {
	return isHook(live) && objects.HasFinished(live)
}
