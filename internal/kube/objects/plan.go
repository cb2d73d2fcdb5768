package objects

import (
	"context"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Plan is the difference between a Set's wanted objects and the cluster.
type Plan struct {
	set   *Set
	steps []*step
	// stale are live objects of ours that are no longer wanted.
	stale []*step
	// namespaces are missing, and declared by no object.
	namespaces []string
}

// A step is what happens to one object.
type step struct {
	ref    Ref
	wanted *Object
	record Entry
	// live is nil if there is none. result is the dry run's, and nil without one.
	live, result *unstructured.Unstructured
	// op is empty if nothing is written.
	op            nodes.Op
	adopt, shared bool
	// implied marks a namespace that was created for the environment because it was missing.
	implied bool
	// rejection is the dry run's error.
	rejection error
}

// Plan compares placed objects, and the record, with the cluster. It writes
// nothing: the differences come from a server-side dry run. first, if not
// nil, is a plan that will be applied before this one.
func (s *Set) Plan(ctx context.Context, wanted []*Object, recorded []Entry, first *Plan) (*Plan, error) {
	p := &Plan{set: s}
	records := map[string]Entry{}
	for _, entry := range recorded {
		records[entry.Claim()] = entry
	}
	for _, object := range wanted {
		ref := RefOf(object.Unstructured)
		p.steps = append(p.steps, &step{ref: ref, wanted: object, record: records[ref.Claim()]})
		delete(records, ref.Claim())
	}
	sortSteps(p.steps)
	if err := each(p.steps, func(_ int, st *step) error { return s.compare(ctx, st) }); err != nil {
		return nil, err
	}
	if err := p.findNamespaces(ctx); err != nil {
		return nil, err
	}
	if err := p.judgeRejections(ctx, first); err != nil {
		return nil, err
	}
	var err error
	left := slices.DeleteFunc(slices.Clone(recorded), func(e Entry) bool { _, ok := records[e.Claim()]; return !ok })
	if p.stale, err = s.findOwned(ctx, left); err != nil {
		return nil, err
	}
	return p, p.guardPruning(ctx)
}

// PlanMissing plans to create those cluster-scoped objects that do not exist.
// They are nobody's, so they are never changed or deleted.
func (s *Set) PlanMissing(ctx context.Context, shared []*Object) (*Plan, error) {
	p := &Plan{set: s}
	for _, object := range shared {
		p.steps = append(p.steps, &step{ref: RefOf(object.Unstructured), wanted: object, op: nodes.Add, shared: true})
	}
	err := each(p.steps, func(_ int, st *step) (err error) {
		st.live, err = s.get(ctx, st.ref)
		return err
	})
	p.steps = slices.DeleteFunc(p.steps, func(st *step) bool { return st.live != nil })
	sortSteps(p.steps)
	return p, err
}

// sortSteps puts definitions and namespaces first, and webhooks last.
func sortSteps(steps []*step) {
	slices.SortStableFunc(steps, func(a, b *step) int {
		switch x, y := a.ref.gvk().GroupKind(), b.ref.gvk().GroupKind(); {
		case x == y:
			return strings.Compare(a.ref.Claim(), b.ref.Claim())
		case ssa.IsLessThan(x, y):
			return -1
		}
		return 1
	})
}

func (s *Set) compare(ctx context.Context, st *step) (err error) {
	if st.live, err = s.get(ctx, st.ref); err != nil {
		return err
	}
	switch {
	case st.live == nil && st.record.Expires && st.asRecorded():
		return nil
	case st.live != nil:
		ours, err := s.Owns(st.live)
		if err != nil {
			return err
		}
		st.implied = !ours && st.ref.isNamespace() && st.live.GetLabels()[kube.EnvironmentKey] == kube.LabelValue(s.Request.Environment)
		st.adopt = !ours && !st.implied
	}
	s.dryRun(ctx, st)
	return nil
}

func (s *Set) dryRun(ctx context.Context, st *step) {
	result := st.wanted.DeepCopy()
	st.rejection = s.Cluster.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(result),
		client.DryRunAll, client.ForceOwnership, client.FieldOwner(s.Manager))
	if st.rejection == nil {
		st.result = result
	}
	switch {
	case st.live == nil || st.live.GetDeletionTimestamp() != nil:
		st.op = nodes.Add
	case st.result != nil && data.Equal(content(st.live, false), content(st.result, false)):
		st.op = ""
	default:
		st.op = nodes.Modify
	}
}

// asRecorded reports whether the object is wanted just as it was last applied.
func (st *step) asRecorded() bool { return st.record.Digest == data.Digest(st.wanted.Object) }

func (p *Plan) findNamespaces(ctx context.Context) error {
	needed := map[string]bool{}
	for _, st := range p.steps {
		if st.ref.isNamespace() {
			needed[st.ref.Name] = false
		} else if _, seen := needed[st.ref.Namespace]; !seen && st.op == nodes.Add && st.ref.Namespace != "" {
			exists, err := p.set.Cluster.HasNamespace(ctx, st.ref.Namespace)
			if err != nil {
				return err
			}
			if needed[st.ref.Namespace] = !exists; !exists {
				p.namespaces = append(p.namespaces, st.ref.Namespace)
			}
		}
	}
	slices.Sort(p.namespaces)
	return nil
}
