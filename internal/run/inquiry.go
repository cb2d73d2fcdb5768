package run

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/placement"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// An inquiry asks a driver about one node whose inputs are all known.
type inquiry struct {
	*parts
	progress *progress
	node     *graph.Node
	inputs   nodes.Values
	// record stands for the node, or is nil. id is for a node that has none.
	record *state.Record
	id     string
	// shown asks for values and planned outputs, and reviewed is Request.Reviewed.
	shown    bool
	reviewed []byte
	host     runner.Host
	// precedes is set for a hook whose subject is about to change.
	precedes bool
	// proceeds is Call.Proceeds, and declaration is for these inputs.
	proceeds    bool
	declaration nodes.Declaration
}

// rerun is what is to be done again in the node.
func (q *inquiry) rerun() []string {
	if q.precedes {
		return []string{""}
	}
	return q.reruns[q.node.Name]
}

// An answer is a finding, with the driver's plan that a step can be executed from.
type answer struct {
	plan.Finding
	// planned is nil if the finding has no plan.
	planned *runner.Planned
	// trusted is set when state was believed and no driver was asked.
	trusted bool
	origins []state.Origin
	// completer names the node that installs what this one lacks, if there is one.
	completer string
}

// unanswered is the answer for a node that no driver has been asked about.
func (q *inquiry) unanswered() *answer {
	a := &answer{Finding: plan.Finding{
		Node: q.node, Inputs: q.inputs, Digest: q.declarations[q.node.Name].Digest,
		Record: q.id, Upstream: q.progress.ids(upstreamNames(q.node)),
	}}
	if q.record != nil {
		a.Record = q.record.ID
	}
	for _, what := range q.reruns[q.node.Name] {
		a.Because = append(a.Because, strings.TrimSuffix("--rerun "+q.node.Name+":"+what, ":"))
	}
	if q.precedes {
		a.Because = append(a.Because, q.node.Before+" is about to change, and it runs first")
	}
	return a
}

func (q *inquiry) ask(ctx context.Context) (*answer, error) {
	declaration, err := q.values.Validate(ctx, q.node, q.inputs, q.rerun()...)
	if err != nil {
		return nil, err
	}
	q.declaration = declaration
	a := q.unanswered()
	a.Digest, a.Warnings = declaration.Digest, declaration.Warnings
	a.origins = q.credentials.Origins(q.node, q.inputs, q.progress.upstream)
	if !declaration.AlwaysPlanned && q.trusts(declaration.Digest) {
		a.trusted = true
		a.use(&runner.Planned{
			Call: q.call(q.record.ID, q.record), Made: time.Now(),
			Plan: &nodes.Plan{Action: nodes.None, Outputs: q.record.Provided, Claims: q.record.Claims},
		})
		return a, nil
	}
	if q.changesKind(ctx, a) {
		return a, nil
	}
	// Waiting for an upstream's credentials does not count against the node's own time.
	var stale error
	q.inputs, stale = q.credentials.Renew(ctx, q.inputs, a.origins)
	if q.record != nil {
		q.record = q.credentials.FormerCluster(ctx, q.record, a.origins)
	}
	err = runner.Within(ctx, max(q.node.Timeout, runner.LeastPlanTime), func(ctx context.Context) error {
		return q.compare(ctx, a)
	})
	if err != nil {
		return nil, placement.Explain(err, stale)
	}
	q.findCompleter(a)
	if a.Replacement != nil {
		a.Replacement.Old = q.records.Get(q.record.ID)
		a.Replacement.Contents = q.list(ctx, a.Replacement.Old).Contents
	}
	return a, nil
}

func (a *answer) provenance() map[string]string {
	if a.Plan == nil {
		return nil
	}
	return a.Plan.Provenance
}

func (a *answer) use(planned *runner.Planned) {
	a.planned, a.Plan, a.Record = planned, planned.Plan, planned.Call.ID
}

func (q *inquiry) trusts(digest string) bool {
	record := q.record
	if !q.TrustState || record == nil || record.Phase != state.Healthy || record.Kind != q.node.Kind ||
		record.Commands > 0 || len(q.rerun()) > 0 ||
		record.Name != q.node.Name || record.Digest != digest ||
		!data.Equal(plan.WithoutRunner(record.Inputs).Data, plan.WithoutRunner(q.inputs).Data) ||
		slices.Contains(q.progress.rewritten(q.node, record), plan.ClusterField) {
		return false
	}
	outputs := record.Outputs()
	return !slices.ContainsFunc(q.node.Wanted, func(path nodes.Path) bool {
		_, found := outputs.Get(path...)
		return !found
	})
}

// changesKind notes the replacement of a record of another kind, which can be
// seen without a driver, and even while inputs are unknown.
func (q *inquiry) changesKind(ctx context.Context, a *answer) bool {
	if q.record == nil || q.record.Kind == q.node.Kind {
		return false
	}
	old := q.records.Get(q.record.ID)
	a.Replacement = &plan.Replacement{
		Old: old, First: true, Contents: q.list(ctx, old).Contents,
		Differences: []nodes.Change{{Path: "kind", Op: nodes.Modify, From: old.Kind, To: q.node.Kind}},
	}
	return true
}

func (q *inquiry) call(id string, prior *state.Record) runner.Call {
	return runner.Call{
		Kind: q.node.Kind, ID: id, Node: q.node.Name, Inputs: q.inputs, Prior: prior,
		Wanted: q.node.Wanted, Optional: q.node.Optional, Rewritten: q.progress.rewritten(q.node, prior),
		Preview: q.shown, OnDelete: q.node.OnDelete, Reviewed: q.reviewed, Rerun: q.rerun(),
		Digest: q.declaration.Digest, Files: q.declaration.Files, Consults: q.declaration.Consults, Proceeds: q.proceeds,
	}
}

// compare asks the driver, more than once if the node's identity has changed.
func (q *inquiry) compare(ctx context.Context, a *answer) error {
	try := func(id string, prior *state.Record) (*runner.Planned, error) {
		return q.executor.Runner.Plan(ctx, q.call(id, prior), q.host)
	}
	if q.record != nil {
		planned, err := try(q.record.ID, q.record)
		if err != nil {
			return err
		}
		if planned.Plan.Action != nodes.Replace {
			a.use(planned)
			return nil
		}
		planned.Discard()
		a.Replacement = &plan.Replacement{Differences: planned.Plan.Changes}
	}
	// A file that goes back to an object which is deposed, and not yet deleted,
	// takes that object up again. One that cannot be planned is not that object, or
	// else its claims stop the new one.
	for _, deposed := range q.records.Deposed(q.node) {
		planned, err := try(deposed.ID, q.credentials.FormerCluster(ctx, deposed, a.origins))
		if err == nil && planned.Plan.Action != nodes.Replace {
			a.use(planned)
			return nil
		}
		planned.Discard()
	}
	if q.record != nil {
		// Under the old ID, an object that the two share is not another node's.
		planned, err := try(q.record.ID, nil)
		if err != nil {
			return err
		}
		planned.Discard()
		shared := func(claim string) bool { return slices.Contains(q.record.Claims, claim) }
		if a.Replacement.First = slices.ContainsFunc(planned.Plan.Claims, shared); a.Replacement.First {
			return nil
		}
	}
	planned, err := try(q.id, nil)
	if err != nil {
		return err
	}
	if planned.Plan.Action == nodes.Replace {
		return fmt.Errorf("internal error: the %s kind would replace what is not recorded; please report it", q.node.Kind)
	}
	a.use(planned)
	return nil
}
