package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// previewed is what Preview found for one node.
type previewed struct {
	inputs nodes.Values
	// outputs is the JSON of the planned outputs.
	outputs string
	// decision is nil if the node could not be planned yet, or at all.
	decision *decision
	err      error
	report   *NodePlan
	binding  Binding
	trail    trail
}

// Preview plans the selected nodes, and writes nothing. A node that cannot be
// planned is reported in the plan. The error lists what forbids the whole run;
// the plan is returned with it when there is one to show.
func (e *Engine) Preview(ctx context.Context) (*Plan, error) {
	if err := e.selectForUp(); err != nil {
		return nil, err
	}
	if err := e.standIn(ctx); err != nil {
		return nil, err
	}
	tasks := e.tasks(func(m *member) *task {
		return &task{skip: func(SkipReason, string) {}, run: func(ctx context.Context) bool {
			e.planStep(m, "planning", false)
			defer e.planStep(m, "", true)
			e.previewNode(ctx, m)
			return true
		}}
	})
	(&walk{parallel: e.Parallel}).run(ctx, tasks)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	plan := e.newPlan()
	mistakes, forbidden := refusals{env: e.Env}, refusals{env: e.Env}
	for _, m := range e.order {
		p := m.preview
		plan.Nodes = append(plan.Nodes, p.report)
		if isRefusal(p.err) {
			mistakes.add(m.Name, p.err)
		} else if p.decision != nil {
			forbidden.add(m.Name, e.mayChange(m, p.decision))
		}
	}
	if len(mistakes.errs) > 0 {
		mistakes.errs = append(mistakes.errs, forbidden.errs...)
		return nil, mistakes.err()
	}
	plan.Nodes = append(plan.Nodes, e.previewOrphans(&forbidden)...)
	for _, node := range plan.Nodes {
		e.maskPlan(node)
	}
	return plan, forbidden.err()
}

// Consent refuses a previewed run that replaces a node without --prune.
func (e *Engine) Consent() error {
	missing := refusals{env: e.Env}
	for _, m := range e.order {
		if m.preview.report.NeedsPrune {
			missing.add(m.Name, needsPrune(m))
		}
	}
	return missing.err()
}

func (e *Engine) newPlan() *Plan {
	return &Plan{Version: PlanVersion, Environment: e.Env.Name, EmptyState: len(e.State.Records) == 0, Nodes: []*NodePlan{}}
}

// tasks returns a task for each selected member, linked by the edges.
func (e *Engine) tasks(build func(*member) *task) []*task {
	byName := make(map[string]*task, len(e.order))
	tasks := make([]*task, len(e.order))
	for i, m := range e.order {
		t := build(m)
		t.name = m.Name
		for _, edge := range m.Needs {
			if need := byName[edge.From]; need != nil {
				t.needs = append(t.needs, need)
			}
		}
		byName[m.Name], tasks[i] = t, t
	}
	return tasks
}

// standIn gives the ancestors of an --only node their present outputs.
func (e *Engine) standIn(ctx context.Context) error {
	if e.Only == "" {
		return nil
	}
	only := e.members[e.Only]
	ancestors := reach(e.upstream(e.Only), e.upstream)
	for _, node := range e.Env.Nodes {
		m := e.members[node.Name]
		if !ancestors[m.Name] {
			continue
		}
		if m.recorded == nil || m.recorded.Provided.Data == nil && m.recorded.Phase != state.Healthy {
			return locate(e.Env, e.Only, unrecorded(m.Name))
		}
		seen := sighting{outputs: m.recorded.Provided}
		if !e.TrustState {
			seen = e.present(ctx, m.recorded)
		}
		if seen.problem != nil {
			only.warnings = append(only.warnings, fmt.Sprintf("using the recorded outputs of %s, which is not healthy: %v", m.Name, seen.problem))
		}
		e.setOutputs(m, &seen.outputs)
		e.inherit(m)
		m.written = max(m.written, m.recorded.Written)
	}
	return nil
}

func (e *Engine) previewNode(ctx context.Context, m *member) {
	p := &previewed{report: &NodePlan{Name: m.Name, Kind: m.Kind, Action: nodes.Deferred, Warnings: m.warnings}}
	m.preview = p
	e.inherit(m)
	p.err = safely(func() error { return e.forecast(ctx, m) })
	switch {
	case p.err != nil:
		p.decision.discard()
		p.decision = nil
		e.setOutputs(m, nil)
		p.report.Error = locate(e.Env, m.Name, p.err).Error()
		p.trail = trail{root: m.Name + ": could not be planned"}
	case p.decision != nil:
		e.describe(m, p.decision, p.report)
		p.binding = bindingOf(p.decision)
	default:
		e.describeUnknown(m)
		p.binding = Binding{Open: true}
	}
	if p.err == nil {
		e.explain(m)
		describeSettings(m)
		p.report.Warnings = slices.Concat(p.report.Warnings, e.guard.lookalike(m, e.Checked[m.Name].Digest))
	}
	if m.recorded != nil {
		m.written = max(m.written, m.recorded.Written)
	}
	if p.report.Action != nodes.None && p.err == nil {
		m.written, m.stirred = e.ledger.tick(), true
	}
}

// forecast decides on a node if that can be done before its upstream has run,
// and publishes its planned outputs.
func (e *Engine) forecast(ctx context.Context, m *member) (err error) {
	p := m.preview
	if p.inputs, err = e.Env.Inputs(m.Name, e.known()); err != nil {
		return err
	}
	e.Masker.AddValues(p.inputs)
	if !p.inputs.IsKnown() {
		_, err := declare(ctx, e.Kinds, m.Kind, offlineRequest(e.Env, m.Node, p.inputs))
		return err
	}
	if err := e.guard.twin(m, p.inputs); err != nil {
		return err
	}
	if host := e.doomedHost(m); host != nil && m.recorded != nil {
		p.report.Because = []string{fmt.Sprintf("%s ← %s may rebuild it", clusterField, host.Name)}
		return nil
	}
	p.decision, err = e.decide(ctx, m, p.inputs, true)
	if err != nil {
		// What the plan lacks may be what an upstream node is about to make.
		if (m.stirred || e.followsError(m)) && ctx.Err() == nil && upstreamMayMend(err) {
			p.report.Notes = []string{"planned once its upstream is applied; for now: " + err.Error()}
			return nil
		}
		return err
	}
	outputs := p.decision.plan.Outputs
	e.setOutputs(m, &outputs)
	p.outputs = data.Text(outputs)
	if !p.decision.trusted {
		e.fresh.seen.Store(m.id, sighting{outputs: outputs, at: time.Now()})
	}
	result, err := evaluate(e.Env, e.Kinds, m.Name, e.known())
	m.derived = result.Derived
	e.Masker.AddValues(m.derived)
	return err
}

func (e *Engine) followsError(m *member) bool {
	return slices.ContainsFunc(e.upstream(m.Name), func(name string) bool {
		p := e.members[name].preview
		return p != nil && p.err != nil
	})
}

// doomedHost returns a node that provides m's cluster and destroys something.
// The cluster that is there now says nothing about the one that m will meet.
func (e *Engine) doomedHost(m *member) *member {
	for _, host := range e.hosts(m) {
		if host.preview != nil && host.preview.report.Destructive {
			return host
		}
	}
	return nil
}

// describe fills in a report from a decision.
func (e *Engine) describe(m *member, d *decision, report *NodePlan) {
	report.Action, report.Adopt, report.Changes = d.action(), d.plan.Adopt, d.changes()
	report.Notes = slices.Concat(report.Notes, d.plan.Notes)
	report.Warnings = slices.Concat(report.Warnings, d.plan.Warnings)
	report.Destructive = d.destroysInside()
	report.Drift = slices.ContainsFunc(report.Changes, func(change nodes.Change) bool { return change.Drift })
	if d.replaced != nil {
		report.Keep = keeps(d.replaced, m.Node)
		report.Destructive = report.Destructive || !report.Keep
		report.NeedsPrune = !e.Prune
	}
}

// describeUnknown reports on a node that no driver could plan, from its inputs.
func (e *Engine) describeUnknown(m *member) {
	p := m.preview
	switch {
	case m.recorded == nil:
		p.report.Action = nodes.Create
		p.report.Changes = inputChanges(nodes.Values{}, p.inputs)
	case m.recorded.Kind != m.Kind:
		e.describe(m, e.outline(m, m.recorded, p.inputs, kindChange(m.recorded.Kind, m.Kind)), p.report)
	default:
		p.report.Changes = inputChanges(m.recorded.Inputs, p.inputs)
	}
}

func kindChange(from, to string) nodes.Change {
	return nodes.Change{Path: "kind", Op: nodes.Modify, From: from, To: to}
}

// inputChanges compares inputs. Of a cluster it shows only what is unknown: its
// address and credentials are never a change.
func inputChanges(from, to nodes.Values) []nodes.Change {
	var changes []nodes.Change
	data.EachDiff(from, to, func(path nodes.Path, change nodes.Change) {
		if (nodes.Path{clusterField}).Covers(path) {
			if !change.Unknown {
				return
			}
			change.From = nil
		}
		changes = append(changes, change)
	})
	return changes
}

// describeSettings reports what `up` will record about a node without a write.
func describeSettings(m *member) {
	record, report := m.recorded, m.preview.report
	if record == nil {
		return
	}
	if record.Name != m.Name {
		report.MovedFrom = record.Name
	}
	if record.Protect != m.Protect {
		report.Settings = true
		report.Because = append(report.Because, fmt.Sprintf("protect %t → %t", record.Protect, m.Protect))
	}
	if record.OnDelete != m.OnDelete {
		report.Settings = true
		report.Because = append(report.Because, fmt.Sprintf("onDelete %q → %q", record.OnDelete, m.OnDelete))
	}
}
