package objects

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Plan is the difference between a Set's wanted objects and the cluster.
type Plan struct {
	// Vetted tells WriteInstead that its caller has just seen that no new object's name is taken.
	Vetted bool

	set   *Set
	steps []*step
	// prune is for what is in the inventory and no longer wanted.
	prune *Deletion
	// namespaces are missing, and declared by no object.
	namespaces []string
	warnings   []string
}

// A step is what happens to one object.
type step struct {
	ref    kube.Ref
	wanted *Object
	// entry is zero if the inventory does not list the object.
	entry Entry
	// live is nil if there is none. result is the dry run's, and nil without one.
	live, result *unstructured.Unstructured
	// op is empty if nothing is written.
	op nodes.Op
	// unowned marks a live object that no node owns, and shared one that none ever will.
	unowned, shared bool
	// implied marks a namespace that was created for the environment because it was missing.
	implied bool
	// clientSide says how it is written, and rerun that it is a Job to make again.
	clientSide, rerun bool
	// rejection is the dry run's error.
	rejection error
	// dropped is the error that names the fields which the server would drop. With redefined
	// they are insisted on, since the same plan changes the object's CRD.
	dropped   error
	redefined bool
	// untried marks an object that is to be compared again just before it is written.
	untried bool
	// run is what was last seen of a Job that expires.
	run *JobRun
}

// Plan compares placed objects, and the inventory, with the cluster. It writes
// nothing: the differences come from a server-side dry run. first, if not
// nil, is a plan that will be applied before this one.
func (s *Set) Plan(ctx context.Context, wanted []*Object, inventory []Entry, first *Plan) (*Plan, error) {
	p := &Plan{set: s}
	entries := map[string]Entry{}
	for _, entry := range inventory {
		entries[entry.Claim()] = entry
	}
	wanted, differing := Distinct(wanted)
	for _, object := range differing {
		p.warnings = append(p.warnings, fmt.Sprintf("%s is declared more than once, in different ways; the last one counts",
			shown(kube.RefOf(object.Unstructured), object.Secret)))
	}
	for _, object := range wanted {
		ref := kube.RefOf(object.Unstructured)
		s.concealName(ref, object.Secret)
		p.steps = append(p.steps, &step{ref: ref, wanted: object, entry: entries[ref.Claim()]})
	}
	sortSteps(p.steps)
	toCompare, err := p.planInMissingNamespaces(ctx)
	if err != nil {
		return nil, err
	}
	if err := each(toCompare, func(_ int, st *step) error { return s.compare(ctx, st) }); err != nil {
		return nil, err
	}
	if err := p.findNamespaces(ctx); err != nil {
		return nil, err
	}
	if err := p.rerun(ctx); err != nil {
		return nil, err
	}
	if err := p.judgeRejections(ctx, first); err != nil {
		return nil, err
	}
	p.warnings = append(p.warnings, p.idleRules()...)
	if p.prune, err = s.PlanDeletion(ctx, Without(inventory, wanted)); err != nil {
		return nil, err
	}
	return p, p.checkContainers(ctx)
}

// Without returns the entries that are not for one of the objects.
func Without(inventory []Entry, all []*Object) []Entry {
	entries := make([]Entry, len(all))
	for i, object := range all {
		entries[i].Ref = kube.RefOf(object.Unstructured)
	}
	return Except(inventory, entries)
}

// Except returns the entries that are not for the same object as one of the others.
func Except(inventory, others []Entry) []Entry {
	claims := map[string]bool{}
	for _, entry := range others {
		claims[entry.Claim()] = true
	}
	return slices.DeleteFunc(slices.Clone(inventory), func(entry Entry) bool { return claims[entry.Claim()] })
}

// checkContainers refuses a plan that would take wanted objects, or others', along.
func (p *Plan) checkContainers(ctx context.Context) error {
	for _, st := range p.steps {
		for _, r := range p.prune.removals {
			if r.destroys() && holds(r.live, st.ref) {
				return refuseBoth(r.ref, st)
			}
		}
		if st.op != nodes.Recreate {
			continue
		}
		for _, inner := range p.steps {
			if inner.live != nil && holds(st.live, inner.ref) {
				return refuseBoth(st.ref, inner)
			}
		}
		if err := p.set.CheckContents(ctx, st.live); err != nil {
			return err
		}
	}
	return p.prune.obstacle()
}

func refuseBoth(container kube.Ref, inner *step) error {
	return nodes.Refuse(inner.wanted.Origin, "deleting %s would also delete %s: remove both, or neither",
		container, inner.ref)
}

func sortSteps(steps []*step) {
	slices.SortStableFunc(steps, func(a, b *step) int { return inApplyOrder(a.ref, b.ref) })
}

// inApplyOrder puts definitions and namespaces first, and webhooks last.
func inApplyOrder(a, b kube.Ref) int {
	switch x, y := a.GVK().GroupKind(), b.GVK().GroupKind(); {
	case x == y:
		return strings.Compare(a.Claim(), b.Claim())
	case ssa.IsLessThan(x, y):
		return -1
	}
	return 1
}

func (s *Set) compare(ctx context.Context, st *step) (err error) {
	if st.live, err = s.Cluster.Get(ctx, st.ref); err != nil {
		return err
	}
	if st.entry.Expires {
		st.run = s.recall(ctx, st.entry, st.live)
	}
	switch {
	case st.live == nil && st.entry.Expires && st.asRecorded() && (st.run.unfinished() == "" || s.ignoresHealth(st.ref)):
		return nil
	case st.live != nil:
		ours, err := s.Owns(st.live)
		if err != nil {
			return err
		}
		st.implied = !ours && st.ref.IsNamespace() && kube.IsImplied(st.live, s.Request.Environment)
		st.unowned = !ours && !st.implied
	}
	s.dryRun(ctx, st)
	return nil
}

// adopts reports whether the step takes over an object that the node has not made.
func (st *step) adopts() bool {
	return st.live != nil && st.op != nodes.Add && !st.implied && (st.unowned || st.entry.Name == "")
}

// asRecorded reports whether the object is wanted just as it was last applied.
func (st *step) asRecorded() bool { return st.entry.Digest == data.Digest(st.wanted.Object) }

func (p *Plan) findNamespaces(ctx context.Context) error {
	needed := map[string]bool{}
	for _, st := range p.steps {
		if st.ref.IsNamespace() {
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
