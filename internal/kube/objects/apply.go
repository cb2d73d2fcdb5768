package objects

import (
	"context"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/ssa"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// In returns the plan for another Set of the same objects. A plan that was made
// for a preview is applied under a later request, which has its own Progress.
func (p *Plan) In(s *Set) *Plan {
	moved := *p
	moved.set = s
	return &moved
}

// Apply writes what differs, kind by kind, and then prunes.
func (p *Plan) Apply(ctx context.Context) error {
	if err := p.CreateNamespaces(ctx); err != nil {
		return err
	}
	s := p.set
	writes := slices.DeleteFunc(slices.Clone(p.steps), func(st *step) bool { return st.op == "" })
	for _, batch := range byKind(writes) {
		s.Request.Progress("applying " + summarize(batch))
		if err := each(batch, func(_ int, st *step) error { return s.write(ctx, st) }); err != nil {
			return err
		}
		if batch[0].ref.isCRD() {
			if err := s.awaitDefinitions(ctx, batch); err != nil {
				return err
			}
		}
	}
	return p.Prune(ctx)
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

// byKind splits sorted steps into runs of one kind.
func byKind(steps []*step) [][]*step {
	var batches [][]*step
	for i, st := range steps {
		if i == 0 || st.ref.gvk().GroupKind() != steps[i-1].ref.gvk().GroupKind() {
			batches = append(batches, nil)
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], st)
	}
	return batches
}

func summarize(batch []*step) string {
	if len(batch) == 1 {
		return batch[0].ref.String()
	}
	return fmt.Sprintf("%s and %d more", batch[0].ref, len(batch)-1)
}

func (s *Set) write(ctx context.Context, st *step) error {
	if st.live != nil && st.op != nodes.Modify {
		if err := s.delete(ctx, []*step{st}); err != nil {
			return err
		}
	}
	manager := ssa.NewResourceManager(s.Cluster.Client, nil, ssa.Owner{Field: s.Manager})
	err := kube.Retry(ctx, s.Request, func() error {
		// Someone may have taken the object since it was planned.
		live, err := s.get(ctx, st.ref)
		if live != nil && st.shared {
			return nil
		} else if live != nil {
			_, err = s.Owns(live)
		}
		if err == nil {
			_, err = manager.Apply(ctx, st.wanted.DeepCopy(), ssa.ApplyOptions{})
		}
		return err
	})
	if err != nil && isMalformed(err) {
		return fmt.Errorf("the cluster rejects %s: %s", st.ref, st.explain(err))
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
			live, err := s.get(ctx, st.ref)
			if err != nil {
				return "", err
			}
			if pending, err := health(st.ref, live); pending != "" || err != nil {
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
