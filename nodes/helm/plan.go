package helm

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	releasecommon "helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// Labels of a revision. Helm copies them to the revisions that others make, so
// two of them say which revision they are about.
const (
	nameKey     = "orchestrate/name"
	revisionKey = "orchestrate/revision"
	digestKey   = "orchestrate/digest"
)

// abandonedAfter is when someone else's pending revision counts as dead.
const abandonedAfter = 30 * time.Minute

// work is a Plan's Private.
type work struct {
	target *kube.Target
	chart  *chartFiles
	past   history
	// revise is set if Helm must make a revision, and relabel if the last one
	// only needs our labels. Otherwise applying just repairs objects.
	revise, relabel bool
	revision        int
	rendered        *rendering
	objects, crds   *objects.Plan
	// before and after are the memos on either side of applying.
	before, after memo
}

func (w *work) site(req *nodes.Request) *site {
	return &site{w.target.Cluster, req, w.after.Name, w.after.Namespace}
}

func (d driver) Plan(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	recorded, err := readMemo(req)
	if err != nil {
		return nil, err
	}
	name, namespace, err := releaseName(req, recorded)
	if err != nil {
		return nil, err
	}
	target, err := d.pool.Open(ctx, req, recorded.Cluster)
	if err != nil {
		return nil, err
	}
	plan := &nodes.Plan{Claims: []string{target.Identity.Claim(claimKind, namespace, name)}}
	if target.Relation == kube.Rebuilt {
		recorded, plan.Notes = memo{Pin: recorded.Pin}, []string{"the cluster was rebuilt"}
	}
	w := &work{target: target, before: recorded, after: memo{Version: memoVersion, Cluster: target.Identity, Name: name, Namespace: namespace}}
	if replacement := target.Replacement(recorded.Cluster,
		kube.Name{Field: "name", Recorded: recorded.Name, Wanted: name},
		kube.Name{Field: "namespace", Recorded: recorded.Namespace, Wanted: namespace},
	); replacement != nil {
		replacement.Claims = plan.Claims
		return replacement, nil
	}
	s := w.site(req)
	if err := d.inspect(ctx, s, w); err != nil {
		return nil, err
	}
	if err := w.compare(ctx, s); err != nil {
		return nil, err
	}
	return plan, w.describe(ctx, s, plan)
}

// inspect reads the release and the chart, and decides whether a revision is
// needed. That rests on the chart and the values, and never on a rendering,
// which may be different each time.
func (d driver) inspect(ctx context.Context, s *site, w *work) (err error) {
	if w.past, err = s.history(); err != nil {
		return err
	}
	ours, err := s.owned(w.past)
	if err != nil {
		return err
	}
	last := w.past.last()
	if err := s.refuseBusy(last); err != nil {
		return err
	}
	from, err := parseSource(s.req)
	if err != nil {
		return err
	}
	var installed string // Adopting a release does not upgrade it.
	if w.past.exists() && w.before.Version == 0 && last.Chart.Name() == cmp.Or(from.Name, path.Base(from.URL)) {
		installed = last.Chart.Metadata.Version
	}
	if w.chart, w.after.Pin, err = d.charts.fetch(ctx, s.req, from, w.before.Pin, installed); err != nil {
		return err
	}
	w.after.Applied = data.Digest([]any{w.chart.digest(), valuesOf(s.req)})
	switch {
	case last == nil:
		w.revise, w.revision = true, 1
	case w.past.isDeployed() && ours && last.Labels[digestKey] == w.labels(s, last.Version)[digestKey]:
		w.revision = last.Version
	case w.past.isDeployed() && !ours && w.resembles(s, last):
		w.relabel, w.revision = true, last.Version
	default:
		w.revise, w.revision = true, last.Version+1
	}
	return nil
}

func (w *work) labels(s *site, revision int) map[string]string {
	labels := kube.OwnerOf(s.req).Labels()
	labels[nameKey], labels[revisionKey] = kube.LabelValue(s.req.Node), strconv.Itoa(revision)
	labels[digestKey] = data.Digest([]any{w.after.Applied, revision})[:40]
	return labels
}

// refuseBusy leaves alone an operation that the helm command may still be
// running. One of our own is dead, since a run holds the state's lock.
func (s *site) refuseBusy(last *release.Release) error {
	if last == nil || !last.Info.Status.IsPending() || last.Labels[revisionKey] == strconv.Itoa(last.Version) ||
		time.Since(last.Info.LastDeployed) > abandonedAfter {
		return nil
	}
	return fmt.Errorf("%s is %s by someone else since %s: let that finish, or run `helm rollback`; after %.0f minutes it counts as abandoned",
		s, last.Info.Status, last.Info.LastDeployed.UTC().Format(time.RFC3339), abandonedAfter.Minutes())
}

// resembles reports whether someone else made a revision from the same chart
// and values. Helm stores no subcharts, so compare checks the rendering too.
func (w *work) resembles(s *site, last *release.Release) bool {
	loaded, err := w.chart.loadFor(valuesOf(s.req))
	return err == nil && loaded.Name() == last.Chart.Name() && loaded.Metadata.Version == last.Chart.Metadata.Version &&
		digestFiles(loaded.Templates) == digestFiles(last.Chart.Templates) &&
		data.Text(loaded.Values) == data.Text(last.Chart.Values) && len(valueChanges(s, last)) == 0
}

func valueChanges(s *site, last *release.Release) []nodes.Change {
	stored, _ := data.Plain(last.Config) // It was read from JSON.
	wanted, _ := data.Plain(valuesOf(s.req))
	return data.Diff(nodes.Values{Data: stored}, nodes.Values{Data: wanted})
}

// compare plans the objects: those of a new rendering, or those of the present
// revision, which finds drift.
func (w *work) compare(ctx context.Context, s *site) error {
	attempts, installed := w.past.inEffect()
	r, err := s.newRenderer(w.chart, w.revision, installed && w.revision > 1)
	if err != nil {
		return err
	}
	if w.revise || w.relabel || s.req.Inputs.IsSecret("values") {
		if w.rendered, err = r.analyse(ctx); err != nil {
			return err
		}
	}
	wanted, err := w.wanted(s)
	if err != nil {
		return err
	}
	if wanted == nil && w.relabel {
		w.relabel, w.revise, w.revision = false, true, w.revision+1
		return w.compare(ctx, s)
	}
	set := s.set()
	if w.crds, err = set.PlanMissing(ctx, r.crds); err != nil {
		return err
	}
	if err := set.Place(wanted, r.crds); err != nil {
		return err
	}
	recorded, err := s.inventory(w.before.Objects, attempts)
	if err != nil {
		return err
	}
	w.objects, err = set.Plan(ctx, wanted, recorded, w.crds)
	return err
}

// wanted returns nil if a release that was to be relabelled turns out to differ.
func (w *work) wanted(s *site) ([]*objects.Object, error) {
	if w.revise {
		return w.rendered.objects, nil
	}
	stored, err := s.parse(w.past.last().Manifest)
	if err != nil || w.rendered == nil {
		return stored, err
	}
	if w.relabel && len(stored) != len(w.rendered.objects) {
		return nil, nil
	}
	for i, paths := range differences(w.rendered.objects, stored) {
		for _, path := range paths {
			if w.relabel && !slices.ContainsFunc(w.rendered.objects[i].Random, path.Overlaps) {
				return nil, nil
			}
		}
	}
	w.markSecrets(s, stored)
	return append([]*objects.Object{}, stored...), nil
}

// markSecrets carries the rendering's marks over to a stored revision's objects.
func (w *work) markSecrets(s *site, stored []*objects.Object) {
	for i, rendered := range counterparts(stored, w.rendered.objects) {
		if rendered != nil {
			stored[i].Secret = rendered.Secret
		} else if s.req.Inputs.IsSecret("values") {
			stored[i].Secret = []nodes.Path{{}}
		}
	}
}

// inventory adds to the record whatever else the revisions may have made.
func (s *site) inventory(recorded []objects.Entry, revisions history) ([]objects.Entry, error) {
	all := slices.Clone(recorded)
	for _, revision := range revisions {
		stored, err := s.storedObjects(revision)
		if err != nil {
			return nil, err
		}
		for _, object := range stored {
			entry := object.Entry()
			if !slices.ContainsFunc(all, func(e objects.Entry) bool { return e.Claim() == entry.Claim() }) {
				if revision.Info.Status != releasecommon.StatusDeployed {
					entry.Digest = ""
				}
				all = append(all, entry)
			}
		}
	}
	return all, nil
}
