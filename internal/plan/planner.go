package plan

import (
	"cmp"
	"errors"
	"slices"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/internal/state"
)

// Options are the user's choices that bear on a plan.
type Options struct {
	Selection
	// Prune consents to removing orphans and replacing nodes.
	Prune bool
	// AllowDestroy names nodes in which unreviewed destruction is accepted.
	AllowDestroy []string
	// Rerun has each NODE or NODE:WHAT that is to be done again although nothing differs.
	Rerun []string
	// Revision is that of the run whose files are planned, or 0 for today's.
	Revision int
}

// A Planner makes the steps of one run. It sees state only as it was when the run
// began, so that no step can depend on what an earlier one has recorded, and one
// edit cannot both lift a protection and destroy. It is safe for concurrent use.
type Planner struct {
	*Records
	options    Options
	masker     *redact.Masker
	protection protection
	// selected holds the names of the nodes and orphans that the run works on.
	selected map[string]bool
	// excluded are the names that --exclude matches.
	excluded []string
}

func newPlanner(records *Records, options Options, masker *redact.Masker) (*Planner, error) {
	p := &Planner{Records: records, options: options, masker: masker, protection: newProtection(records)}
	var allowErr, excludeErr error
	p.options.AllowDestroy, allowErr = match("--allow-destroy", options.AllowDestroy, records.names())
	p.excluded, excludeErr = match("--exclude", options.Exclude, records.names())
	return p, errors.Join(allowErr, excludeErr)
}

// ForUp returns the planner for `up`, whose selection includes what its targets need.
func ForUp(records *Records, options Options, masker *redact.Masker) (*Planner, error) {
	p, err := newPlanner(records, options, masker)
	if err != nil {
		return nil, err
	}
	if p.selected, err = options.forUp(records); err != nil {
		return nil, err
	}
	for _, node := range p.env.Nodes {
		if node.Before != "" && p.selected[node.Before] {
			p.selected[node.Name] = true
		}
	}
	return p, nil
}

// ForDown returns the planner for `down`.
func ForDown(records *Records, options Options, masker *redact.Masker) (*Planner, error) {
	options.Prune = true
	return newPlanner(records, options, masker)
}

// Nodes returns the selected nodes of the file, upstream first.
func (p *Planner) Nodes() []*graph.Node {
	return slices.DeleteFunc(slices.Clone(p.env.Nodes), func(node *graph.Node) bool { return !p.selected[node.Name] })
}

// Concerned returns the records that an `up` may write or remove.
func (p *Planner) Concerned() []*state.Record {
	return slices.DeleteFunc(slices.Clone(p.all), func(record *state.Record) bool {
		return !p.selected[p.nameOf(record)] || p.Held(p.nameOf(record)) != ""
	})
}

func (p *Planner) newPlan() *Plan {
	return &Plan{Environment: p.env.Name, EmptyState: len(p.all) == 0, Prune: p.options.Prune, Revision: p.options.Revision}
}

// Up returns the plan of an `up`, given a finding for each of Nodes and the
// contents of each of Leftovers. The error lists what forbids the whole run. The
// plan comes with it, unless the file has a mistake.
func (p *Planner) Up(findings []*Finding, contents map[string]Contents) (*Plan, *Owners, error) {
	mistakes, forbidden := problem.List{Env: p.env}, problem.List{Env: p.env}
	owners, causes := p.newOwners(findings), newCauses(p.Records, p.masker)
	plan := p.newPlan()
	var removals []Step
	for _, found := range findings {
		if problem.IsRefusal(found.Err) {
			mistakes.Add(found.Node.Name, found.Err)
		}
		mistakes.Add(found.Node.Name, owners.Take(found))
		steps := p.steps(found)
		steps.Write.Because = slices.Concat(causes.explain(found, steps.Write), steps.Write.Because)
		forbidden.Add(found.Node.Name, p.permit(steps))
		plan.Steps = append(plan.Steps, p.masked(steps.Write))
		if steps.Removal != nil {
			removals = append(removals, *steps.Removal)
		}
	}
	if mistakes.Err() != nil {
		return nil, nil, problem.InFileOrder(mistakes.Err(), forbidden.Err())
	}
	for _, record := range p.Leftovers(findings) {
		step := p.leftover(record, contents[record.ID])
		if err := p.permitRemoval(step); err != nil && p.options.Prune {
			forbidden.Add(step.Node, err)
		} else if err != nil {
			step.Warnings = append(step.Warnings, err.Error())
		}
		removals = append(removals, step)
	}
	plan.Steps = append(plan.Steps, p.finishRemovals(removals)...)
	return plan, owners, forbidden.Err()
}

// Resolve returns the steps of a node that was planned again when its time came.
// The error says what forbids them.
func (p *Planner) Resolve(found *Finding) (NodeSteps, error) {
	steps := p.steps(found)
	err := p.permit(steps)
	steps.Write = p.masked(steps.Write)
	if steps.Removal != nil {
		*steps.Removal = p.masked(*steps.Removal)
	}
	return steps, err
}

func (p *Planner) permit(steps NodeSteps) error {
	if steps.Removal != nil {
		if err := p.permitRemoval(*steps.Removal); err != nil {
			return err
		}
	}
	allowed := slices.Contains(p.options.AllowDestroy, steps.Write.Node)
	return cmp.Or(p.protection.permitWrite(steps.Write, allowed), permitLossToOthers(steps.Write, allowed))
}

func (p *Planner) permitRemoval(step Step) error {
	return cmp.Or(p.protection.permitRemoval(step), permitLossToOthers(step, slices.Contains(p.options.AllowDestroy, step.Node)))
}
