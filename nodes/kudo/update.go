package kudo

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kudopkg"
	"github.com/orchestrate/orchestrate/nodes"
)

// update plans for an Instance that exists.
func (p *planner) update(ctx context.Context) error {
	t, err := p.transition()
	if err != nil {
		return err
	}
	if p.steps, err = t.steps(); err != nil {
		return err
	}
	p.describeVersion(t)
	p.describeParameters(t)
	p.describeMetadata()
	p.inheritRuns()
	rootIsLeft, err := p.redeployEdited(ctx)
	if err != nil {
		return err
	}
	for _, plan := range t.newTriggers() {
		p.rerun(nextRun(p.live[0], plan), "for parameters that come with the new version")
	}
	p.retryUnfinished()
	if rootIsLeft {
		p.redeploy(p.live[0])
	}
	found, err := p.inspect(ctx)
	if err != nil {
		return err
	}
	p.addRequests(p.live[0])
	if err := p.planOutputs(ctx, found); err != nil {
		return err
	}
	p.describeSteps()
	p.plan.Action = nodes.Update
	if len(p.plan.Changes) == 0 {
		p.plan.Action = nodes.None
	} else if len(p.steps) == 0 {
		p.steps = []step{{}}
	}
	return nil
}

func (p *planner) describeSteps() {
	number := 0
	for _, s := range p.steps {
		if s.plan != "" {
			number++
			p.plan.Changes = append(p.plan.Changes, s.change(number))
		}
	}
}

func (p *planner) transition() (*transition, error) {
	spec := p.live[0].Spec
	t := &transition{from: &p.root().Spec, to: &p.root().Spec, have: spec.Parameters, want: p.parameters}
	if spec.OperatorVersion.Name != p.memo.OperatorVersion {
		if p.running == nil {
			return nil, nodes.Refuse(nodes.Path{"operator"},
				"%s runs OperatorVersion %s, which is gone, and KUDO needs it to upgrade: apply that version first",
				p.title(), spec.OperatorVersion.Name)
		}
		t.from, t.upgrade = &p.running.Spec, p.memo.OperatorVersion
	}
	if p.running != nil && t.upgrade == "" {
		// An edited package may have other defaults than those now in effect.
		edited := *t.to
		edited.Parameters = slices.Clone(edited.Parameters)
		for i, param := range edited.Parameters {
			if old := kudopkg.Declared(&p.running.Spec, param.Name); old != nil {
				edited.Parameters[i].Default = old.Default
			}
		}
		t.from = &edited
	}
	return t, t.holdFixed()
}

// settled reports whether the cluster once matched the recorded inputs, so that
// a difference from them is drift.
func (p *planner) settled() bool {
	return !p.plan.Adopt && p.req.Prior != nil && !p.req.Prior.Unfinished
}

func (p *planner) unedited(path ...string) bool {
	if !p.settled() {
		return false
	}
	before, _ := p.req.Prior.Inputs.Get(path...)
	after, _ := p.req.Inputs.Get(path...)
	return data.Equal(before, after)
}

func (p *planner) describeVersion(t *transition) {
	if t.upgrade == "" {
		return
	}
	from := p.running.Name
	p.plan.Changes = append(p.plan.Changes, nodes.Change{
		Path: "operator", Op: nodes.Modify, From: from, To: t.upgrade, Drift: p.settled() && p.recorded.OperatorVersion == t.upgrade,
	})
	if kudopkg.CompareVersions(t.to.Version, t.from.Version) < 0 || kudopkg.CompareVersions(t.to.AppVersion, t.from.AppVersion) < 0 {
		p.plan.Warnings = append(p.plan.Warnings, fmt.Sprintf("%s to %s is a downgrade, which the application may not survive", from, t.upgrade))
	}
}

var wholeNumber = regexp.MustCompile(`^(0|-?[1-9][0-9]{0,14})$`)

// display shows a whole number without quotes, as it is usually written.
func display(value string) any {
	if wholeNumber.MatchString(value) {
		return json.Number(value)
	}
	return value
}

// entryChange describes one entry of a map of strings.
func entryChange(field, key string, have, want map[string]string) nodes.Change {
	change := nodes.Change{Path: nodes.Path{field, key}.String(), Op: nodes.Modify}
	if value, ok := have[key]; ok {
		change.From = display(value)
	} else {
		change.Op = nodes.Add
	}
	if value, ok := want[key]; ok {
		change.To = display(value)
	} else {
		change.Op = nodes.Remove
	}
	return change
}

// describeParameters shows the values in effect, defaults included.
func (p *planner) describeParameters(t *transition) {
	before, after := kudopkg.Effective(t.from, t.have), kudopkg.Effective(t.to, t.want)
	maps.Copy(before, t.have)
	names := differing(t.have, t.want)
	for _, name := range differing(before, after) {
		_, was := before[name]
		if _, is := after[name]; was && is {
			names = append(names, name)
		}
	}
	for _, name := range data.Union(names) {
		change := entryChange("parameters", name, before, after)
		change.Secret = slices.Contains(p.memo.Secret, name)
		change.Drift = p.unedited("parameters", name) && p.recorded.Digest == p.memo.Digest
		if _, given := t.want[name]; !given && change.To != nil {
			change.Detail = "the operator's default"
		} else if data.Equal(change.From, change.To) {
			change.Detail = "set explicitly, so that it no longer follows the default"
		}
		p.plan.Changes = append(p.plan.Changes, change)
	}
}

func (p *planner) describeMetadata() {
	have, want := p.live[0], p.live[0].DeepCopy()
	p.mark(want, p.root().Name())
	var marks []string
	for _, key := range differing(have.Labels, want.Labels) {
		if _, given := p.inputs.Labels[key]; !given && !slices.Contains(userLabels(have), key) {
			marks = append(marks, key)
			continue
		}
		change := entryChange("labels", key, have.Labels, want.Labels)
		change.Drift, change.Secret = p.unedited("labels", key), p.req.Inputs.IsSecret("labels", key)
		p.plan.Changes = append(p.plan.Changes, change)
	}
	renamed := have.Annotations[kube.NodeKey] != p.req.Node
	if len(marks) > 0 || renamed || len(p.plan.Changes) == 0 && !maps.Equal(have.Annotations, want.Annotations) {
		p.plan.Changes = append(p.plan.Changes, nodes.Change{
			Path: p.title(), Op: nodes.Modify, Detail: "mark it as this node's, which runs no plan", Drift: len(marks) > 0 && p.settled(),
		})
	}
	// Nothing in the cluster holds deleteVolumes, but Delete reads it from the record.
	if p.req.Prior != nil {
		if was, _ := p.req.Prior.Inputs.Get("deleteVolumes"); (was == true) != p.inputs.DeleteVolumes {
			p.plan.Changes = append(p.plan.Changes, nodes.Change{Path: "deleteVolumes", Op: nodes.Modify, From: was == true, To: p.inputs.DeleteVolumes})
		}
	}
}
