package helm

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"

	"helm.sh/helm/v4/pkg/chart/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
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

// work is what Plan leaves for Apply and Await.
type work struct {
	target *kind.Target[memo]
	chart  *chartFiles
	values layers
	past   history
	// revise is set if Helm must make a revision, and relabel if the last one
	// only needs our labels. Otherwise applying just repairs objects.
	revise, relabel bool
	revision        int
	rendered        *rendering
	capabilities    *common.Capabilities
	objects, crds   *objects.Plan
	// staleCRDs differ from the chart's, and are left so.
	staleCRDs []kube.Ref
	hooks     *hookPlan
	// made holds the claims of the hooks' objects that applying has created.
	made map[string]bool
	// after is the memo to store once the plan is applied.
	after memo
}

func (w *work) client(req *nodes.Request) *releaseClient {
	return &releaseClient{w.target.Cluster, req, w.after.Name, w.after.Namespace}
}

// Plan compares the chart and the values with the release, and its objects with the cluster.
func (d driver) Plan(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	recorded, err := d.Read(req)
	if err != nil {
		return nil, err
	}
	name, namespace, err := releaseName(req, recorded)
	if err != nil {
		return nil, err
	}
	target, err := d.Open(ctx, req)
	if err != nil {
		return nil, err
	}
	plan := &nodes.Plan{Claims: []string{target.Header.Cluster.Claim(claimKind, namespace, name)}}
	if replacement := target.Replacement(
		kind.Name{Field: "name", Recorded: target.Recorded.Name, Wanted: name},
		kind.Name{Field: "namespace", Recorded: target.Recorded.Namespace, Wanted: namespace},
	); replacement != nil {
		replacement.Claims = plan.Claims
		return replacement, nil
	}
	w := &work{target: target, after: memo{Header: target.Header, Name: name, Namespace: namespace, Healthy: target.Recorded.Healthy}}
	rc := w.client(req)
	if err := d.inspect(ctx, rc, w); err != nil {
		return nil, err
	}
	if err := w.compare(ctx, rc); err != nil {
		return nil, err
	}
	return w.describe(ctx, rc, plan)
}

// inspect reads the release and the chart, and decides whether a revision is
// needed. That rests on the chart and the values, and never on a rendering,
// which may be different each time.
func (d driver) inspect(ctx context.Context, rc *releaseClient, w *work) (err error) {
	if w.past, err = rc.history(ctx); err != nil {
		return err
	}
	ours, err := rc.owned(w.past)
	if err != nil {
		return err
	}
	last := w.past.last()
	if err := rc.refuseBusy(last); err != nil {
		return err
	}
	from, err := parseSource(rc.req)
	if err != nil {
		return err
	}
	var installed string // Adopting a release does not upgrade it.
	if w.past.exists() && !w.target.IsRecorded() && last.Chart.Name() == cmp.Or(from.Name, path.Base(from.URL)) {
		installed = last.Chart.Metadata.Version
	}
	if w.chart, w.after.pins, err = d.charts.fetch(ctx, rc.req, from, w.target.Recorded.pins, installed); err != nil {
		return err
	}
	if w.values, err = readLayers(rc.req); err != nil {
		return err
	}
	w.after.Applied = data.Digest(append([]any{w.chart.digest()}, w.values.identity()...))
	switch {
	case last == nil:
		w.revise, w.revision = true, 1
	case slices.Contains(rc.req.Rerun, ""):
		w.revise, w.revision = true, last.Version+1
	case w.past.isDeployed() && ours && last.Labels[digestKey] == w.labels(rc, last.Version)[digestKey]:
		w.revision = last.Version
	case w.past.isDeployed() && !ours && w.resembles(last):
		w.relabel, w.revision = true, last.Version
	default:
		w.revise, w.revision = true, last.Version+1
	}
	return nil
}

func (rc *releaseClient) ownerLabels() map[string]string {
	labels := kube.OwnerOf(rc.req).Labels()
	labels[nameKey] = kube.LabelValue(rc.req.Node)
	return labels
}

func (w *work) labels(rc *releaseClient, revision int) map[string]string {
	labels := rc.ownerLabels()
	labels[revisionKey] = strconv.Itoa(revision)
	labels[digestKey] = data.Digest([]any{w.after.Applied, revision})[:40]
	return labels
}

// resembles reports whether someone else made a revision from the same chart
// and values. Helm stores no subcharts, so compare checks the rendering too.
func (w *work) resembles(last *release.Release) bool {
	loaded, err := w.chart.loadFor(w.values.merged())
	stored, _ := data.Plain(last.Config) // It was read from JSON.
	wanted, _ := data.Plain(w.values.merged())
	return err == nil && loaded.Name() == last.Chart.Name() && loaded.Metadata.Version == last.Chart.Metadata.Version &&
		digestFiles(loaded.Templates) == digestFiles(last.Chart.Templates) &&
		len(data.Diff(nodes.Values{Data: stored}, nodes.Values{Data: wanted})) == 0
}
