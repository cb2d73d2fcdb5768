package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Finding is what asking about one node found.
type Finding struct {
	Node   *graph.Node
	Inputs nodes.Values
	// Digest fingerprints the node's local files.
	Digest string
	// Record is the ID under which the node is written, and Upstream those of the
	// nodes that it needs.
	Record   string
	Upstream []string
	// Plan is the driver's. It is nil if the driver cannot be asked yet.
	Plan    *nodes.Plan
	Derived nodes.Values
	// Forecast is what the driver can say without a Plan, or nil.
	Forecast *nodes.Plan
	// Held is set for a node that is left unwritten. Its Plan only has its present outputs.
	Held Held
	// Replacement is set if the inputs name another object than the recorded one.
	Replacement *Replacement
	// Because, Notes and Warnings are added to the step's.
	Because, Notes, Warnings []string
	// Err says why the node could not be planned.
	Err error
}

// A Replacement is a node's present record, which gives way to a new object.
type Replacement struct {
	Old *state.Record
	// Differences say how the new object's identity differs.
	Differences []nodes.Change
	// First is set if the two cannot exist together. The new one can then be
	// planned only after the old one has gone.
	First    bool
	Contents Contents
}

// Writes reports whether the node will be written, or may be.
func (f *Finding) Writes() bool {
	return f.Err == nil && (f.Plan == nil || f.Plan.Action != nodes.None || f.Replacement != nil)
}

// Destroys reports whether a finding's steps destroy anything.
func (p *Planner) Destroys(f *Finding) bool {
	if r := f.Replacement; r != nil && p.removal(r.Old, r.Contents).Destructive() {
		return true
	}
	return f.Plan != nil && slices.ContainsFunc(f.Plan.Changes, func(change nodes.Change) bool { return change.Destructive })
}

// steps returns a node's steps, not masked yet.
func (p *Planner) steps(f *Finding) NodeSteps {
	node, recorded := f.Node, p.Of(f.Node.Name)
	step := Step{
		Op: Defer, Record: f.Record, Node: node.Name, Kind: node.Kind, After: f.Upstream, Open: f.Plan == nil,
		OnDelete: node.OnDelete, Approval: node.Approval, Write: Write{Protect: node.Protect, Held: f.Held},
		Notes: f.Notes, Warnings: slices.Concat(f.Warnings, p.possibleRename(f)),
	}
	if f.Err != nil {
		// The step is not open, so that approving it approves no write.
		step.Open, step.Error = false, problem.Locate(p.env, node.Name, f.Err).Error()
		return NodeSteps{Write: step}
	}
	steps := NodeSteps{}
	if r := f.Replacement; r != nil {
		removal := p.removal(r.Old, r.Contents)
		removal.Deposed, removal.Successor, removal.First = true, f.Record, r.First
		steps.Removal, step.Replaces, step.Changes = &removal, r.Old.ID, p.bind(recorded, r.Differences)
		for i := range step.Changes {
			step.Changes[i].Identity = true
			step.Changes[i].Destructive = step.Changes[i].Destructive && removal.Destructive()
		}
		if r.First {
			step.Notes = append(slices.Clone(step.Notes), "the old object goes first, since the two cannot exist together")
		}
	}
	switch {
	case f.Plan != nil:
		step.Op = opOf(f.Plan.Action)
		step.Adopt, step.Changes = f.Plan.Adopt, append(step.Changes, p.bind(recorded, f.Plan.Changes)...)
		step.Notes, step.Warnings = slices.Concat(step.Notes, f.Plan.Notes), slices.Concat(step.Warnings, f.Plan.Warnings)
	case f.Replacement != nil:
		step.Op = Create
	case recorded == nil:
		step.Op, step.Changes = Create, p.bind(recorded, inputChanges(nodes.Values{}, f.Inputs))
	default:
		step.Changes = p.bind(recorded, inputChanges(recorded.Inputs, f.Inputs))
	}
	if f.Forecast != nil && f.Replacement == nil {
		step.Changes = p.bind(recorded, f.Forecast.Changes)
		step.Notes, step.Warnings = slices.Concat(step.Notes, f.Forecast.Notes), slices.Concat(step.Warnings, f.Forecast.Warnings)
	}
	if prior := p.Get(f.Record); prior != nil && prior.ID != step.Replaces && f.Held == "" {
		step.Unfinished = prior.Phase != state.Healthy || prior.Deposed
	}
	compareSettings(&step, recorded)
	steps.Write = step
	return steps
}

// compareSettings notes what `up` will record about a node without a write.
func compareSettings(step *Step, recorded *state.Record) {
	if recorded == nil {
		return
	}
	if recorded.Name != step.Node {
		step.MovedFrom = recorded.Name
	}
	if recorded.Protect != step.Protect {
		step.Because = append(step.Because, fmt.Sprintf("protect %t → %t", recorded.Protect, step.Protect))
	}
	if recorded.OnDelete != step.OnDelete {
		step.Because = append(step.Because, fmt.Sprintf("onDelete %q → %q", recorded.OnDelete, step.OnDelete))
	}
	if recorded.Approval != step.Approval {
		step.Because = append(step.Because, fmt.Sprintf("approval %q → %q", recorded.Approval, step.Approval))
	}
	step.Settings = recorded.Protect != step.Protect || recorded.OnDelete != step.OnDelete || recorded.Approval != step.Approval
}

// inputChanges compares inputs. Of a cluster or a runner it shows only what is
// unknown: their addresses and credentials are never a change.
func inputChanges(from, to nodes.Values) []nodes.Change {
	var changes []nodes.Change
	data.EachDiff(from, to, func(path nodes.Path, change nodes.Change) {
		if (nodes.Path{ClusterField}).Covers(path) || (nodes.Path{RunnerField}).Covers(path) {
			if !change.Unknown {
				return
			}
			change.From = nil
		}
		changes = append(changes, change)
	})
	return changes
}

// bind adds what approval binds to, and withholds the values that are marked
// secret. The record is the node's, or nil.
func (r *Records) bind(record *state.Record, changes []nodes.Change) []Change {
	if len(changes) == 0 {
		return nil
	}
	// A hidden address may be derived from a secret. The key comes from state, so
	// that a saved plan alone is of no use for testing guesses at it.
	key := r.state.Lineage + r.env.Digest
	if record != nil {
		key += data.Checksum(record.Memo)
	}
	bound := make([]Change, len(changes))
	for i, change := range withhold(changes, false) {
		target := data.Digest([]string{key, cmp.Or(change.Address, change.Path)})
		change.Address = ""
		bound[i] = Change{Change: change, Digest: digest(change), Target: target}
	}
	return bound
}

// digest is part of the saved plan's format.
func digest(change nodes.Change) string {
	parts := []any{change.Path, change.Op, change.From, change.To, change.Unknown, change.Destructive}
	for _, field := range change.Fields {
		parts = append(parts, digest(field))
	}
	return data.Digest(parts)
}
