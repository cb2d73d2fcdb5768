package objects

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// Prune removes the objects that left the set.
func (p *Plan) Prune(ctx context.Context) error { return p.set.remove(ctx, p.stale) }

// Delete removes those recorded objects that are still the node's, and returns
// when they are gone.
func (s *Set) Delete(ctx context.Context, recorded []Entry) error {
	owned, err := s.findOwned(ctx, recorded)
	if err != nil {
		return err
	}
	return s.remove(ctx, owned)
}

// findOwned returns a step for each recorded object that exists and is still
// marked as the node's. Its op is Remove, or empty if the object is to be kept.
func (s *Set) findOwned(ctx context.Context, recorded []Entry) ([]*step, error) {
	steps := make([]*step, len(recorded))
	err := each(recorded, func(i int, entry Entry) error {
		live, err := s.get(ctx, entry.Ref)
		if live == nil {
			return err
		}
		if ours, _ := s.Owns(live); ours { // Another's is as little ours as nobody's.
			steps[i] = &step{ref: RefOf(live), record: entry, live: live}
			if !s.Keeps(live) {
				steps[i].op = nodes.Remove
			}
		}
		return nil
	})
	steps = slices.DeleteFunc(steps, func(st *step) bool { return st == nil })
	if s.KeepsContainers {
		spareContainers(steps)
	}
	sortSteps(steps)
	return slices.CompactFunc(steps, func(a, b *step) bool { return a.ref == b.ref }), err
}

// remove goes in stages. Custom resources go first, while the controllers
// that must run their finalizers are still there, and definitions go last.
func (s *Set) remove(ctx context.Context, steps []*step) error {
	var custom, builtIn []*step
	for _, st := range steps {
		switch {
		case st.op != nodes.Remove:
			if err := s.release(ctx, st); err != nil {
				return err
			}
		case !st.ref.isCRD() && !s.Cluster.Client.Scheme().Recognizes(st.ref.gvk()):
			custom = append(custom, st)
		default:
			builtIn = append(builtIn, st)
		}
	}
	// The rest are deleted together, since a volume claim's finalizer waits for
	// its pods, and a volume's for its claim.
	slices.Reverse(builtIn)
	split := slices.IndexFunc(builtIn, func(st *step) bool { return st.ref.isNamespace() || st.ref.isCRD() })
	if split < 0 {
		split = len(builtIn)
	}
	for _, batch := range [][]*step{custom, builtIn[:split], builtIn[split:]} {
		if err := s.delete(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// release takes our mark off an object that is kept, so that it can be adopted.
func (s *Set) release(ctx context.Context, st *step) error {
	if st.live.GetLabels()[kube.NodeKey] == "" {
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:null},"annotations":{%[1]q:null}}}`, kube.NodeKey)
	return kube.Retry(ctx, s.Request, func() error {
		return client.IgnoreNotFound(s.Cluster.Client.Patch(ctx, st.live.DeepCopy(), client.RawPatch(types.MergePatchType, patch)))
	})
}

// delete deletes the very objects that were seen, and waits until they are gone.
func (s *Set) delete(ctx context.Context, steps []*step) error {
	if len(steps) == 0 {
		return nil
	}
	s.Request.Progress("deleting " + summarize(steps))
	for _, batch := range byKind(steps) {
		if err := each(batch, func(_ int, st *step) error { return s.requestDeletion(ctx, st) }); err != nil {
			return err
		}
	}
	var entries []Entry
	for _, st := range steps {
		entries = append(entries, Entry{Ref: st.ref})
	}
	return s.Cluster.Wait(ctx, s.Request, s.watches(entries), func(ctx context.Context) (string, error) {
		for ; len(steps) > 0; steps = steps[1:] {
			live, err := s.get(ctx, steps[0].ref)
			if err != nil {
				return "", err
			}
			if live != nil && live.GetUID() == steps[0].live.GetUID() {
				pending := steps[0].ref.String() + " to be deleted"
				if finalizers := live.GetFinalizers(); len(finalizers) > 0 {
					pending += " (finalizers: " + strings.Join(finalizers, ", ") + ")"
				}
				return pending, nil
			}
		}
		return "", nil
	})
}

func (s *Set) requestDeletion(ctx context.Context, st *step) error {
	uid := st.live.GetUID()
	err := kube.Retry(ctx, s.Request, func() error {
		return s.Cluster.Client.Delete(ctx, st.live.DeepCopy(), client.Preconditions{UID: &uid}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting %s: %w", st.ref, err)
	}
	return nil
}
