package objects

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// Under returns the plan for a later request, which has its own Progress. A plan that
// was made for a preview is applied so.
func (p *Plan) Under(req *nodes.Request) *Plan {
	moved, set := *p, *p.set
	set.Request = req
	moved.set, moved.prune = &set, &Deletion{&set, p.prune.removals}
	return &moved
}

// EmptyPlan changes nothing.
func (s *Set) EmptyPlan() *Plan { return &Plan{set: s, prune: &Deletion{set: s}} }

// Apply writes, and then prunes.
func (p *Plan) Apply(ctx context.Context) error {
	if err := p.Write(ctx); err != nil {
		return err
	}
	return p.Prune(ctx, nil)
}

// Prune removes what left the set, except for the given objects, and waits for that.
func (p *Plan) Prune(ctx context.Context, except []Entry) error {
	confirmed, err := p.prune.Confirm(ctx, except)
	if err != nil {
		return err
	}
	return confirmed.Run(ctx)
}

// Write writes what differs, kind by kind.
func (p *Plan) Write(ctx context.Context) error {
	if err := p.CreateNamespaces(ctx); err != nil {
		return err
	}
	return p.writeSteps(ctx, p.steps)
}

// WriteInstead writes placed objects, in their order, in place of the planned ones:
// a chart may render something else each time. With afresh, as when hooks have run,
// none of the plan's dry runs is relied on. It returns their inventory.
func (p *Plan) WriteInstead(ctx context.Context, all []*Object, afresh bool) ([]Entry, error) {
	planned := map[string]*step{}
	for _, st := range p.steps {
		planned[st.ref.Claim()] = st
	}
	all, _ = Distinct(all)
	instead := &Plan{set: p.set, Vetted: p.Vetted}
	for _, object := range all {
		st := &step{ref: kube.RefOf(object.Unstructured), wanted: object, untried: true}
		if known := planned[st.ref.Claim()]; known != nil {
			*st = *known
			st.untried = afresh || known.rejection != nil || !sameContent(known.wanted.Unstructured, object.Unstructured)
			st.wanted = object
		}
		instead.steps = append(instead.steps, st)
	}
	err := instead.writeSteps(ctx, instead.steps)
	return instead.After(), err
}

func (p *Plan) writeSteps(ctx context.Context, steps []*step) error {
	s := p.set
	writes := slices.DeleteFunc(slices.Clone(steps), func(st *step) bool { return st.op == "" && !st.untried })
	for _, batch := range byKind(writes, func(st *step) kube.Ref { return st.ref }) {
		s.Request.Progress("applying " + summarize(batch[0].ref, len(batch)))
		if err := each(batch, func(_ int, st *step) error { return p.write(ctx, st) }); err != nil {
			return err
		}
		if batch[0].ref.IsCRD() {
			if err := s.awaitDefinitions(ctx, batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// CreateNamespaces creates those that the objects need and do not declare.
func (p *Plan) CreateNamespaces(ctx context.Context) error {
	for _, name := range p.namespaces {
		if err := p.set.Cluster.EnsureNamespace(ctx, p.set.Request, name); err != nil {
			return err
		}
	}
	return nil
}

// byKind splits sorted items into runs of one kind.
func byKind[T any](items []T, ref func(T) kube.Ref) [][]T {
	var batches [][]T
	for i, item := range items {
		if i == 0 || ref(item).GVK().GroupKind() != ref(items[i-1]).GVK().GroupKind() {
			batches = append(batches, nil)
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], item)
	}
	return batches
}

func summarize(first kube.Ref, count int) string {
	if count == 1 {
		return first.String()
	}
	return fmt.Sprintf("%s and %d more", first, count-1)
}

// checkUnclaimed fails if someone has made or taken the object since it was planned.
func (p *Plan) checkUnclaimed(st *step, live *unstructured.Unstructured) error {
	ours, err := p.set.Owns(live)
	if ours || err != nil || st.live != nil && st.live.GetUID() == live.GetUID() ||
		comesWithNamespace(st.ref) || st.ref.IsNamespace() && kube.IsImplied(live, p.set.Request.Environment) {
		return err
	}
	return fmt.Errorf("%s was made by someone else since it was planned: run the command again to adopt it", st.ref)
}

func (p *Plan) write(ctx context.Context, st *step) error {
	s := p.set
	if st.live != nil && (st.op == nodes.Recreate || isTerminating(st.live)) {
		if err := s.destroy(ctx, []*unstructured.Unstructured{st.live}); err != nil {
			return err
		}
	}
	giveUp := time.Now().Add(mendingLag)
	for {
		err := kube.Retry(ctx, s.Request, func() error {
			return retry.RetryOnConflict(retry.DefaultBackoff, func() error { return p.writeOnce(ctx, st) })
		})
		if err == nil || !isMalformed(err) {
			return err
		}
		if st.redefined && time.Now().After(giveUp) { // The new CRD lacks the field too.
			st.redefined = false
			continue
		}
		if st.rejection == nil || time.Now().After(giveUp) || !await.Sleep(ctx, mendingLag/20) {
			return fmt.Errorf("the cluster rejects %s: %s", st.ref, st.explain(err))
		}
	}
}

// mendingLag is how long the server may go on rejecting an object after its CRD has changed.
const mendingLag = 3 * time.Second

func (p *Plan) writeOnce(ctx context.Context, st *step) (err error) {
	s := p.set
	var live *unstructured.Unstructured
	if !p.Vetted || st.live != nil || st.untried || st.clientSide || st.rejection != nil {
		live, err = s.Cluster.Get(ctx, st.ref)
	}
	switch {
	case err != nil, live != nil && st.shared && st.live == nil:
		return err
	case live != nil && !st.shared:
		if err := p.checkUnclaimed(st, live); err != nil {
			return err
		}
	}
	r := s.newRequest(st, live)
	if live != nil && (st.untried || st.rejection != nil) {
		trial := *st
		trial.live = live
		if s.dryRun(ctx, &trial); trial.op == "" || trial.rejection != nil {
			return trial.rejection
		}
		r.clientSide = trial.clientSide
	} else if live != nil && st.live != nil {
		r.clientSide = st.clientSide
	}
	written, err := r.send(ctx, false)
	if err != nil && !r.clientSide && RepeatsKey(err) {
		r.clientSide = true
		written, err = r.send(ctx, false)
	}
	if err == nil && isJob(st.ref) {
		st.run = runOf(written)
	}
	if err != nil && !isMalformed(err) {
		err = fmt.Errorf("writing %s: %w", st.ref, err)
	}
	return err
}

// awaitDefinitions waits until the kinds are served, and discovery lists them.
func (s *Set) awaitDefinitions(ctx context.Context, crds []*step) error {
	var entries []Entry
	for _, st := range crds {
		entries = append(entries, Entry{Ref: st.ref})
	}
	defer s.Cluster.Discovery.Invalidate()
	return s.Cluster.Wait(ctx, s.Request, s.watches(entries), func(ctx context.Context) (string, error) {
		for _, st := range crds {
			live, err := s.Cluster.Get(ctx, st.ref)
			if err != nil {
				return "", err
			}
			if pending, err := s.health(st.ref, live); pending != "" || err != nil {
				return pending, err
			}
			for _, version := range servedVersions(live.Object) {
				if _, err := s.Cluster.Mapper.RESTMapping(definedKind(live), version); meta.IsNoMatchError(err) {
					return st.ref.String() + " to be served", nil
				} else if err != nil {
					return "", err
				}
			}
		}
		return "", nil
	})
}

func servedVersions(crd map[string]any) []string {
	var names []string
	value, _ := nodes.Values{Data: crd}.Get("spec", "versions")
	versions, _ := value.([]any)
	for _, item := range versions {
		version, _ := item.(map[string]any)
		if name, _ := version["name"].(string); version["served"] == true {
			names = append(names, name)
		}
	}
	return names
}
