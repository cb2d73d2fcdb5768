// Package plan decides what a run does. It does no I/O and knows no kind.
//
// A Finding is what asking a driver about one node found. A Planner turns the
// graph, the records and the findings into a Plan, which is a list of Steps. A
// Step does one thing to one record, and is never changed once made. Whether an
// object is kept or destroyed, whether protection allows that, and in what order,
// is decided here and nowhere else. The Report that people read, the Approval that
// they give, the saved plan and the execution all read the same steps.
//
// A write step brings a node of the file to healthy. A removal step destroys or
// forgets a record. Renaming the Helm release of node "app" gives one of each:
//
//	{Op: create,  Record: "app_2", Node: "app", Replaces: "app"}
//	{Op: destroy, Record: "app",   Node: "app", Successor: "app_2", Changes: [Deployment web/old]}
//
// The old record is then deposed: it no longer stands for the node, and is
// removed once its successor is healthy. An orphan is a record whose node has
// left the file. A step is open if no driver could plan it yet. When its time
// comes, a new Finding goes through the same Planner, and the steps that result
// through the same Approval.
package plan

import (
	"slices"

	"github.com/orchestrate/orchestrate/nodes"
)

// An Op is what a step does to its record.
type Op string

// The first four make write steps, and the last two removal steps.
const (
	Create Op = "create"
	Update Op = "update"
	// Verify writes nothing, and waits for the node to be healthy.
	Verify Op = "verify"
	// Defer stands for steps that can be planned only after the node's upstream.
	Defer   Op = "defer"
	Destroy Op = "destroy"
	// Forget drops the record, and keeps the real object.
	Forget Op = "forget"
)

// A Plan is what a run will do.
type Plan struct {
	Environment string `json:"environment"`
	// EmptyState is set when nothing is recorded about the environment.
	EmptyState bool `json:"emptyState,omitempty"`
	// Prune says whether the removal steps will be taken.
	Prune bool `json:"prune,omitempty"`
	// Revision is Options.Revision.
	Revision int `json:"revision,omitempty"`
	// Steps are the write steps, upstream first, and then the removal steps,
	// dependents first.
	Steps []Step `json:"steps"`
}

// A Step does one thing to one record. It holds no secret.
type Step struct {
	Op Op `json:"op"`
	// Record is the ID. A plan has at most one write and one removal for each.
	Record string `json:"record"`
	Node   string `json:"node"`
	Kind   string `json:"kind"`
	// After lists records whose steps of the same sort, if they have any, must
	// succeed first: for a write its upstream, for a removal its dependents.
	After []string `json:"after,omitempty"`
	// Open is set if no driver has said what the step would change. Approving it
	// approves whatever destroys nothing.
	Open bool `json:"open,omitempty"`
	// Changes of a removal are the node's contents.
	Changes []Change `json:"changes,omitempty"`
	// OnDelete is what a write records, and what decided a removal's Op.
	OnDelete string `json:"onDelete,omitempty"`
	// Approval is the node's setting of that name. See Gated.
	Approval string `json:"approval,omitempty"`

	Write   `json:"write,omitzero"`
	Removal `json:"removal,omitzero"`

	Because  []string `json:"because,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Error says why the node could not be planned. Its step then fails.
	Error string `json:"error,omitempty"`
}

// Write is what only a write step has.
type Write struct {
	Adopt   bool `json:"adopt,omitempty"`
	Protect bool `json:"protect,omitempty"`
	// Replaces is the ID of the record that the step deposes.
	Replaces  string `json:"replaces,omitempty"`
	MovedFrom string `json:"movedFrom,omitempty"`
	// Held says why the node is left unwritten, if it is.
	Held Held `json:"held,omitempty"`
	// Settings is set if Protect, OnDelete or Approval differs from the record's.
	Settings bool `json:"settings,omitempty"`
	// Unfinished is set if the node has not been healthy since it was last written.
	Unfinished bool `json:"unfinished,omitempty"`
	// Replay is the driver's nodes.Plan.Replay. Only a saved plan has it.
	Replay []byte `json:"replay,omitempty"`
}

// Removal is what only a removal step has.
type Removal struct {
	// Deposed is set for the old object of a replaced node, and Successor is then
	// the ID of the node's present record, if it has one.
	Deposed   bool   `json:"deposed,omitempty"`
	Successor string `json:"successor,omitempty"`
	// First is set if the object must go before its successor can be made.
	First bool `json:"first,omitempty"`
	// Outlasts lists all that was downstream of the record. Their nodes must be
	// healthy without it before it goes.
	Outlasts []string `json:"outlasts,omitempty"`
	// Whole is set if the contents are not listed, and never will be. Approval
	// then covers whatever the node holds.
	Whole bool `json:"whole,omitempty"`
	// Empty is set if the node holds nothing that could be destroyed.
	Empty bool `json:"empty,omitempty"`
}

// A Change is a line of a step, with what approval binds to.
type Change struct {
	nodes.Change
	// Digest covers what the change does, but no secret value and no explanation.
	Digest string `json:"digest"`
	// Target is a keyed digest of the exact address, which the path may hide. It
	// is empty in a saved plan of format 1.
	Target string `json:"target,omitempty"`
	// Identity marks how a replacement differs from the old object. What becomes
	// of that object is for its removal step to say.
	Identity bool `json:"identity,omitempty"`
}

// Removes reports whether the step is a removal.
func (s Step) Removes() bool { return s.Op == Destroy || s.Op == Forget }

// Keeps reports whether a removal leaves every real object alone.
func (s Step) Keeps() bool {
	return s.Op == Forget || s.Op == Destroy && len(s.Changes) > 0 && len(s.losses()) == 0
}

// Destructive reports whether the step destroys anything.
func (s Step) Destructive() bool {
	return s.Op == Destroy && !s.Keeps() && !s.Empty || len(s.losses()) > 0
}

// Action is what the step does to its node, as reports and events say it.
func (s Step) Action() nodes.Action {
	switch {
	case s.Removes():
		return nodes.Delete
	case s.Replaces != "":
		return nodes.Replace
	case s.Op == Verify:
		return nodes.None
	case s.Op == Defer:
		return nodes.Deferred
	}
	return nodes.Action(s.Op)
}

// opOf is the reverse of Action, for a write step.
func opOf(action nodes.Action) Op {
	switch action {
	case nodes.None:
		return Verify
	case nodes.Create, nodes.Replace:
		return Create
	case nodes.Update:
		return Update
	}
	return Defer
}

// losses returns the changes that destroy something.
func (s Step) losses() []Change {
	return slices.DeleteFunc(slices.Clone(s.Changes), func(c Change) bool { return !c.Destructive || c.Identity })
}

// NodeSteps are the steps of one node of the file.
type NodeSteps struct {
	Write Step
	// Removal is that of the record which Write replaces, or nil.
	Removal *Step
}

// Destructive reports whether either step destroys anything.
func (n NodeSteps) Destructive() bool {
	return n.Write.Destructive() || n.Removal != nil && n.Removal.Destructive()
}

// Split returns the steps of each node of the file, in order, and then the
// removals that belong to none of them.
func (p *Plan) Split() (byNode []NodeSteps, removals []Step) {
	replacing := map[string]int{}
	for _, step := range p.Steps {
		switch i, replaced := replacing[step.Record]; {
		case !step.Removes():
			if step.Replaces != "" {
				replacing[step.Replaces] = len(byNode)
			}
			byNode = append(byNode, NodeSteps{Write: step})
		case replaced:
			byNode[i].Removal = &step
		default:
			removals = append(removals, step)
		}
	}
	return byNode, removals
}
