package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// describe fills in the engine's plan.
func (w *work) describe(ctx context.Context, s *site, plan *nodes.Plan) (err error) {
	ours, _ := s.owned(w.past) // inspect has seen the error.
	plan.Private, plan.Adopt = w, w.past.exists() && (w.before.Version == 0 || !ours)
	plan.Changes = slices.Concat(w.crds.Changes(), w.objects.Changes())
	if w.revise || w.relabel {
		plan.Changes = slices.Concat([]nodes.Change{w.releaseChange(s)}, plan.Changes, w.hookChanges())
	}
	if missing := objects.NamespaceChange(s.namespace); w.past.last() == nil {
		exists, err := s.cluster.HasNamespace(ctx, s.namespace)
		if err != nil {
			return err
		}
		if !exists && !slices.ContainsFunc(plan.Changes, func(c nodes.Change) bool { return c.Path == missing.Path }) {
			plan.Changes = slices.Insert(plan.Changes, 1, missing)
		}
	}
	switch {
	case w.before.Version == 0 && !plan.Adopt:
		plan.Action = nodes.Create
	case len(plan.Changes) == 0:
		plan.Action = nodes.None
	default:
		plan.Action = nodes.Update
	}
	w.after.Objects = w.objects.After()
	plan.Notes = append(plan.Notes, w.objects.Notes()...)
	plan.Claims = append(plan.Claims, w.objects.Claims(w.target.Identity)...)
	plan.Outputs = outputs(w.objects.Outputs(), s.req, w.after, w.chart.metadata, w.revision)
	during := w.after
	if during.Objects = w.objects.Before(); w.revise {
		during.Applied = ""
	}
	plan.Memo, err = json.Marshal(during)
	return err
}

func (w *work) releaseChange(s *site) nodes.Change {
	to := w.chart.metadata.Name + " " + w.chart.metadata.Version
	change := nodes.Change{Path: s.String(), Op: nodes.Modify, Drift: w.before.Applied == w.after.Applied}
	last := w.past.last()
	switch {
	case !w.past.exists():
		change.Op, change.Detail = nodes.Add, "installs "+to
	case w.relabel:
		change.Detail = fmt.Sprintf("is adopted at revision %d", w.revision)
	case !w.past.isDeployed():
		change.Detail = fmt.Sprintf("revision %d, as revision %d was left %s", w.revision, last.Version, last.Info.Status)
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

// hookChanges names hooks by template, since their own names are often random.
func (w *work) hookChanges() []nodes.Change {
	if !w.revise {
		return nil
	}
	events := []release.HookEvent{release.HookPreInstall, release.HookPostInstall}
	if _, installed := w.past.inEffect(); installed {
		events = []release.HookEvent{release.HookPreUpgrade, release.HookPostUpgrade}
	}
	var changes []nodes.Change
	for _, event := range events {
		for _, hook := range w.rendered.hooks {
			if slices.Contains(hook.Events, event) {
				_, template, _ := strings.Cut(hook.Path, "/")
				changes = append(changes, nodes.Change{Path: fmt.Sprintf("%s hook %s", event, template), Op: nodes.Run, Detail: hook.Kind})
			}
		}
	}
	return changes
}
