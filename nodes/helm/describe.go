package helm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// describe fills in the engine's plan.
func (w *work) describe(ctx context.Context, rc *releaseClient, plan *nodes.Plan) (*nodes.Plan, error) {
	ours, _ := rc.owned(w.past) // inspect has seen the error.
	plan.Private, plan.Adopt = w, w.past.exists() && (!w.target.IsRecorded() || !ours)
	plan.Changes = slices.Concat(w.crds.Changes(), w.objects.Changes())
	if w.revise || w.relabel {
		plan.Changes = slices.Concat([]nodes.Change{w.releaseChange(rc)}, plan.Changes, w.hooks.changes)
	}
	if missing := objects.NamespaceChange(rc.namespace); w.past.last() == nil {
		exists, err := rc.cluster.HasNamespace(ctx, rc.namespace)
		if err != nil {
			return nil, err
		}
		if !exists && !slices.ContainsFunc(plan.Changes, func(c nodes.Change) bool { return c.Path == missing.Path }) {
			plan.Changes = slices.Insert(plan.Changes, 1, missing)
		}
	}
	w.after.Objects = w.objects.After()
	plan.Notes, plan.Warnings = w.objects.Notes(), append(w.warnings(), w.objects.Warnings()...)
	if w.rollsBack(rc) {
		plan.Notes = append(plan.Notes, "if the revision fails, the release is rolled back")
	}
	plan.Claims = append(plan.Claims, w.objects.Claims(w.target.Header.Cluster)...)
	plan.Outputs = outputs(w.objects.Outputs(), rc.req, w.after, w.chart.metadata, w.revision)
	return w.target.Finish(plan, w.during())
}

// during is the memo to store before applying.
func (w *work) during() memo {
	m := w.after
	if m.Objects = w.objects.Before(); w.revise {
		m.Applied, m.Patched = "", 0
	}
	return m
}

func (w *work) warnings() (warnings []string) {
	var names []string
	for _, ref := range w.staleCRDs {
		names = append(names, ref.Name)
	}
	if names != nil {
		warnings = append(warnings, "the chart's crds/ differ from the cluster's CustomResourceDefinitions, which Helm leaves as they are: "+
			strings.Join(names, ", ")+`; set crds: "upgrade", or "skip" if something else manages them`)
	}
	if w.revise && w.rendered.garbled {
		warnings = append(warnings, "a template prints a number as %!(int64=…); "+floatAdvice)
	}
	return warnings
}

func (w *work) releaseChange(rc *releaseClient) nodes.Change {
	to := w.chart.metadata.Name + " " + w.chart.metadata.Version
	change := nodes.Change{Path: rc.String(), Op: nodes.Modify, Drift: w.target.Recorded.Applied == w.after.Applied}
	last := w.past.last()
	switch {
	case !w.past.exists():
		change.Op, change.Detail = nodes.Add, "installs "+to
	case w.relabel:
		change.Detail = fmt.Sprintf("is adopted at revision %d", w.revision)
	case !w.past.isDeployed():
		change.Detail = fmt.Sprintf("revision %d, as revision %d was left %s", w.revision, last.Version, last.Info.Status)
	case slices.Contains(rc.req.Rerun, ""):
		change.Drift, change.Detail = false, fmt.Sprintf("revision %d, as --rerun asks", w.revision)
	case change.Drift:
		change.Detail = fmt.Sprintf("revision %d, as revision %d was made outside orchestrate", w.revision, last.Version)
	default:
		change.Detail = fmt.Sprintf("revision %d", w.revision)
	}
	if w.past.exists() {
		if from := last.Chart.Name() + " " + last.Chart.Metadata.Version; from != to {
			change.Fields = []nodes.Change{{Path: "chart", Op: nodes.Modify, From: from, To: to}}
		}
	}
	return change
}
