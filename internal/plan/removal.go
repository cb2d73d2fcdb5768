package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/internal/dag"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// Contents are a driver's answer to PlanDelete. The zero value means that the
// kind cannot list a deletion, or was not asked since none will be made.
type Contents struct {
	Plan *nodes.Plan
	Err  error
}

// OnDelete says what removing a record does: nodes.Keep forgets it, and anything
// else destroys it. The file's word counts for the record that stands for the
// node, and otherwise the recorded one. What was adopted is kept by default.
func (r *Records) OnDelete(record *state.Record) string {
	if node := r.Declared(record.ID); node != nil && node.OnDelete != "" {
		return node.OnDelete
	}
	if record.OnDelete == "" && record.Adopted {
		return nodes.Keep
	}
	return record.OnDelete
}

// removal returns the step that removes a record, not masked yet.
func (p *Planner) removal(record *state.Record, contents Contents) Step {
	step := Step{
		Op: Destroy, Record: record.ID, Node: p.nameOf(record), Kind: record.Kind, After: p.dependents[record.ID],
		OnDelete: p.OnDelete(record), Approval: record.Approval, Removal: Removal{Deposed: record.Deposed},
	}
	if node := p.owner[record.ID]; node != nil {
		step.Approval = node.Approval
	}
	if p.selected != nil { // A `down` updates no node, so nothing can become healthy without the record.
		step.Outlasts = p.outlasts(record)
	}
	if step.OnDelete == nodes.Keep {
		step.Op = Forget
		if record.Adopted {
			step.Notes = []string{"it was adopted, so it is only dropped from state; set `onDelete: \"destroy\"` to destroy it"}
		}
	}
	if record.Phase == state.Applying || record.Phase == state.Deleting {
		step.Notes = append(step.Notes, fmt.Sprintf("its last operation did not finish (%s)", record.Phase))
	}
	return p.withContents(step, contents)
}

func (p *Planner) withContents(step Step, contents Contents) Step {
	step.Changes, step.Open, step.Whole, step.Empty = nil, false, false, false
	switch {
	case contents.Err != nil && step.Op == Forget:
		step.Warnings = slices.Concat(step.Warnings, []string{contents.Err.Error()})
	case contents.Err != nil:
		step.Open = true
		step.Warnings = slices.Concat(step.Warnings, []string{"what it holds cannot be listed: " + contents.Err.Error()})
	case contents.Plan == nil:
		step.Whole = true
	default:
		if step.Op == Destroy {
			step.Changes, step.Empty = p.bind(p.Get(step.Record), contents.Plan.Changes), contents.Plan.Action == nodes.None
		}
		step.Notes = slices.Concat(step.Notes, contents.Plan.Notes)
		step.Warnings = slices.Concat(step.Warnings, contents.Plan.Warnings)
	}
	return step
}

// Relist returns a removal step with what its node holds when its time has come.
// Only the contents can differ. The error says what forbids the step.
func (p *Planner) Relist(step Step, contents Contents) (Step, error) {
	step = p.withContents(step, contents)
	return p.masked(step), p.permitRemoval(step)
}

// Leftovers returns the orphans and deposed records that an `up` would remove. A
// deposed record that a node takes up again is not among them.
func (p *Planner) Leftovers(findings []*Finding) []*state.Record {
	inUse := map[string]bool{}
	for _, found := range findings {
		inUse[found.Record] = true
	}
	return slices.DeleteFunc(slices.Clone(p.leftovers), func(record *state.Record) bool {
		return inUse[record.ID] || !p.selected[p.nameOf(record)] || p.Held(p.nameOf(record)) != ""
	})
}

func (p *Planner) leftover(record *state.Record, contents Contents) Step {
	step := p.removal(record, contents)
	step.Because = []string{"it has left the file"}
	if record.Deposed {
		step.Because = []string{"it was replaced, and its old object is still there"}
		if present := p.Of(step.Node); present != nil {
			step.Successor = present.ID
		}
	}
	var users []string
	for _, id := range step.After {
		if user := p.Get(id); slices.Contains(user.Needs, record.ID) && !p.selected[p.nameOf(user)] {
			users = append(users, user.Name)
		}
	}
	if len(users) > 0 {
		step.Warnings = append(step.Warnings, fmt.Sprintf("it stays for now, because the selection leaves out "+
			"what depends on it (%s); add that with --target", problem.Few(users)))
	}
	return step
}

// finishRemovals puts the steps in order, and masks them.
func (p *Planner) finishRemovals(steps []Step) []Step {
	destroyed := map[string]bool{}
	for _, step := range steps {
		destroyed[step.Record] = step.Destructive()
	}
	for i, step := range steps {
		if host := p.lostHost(step, destroyed); host != nil {
			step.Warnings = append(step.Warnings, fmt.Sprintf("its cluster comes from %s, which is destroyed; "+
				"if the cluster goes with that, so does what is kept here", p.nameOf(host)))
		}
		steps[i] = p.masked(step)
	}
	return DependentsFirst(steps)
}

// lostHost returns a destroyed node that provides the cluster of something kept.
// A host that lives in the cluster itself only passes it on.
func (p *Planner) lostHost(step Step, destroyed map[string]bool) *state.Record {
	if step.Op != Forget && len(step.losses()) == len(step.Changes) {
		return nil
	}
	for _, host := range p.hostsOf(p.Get(step.Record)) {
		if _, passesOn := host.Inputs.Get(ClusterField); destroyed[host.ID] && !passesOn {
			return host
		}
	}
	return nil
}

// DependentsFirst sorts removal steps.
func DependentsFirst(steps []Step) []Step {
	byID := map[string]Step{}
	var ids []string
	for _, step := range steps {
		byID[step.Record], ids = step, append(ids, step.Record)
	}
	slices.SortFunc(ids, func(a, b string) int { return cmp.Or(cmp.Compare(byID[a].Node, byID[b].Node), cmp.Compare(a, b)) })
	sorted := make([]Step, len(ids))
	// Recorded edges form a cycle only if an edge was reversed under --only.
	for i, id := range dag.SortAfter(ids, func(id string) []string { return byID[id].After }) {
		sorted[i] = byID[id]
	}
	return sorted
}

// Doomed returns the records that a `down` removes: the targets and all that
// depends on them, or everything, but for the excluded nodes and what those need.
func (p *Planner) Doomed() ([]*state.Record, error) {
	targets, err := p.downTargets()
	spared := p.spared()
	var doomed []*state.Record
	for _, id := range p.downstream(targets...) {
		if !spared[id] {
			doomed = append(doomed, p.Get(id))
		}
	}
	return doomed, err
}

func (p *Planner) downTargets() (ids []string, err error) {
	names, err := match("--target", p.options.Targets, p.names())
	for _, record := range p.all {
		if !p.options.Narrowed() || slices.Contains(names, p.nameOf(record)) {
			ids = append(ids, record.ID)
		}
	}
	return ids, err
}

// Down returns the plan of a `down`, given the contents of each of Doomed. The
// error lists what is protected.
func (p *Planner) Down(contents map[string]Contents) (*Plan, error) {
	doomed, err := p.Doomed()
	if err != nil {
		return nil, err
	}
	targets, _ := p.downTargets()
	plan, forbidden := p.newPlan(), problem.List{Env: p.env}
	for _, record := range doomed {
		step := p.removal(record, contents[record.ID])
		step.Because = []string{"`down` was asked for"}
		if p.options.Narrowed() && !slices.Contains(targets, record.ID) {
			step.Because = []string{"it depends on a target"}
		}
		forbidden.Add(step.Node, errors.Join(p.permitRemoval(step), p.refusePaused(record)))
		plan.Steps = append(plan.Steps, step)
	}
	plan.Steps = p.finishRemovals(plan.Steps)
	return plan, forbidden.Err()
}

// An Outcome is what the write steps of an `up` came to.
type Outcome struct {
	// Healthy and Recorded hold the names of the nodes that ended so.
	Healthy, Recorded map[string]bool
	// Record returns a record as it is now, or nil.
	Record func(id string) *state.Record
}

// Hold says why a removal step of an `up` must wait for a later run, if it must.
func (p *Planner) Hold(step Step, outcome Outcome) string {
	for _, id := range step.After {
		if user := outcome.Record(id); user != nil && slices.Contains(user.Needs, step.Record) {
			return user.Name + " still depends on it"
		}
	}
	for _, id := range step.Outlasts {
		node := p.owner[id]
		if node == nil || outcome.Healthy[node.Name] {
			continue
		}
		if present := p.Of(node.Name); p.selected[node.Name] || present == nil || present.Phase != state.Healthy {
			return node.Name + " depended on it, and is not healthy without it yet"
		}
	}
	if node := p.owner[step.Record]; node != nil && !outcome.Healthy[node.Name] {
		return "its replacement is not healthy yet"
	}
	for _, node := range p.env.Nodes {
		if !step.Deposed && node.Kind == step.Kind && p.selected[node.Name] && !outcome.Recorded[node.Name] {
			// Until the new node has been planned, its claims are not known.
			return node.Name + " did not run, and may be this node under a new name"
		}
	}
	return ""
}
