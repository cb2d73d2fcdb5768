package objects

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// PlanShared plans objects that are nobody's and are never deleted, as those of a chart's
// crds/ are. It creates the missing ones. Those that differ it changes if told to, and
// otherwise returns.
func (s *Set) PlanShared(ctx context.Context, shared []*Object, change bool) (_ *Plan, stale []kube.Ref, _ error) {
	p := s.EmptyPlan()
	shared, _ = Distinct(shared)
	for _, object := range shared {
		p.steps = append(p.steps, &step{ref: kube.RefOf(object.Unstructured), wanted: object, shared: true})
	}
	sortSteps(p.steps)
	err := each(p.steps, func(_ int, st *step) (err error) {
		switch st.live, err = s.Cluster.Get(ctx, st.ref); {
		case apierrors.IsForbidden(err) && !change: // Whoever may not read it could not create it.
		case err != nil:
			return err
		case st.live == nil:
			st.op = nodes.Add
		case !hasSpec(st):
			if s.dryRun(ctx, st); st.op != "" && change {
				return s.checkShared(st)
			}
			if st.result != nil && data.Equal(content(st.live, false)["spec"], content(st.result, false)["spec"]) {
				st.op = ""
			}
		}
		return nil
	})
	p.steps = slices.DeleteFunc(p.steps, func(st *step) bool {
		if st.op == nodes.Modify && !change {
			stale = append(stale, st.ref)
			return true
		}
		return st.op == ""
	})
	return p, stale, err
}

// hasSpec spares a dry run, which is slow for a large CRD.
func hasSpec(st *step) bool {
	wanted, live := asMap(st.wanted.Object["spec"]), asMap(st.live.Object["spec"])
	return st.ref.IsCRD() && data.Text(wanted["versions"]) == data.Text(live["versions"]) &&
		hasAll(asMap(live["names"]), asMap(wanted["names"])) && wanted["conversion"] == nil
}

func (s *Set) checkShared(st *step) error {
	if owner, marked := kube.MarkedOwner(st.live); marked {
		return nodes.Refuse(st.wanted.Origin, "%s belongs to node %q of environment %q; change it there", st.ref, owner.Node, owner.Environment)
	}
	if release := kube.ReleaseOf(st.live); release != "" && release != s.Release {
		return nodes.Refuse(st.wanted.Origin, "%s belongs to the Helm release %s; change it there", st.ref, release)
	}
	switch err := st.rejection; {
	case err == nil:
		return nil
	case isMalformed(err):
		return nodes.Refuse(st.wanted.Origin, "the cluster rejects %s: %s", st.ref, st.explain(err))
	default:
		return fmt.Errorf("%s: %w", st.ref, err)
	}
}
