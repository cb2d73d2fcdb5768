package helm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	helmkube "helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// A guard decides each write that the SDK asks for during one operation. The SDK
// calls it from one goroutine at a time.
type guard struct {
	rc *releaseClient
	// shown holds the claims of the objects that the plan destroys, and made those of
	// the hooks' objects that this operation created.
	shown, made map[string]bool
	// write writes a manifest's objects in Helm's place, and leaves their inventory in
	// written. It is nil for an uninstall.
	write   func([]*objects.Object) error
	written []objects.Entry
	// lastHook is the object of the hook that was begun last, and zero before any.
	lastHook kube.Ref
	// failure is the last error of a deletion, which an uninstall does not pass on.
	failure error
}

func newGuard(rc *releaseClient, destroyed []kube.Ref) *guard {
	g := &guard{rc: rc, shown: map[string]bool{}, made: map[string]bool{}}
	for _, ref := range destroyed {
		g.shown[ref.Claim()] = true
	}
	return g
}

// allows reports false for an object that stays, and fails for one that the plan did not know.
func (g *guard) allows(live *unstructured.Unstructured) (bool, error) {
	switch ref := kube.RefOf(live); {
	case g.made[ref.Claim()], live.GetDeletionTimestamp() != nil:
		return true, nil
	case !g.rc.mayReplace(live):
		return false, fmt.Errorf("%s is not this release's, so it is not deleted: run the command again", ref)
	case isFinishedRun(live), g.shown[ref.Claim()] && (isRun(live) || !kube.MarkedKeep(live)):
		return true, nil
	case isKept(live) && !isRun(live):
		return false, nil
	default:
		return false, fmt.Errorf("the plan did not show the deletion of %s: run the command again", ref)
	}
}

func (g *guard) delete(ctx context.Context, ref kube.Ref) error {
	return kube.Retry(ctx, g.rc.req, func() error {
		live, err := g.rc.cluster.Get(ctx, ref)
		if live == nil {
			return err
		}
		if allowed, err := g.allows(live); !allowed {
			return err
		}
		return g.rc.cluster.Delete(ctx, ref, live.GetUID(), metav1.DeletePropagationBackground)
	})
}

// beforeHook reports whether a hook's object will be new. It waits for a predecessor
// that is being deleted, to which Helm would otherwise write.
func (g *guard) beforeHook(ctx context.Context, ref kube.Ref) (isNew bool, err error) {
	g.lastHook = ref
	live, err := g.rc.cluster.Get(ctx, ref)
	if err != nil || live != nil && live.GetDeletionTimestamp() == nil {
		return false, err
	}
	if g.made[ref.Claim()] = true; live == nil {
		return true, nil
	}
	watch := kube.Watch{Kind: ref.GVK(), Namespace: ref.Namespace, Name: ref.Name}
	return true, g.rc.cluster.AwaitGone(ctx, g.rc.req, []kube.Watch{watch}, live)
}

// explain adds to the error of a hook why its pods did not finish.
func (g *guard) explain(ctx context.Context, err error) error {
	if g.lastHook.Name == "" || errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), explainTimeout)
	defer cancel()
	if live, _ := g.rc.cluster.Get(ctx, g.lastHook); live != nil && isRun(live) { // It may be gone by its policy.
		return g.rc.set().Explain(ctx, err, []*unstructured.Unstructured{live})
	}
	return err
}

const explainTimeout = 5 * time.Second

// guardedClient is the SDK's client with the three methods that write replaced. They
// take no context, so each is bound to one.
type guardedClient struct {
	*helmkube.Client
	beforeHook func(kube.Ref) (isNew bool, err error)
	delete     func(kube.Ref) error
	write      func([]*objects.Object) error
}

func (g *guard) wrap(ctx context.Context, client *helmkube.Client) helmkube.Interface {
	return guardedClient{
		Client: client, write: g.write,
		beforeHook: func(ref kube.Ref) (bool, error) { return g.beforeHook(ctx, ref) },
		delete: func(ref kube.Ref) error {
			err := g.delete(ctx, ref)
			g.failure = cmp.Or(err, g.failure)
			return err
		},
	}
}

// Create is called for each hook, and for the manifest of an install, which Helm has
// marked as the release's.
func (c guardedClient) Create(
	resources helmkube.ResourceList, options ...helmkube.ClientCreateOption,
) (*helmkube.Result, error) {
	all := objectsIn(resources)
	if len(all) > 0 && c.write != nil && !isHook(all[0].Unstructured) && kube.ReleaseOf(all[0]) != "" {
		return c.Update(nil, resources)
	}
	for _, object := range all {
		isNew, err := c.beforeHook(kube.RefOf(object.Unstructured))
		if err != nil {
			return &helmkube.Result{}, err
		}
		if !isNew { // A client-side create cannot update it in place.
			options = append(options, helmkube.ClientCreateOptionServerSideApply(true, true))
		}
	}
	result, err := c.Client.Create(resources, options...)
	if err != nil && objects.RepeatsKey(err) {
		return c.Client.Create(resources, helmkube.ClientCreateOptionServerSideApply(false, false))
	}
	return result, err
}

// Update leaves what has left the manifest, to be pruned once the rest is healthy.
func (c guardedClient) Update(_, target helmkube.ResourceList, _ ...helmkube.ClientUpdateOption) (*helmkube.Result, error) {
	var all []*objects.Object
	for _, info := range target {
		text, err := json.Marshal(info.Object)
		if err != nil {
			return &helmkube.Result{}, err
		}
		found, err := objects.FromJSON(text)
		if err != nil {
			return &helmkube.Result{}, err
		}
		for _, object := range found {
			if !info.Namespaced() {
				object.SetNamespace("")
			}
			all = append(all, &objects.Object{Unstructured: object, Origin: nodes.Path{"chart"}})
		}
	}
	return &helmkube.Result{Updated: target}, c.write(all)
}

// Delete is called for each hook, and for the manifest of an uninstall.
func (c guardedClient) Delete(
	resources helmkube.ResourceList, _ metav1.DeletionPropagation,
) (*helmkube.Result, []error) {
	for _, object := range objectsIn(resources) {
		if err := c.delete(kube.RefOf(object.Unstructured)); err != nil {
			return nil, []error{err}
		}
	}
	return &helmkube.Result{Deleted: resources}, nil
}

// objectsIn returns the name and the annotations of each resource that has a name.
func objectsIn(resources helmkube.ResourceList) []*objects.Object {
	var all []*objects.Object
	for _, info := range resources {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(info.Mapping.GroupVersionKind)
		object.SetName(info.Name)
		if info.Namespaced() {
			object.SetNamespace(info.Namespace)
		}
		if metadata, ok := info.Object.(metav1.Object); ok {
			object.SetAnnotations(metadata.GetAnnotations())
		}
		if info.Name != "" {
			all = append(all, &objects.Object{Unstructured: object})
		}
	}
	return all
}
