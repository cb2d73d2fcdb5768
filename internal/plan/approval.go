package plan

import (
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/nodes"
)

// An Approval is a plan that the user has agreed to. Every step is checked
// against it just before it runs.
type Approval struct {
	// exact limits the run to what was shown, as after a prompt or with a saved
	// plan. Otherwise, as with --yes, every change inside a node is approved.
	exact   bool
	options Options
	// writes are by the node's name, and removals by the record's ID.
	writes, removals map[string]Step
}

// Approve returns the approval of a plan that was shown.
func (p *Planner) Approve(shown *Plan, exact bool) *Approval {
	a := &Approval{exact: exact, options: p.options, writes: map[string]Step{}, removals: map[string]Step{}}
	for _, step := range shown.Steps {
		if step.Removes() {
			a.removals[step.Record] = step
		} else {
			a.writes[step.Node] = step
		}
	}
	return a
}

// Exact reports whether only what was shown is approved.
func (a *Approval) Exact() bool { return a.exact }

// Replay returns the Replay of a node's approved step.
func (a *Approval) Replay(node string) []byte { return a.writes[node].Replay }

// Unseen is what some steps destroy or forget that the approved plan did not show.
type Unseen struct {
	Node   string
	Things []string
	// Allowed is set if --yes or --allow-destroy covers them. Otherwise the user
	// must be asked again.
	Allowed bool
}

// OldObjectKept is among the Things when a replacement that keeps the old object was not shown.
const OldObjectKept = "the record of its old object (which is kept)"

// Refusal is the error for a user who cannot be asked, or says no. It is nil if
// there is nothing to ask.
func (u Unseen) Refusal() error {
	if u.Allowed || len(u.Things) == 0 {
		return nil
	}
	return nodes.Refuse(nil, "it would destroy %s, which the reviewed plan did not show; "+
		"plan again, or pass `--allow-destroy %s`", problem.Few(u.Things), u.Node)
}

func (a *Approval) unseen(node string, things []string) Unseen {
	return Unseen{Node: node, Things: things, Allowed: !a.exact || slices.Contains(a.options.AllowDestroy, node)}
}

// Check compares a node's steps with the approved ones. Doing less than was shown
// is within the approval. The error is for steps that no answer could approve.
// upstreamWrote says that an ancestor has been written since the plan was made.
func (a *Approval) Check(steps NodeSteps, upstreamWrote bool) (Unseen, error) {
	return a.check(steps, func(step, shown Step) error { return differs(step, shown, upstreamWrote) })
}

// CheckRemainder is Check for what is left after a write that failed half-way.
func (a *Approval) CheckRemainder(steps NodeSteps) (Unseen, error) { return a.check(steps, exceeds) }

func (a *Approval) check(steps NodeSteps, compare func(step, shown Step) error) (Unseen, error) {
	step, shown := steps.Write, a.writes[steps.Write.Node]
	if steps.Removal != nil && !a.options.Prune {
		return Unseen{}, nodes.Refuse(nil, "the change replaces the whole %s node, which needs `up --prune`; "+
			"to keep the present object, undo the change", step.Kind)
	}
	if a.exact && !shown.Open && step.Op != Defer && (!step.Open || steps.Removal != nil) {
		if err := compare(step, shown); err != nil {
			return Unseen{}, err
		}
	}
	var things []string
	if steps.Removal != nil {
		things = a.unseenInRemoval(*steps.Removal)
	}
	return a.unseen(step.Node, append(things, unseenLosses(step, shown)...)), nil
}

// CheckRemoval is Check for a removal step.
func (a *Approval) CheckRemoval(step Step) Unseen {
	return a.unseen(step.Node, a.unseenInRemoval(step))
}

// Recheck compares a removal step with an earlier form of it, which passed Check.
func (a *Approval) Recheck(step, approved Step) Unseen {
	return a.unseen(step.Node, unseenLosses(step, approved))
}

func (a *Approval) unseenInRemoval(step Step) []string {
	shown, found := a.removals[step.Record]
	switch {
	case !found && step.Keeps():
		return []string{OldObjectKept}
	case !found, step.Op == Destroy && shown.Op == Forget:
		return append([]string{"the whole node"}, unseenLosses(step, Step{})...)
	}
	return unseenLosses(step, shown)
}

// unseenLosses returns the paths of what a step destroys and shown does not.
func unseenLosses(step, shown Step) []string {
	if shown.Whole {
		return nil
	}
	var paths []string
	approved := newChangeSet(shown.losses(), func(c Change) string { return string(c.Op) })
	for _, change := range step.losses() {
		if !approved.take(change) {
			paths = append(paths, change.Path)
		}
	}
	return paths
}

// differs says how a write step goes beyond one that was shown in full.
func differs(step, shown Step, upstreamWrote bool) error {
	refuse := func(format string, args ...any) error {
		return nodes.Refuse(nil, "its plan differs from the one that was reviewed: %s; plan again", fmt.Sprintf(format, args...))
	}
	switch action := step.Action(); {
	case step.Adopt && !shown.Adopt:
		return refuse("it would now adopt an existing object")
	case action == nodes.None:
		return nil
	case action != shown.Action():
		return refuse("the action is now %s and was %s", action, shown.Action())
	}
	same := newChangeSet(shown.Changes, func(c Change) string { return c.Digest })
	// After an upstream write, an addition may be known in more detail than before.
	alike := newChangeSet(shown.Changes, func(c Change) string { return string(c.Op) })
	for _, change := range step.Changes {
		refined := upstreamWrote && change.Op == nodes.Add && !change.Destructive
		if refined && !alike.take(change) || !refined && !same.take(change) {
			return refuse("%s of %s is new or different", change.Op, change.Path)
		}
	}
	return nil
}

// exceeds says how the rest of a failed write goes beyond the step that was shown. The
// action may have gone from create to update, a value that was unknown may be known,
// and something that was to be made anew may only be left to add.
func exceeds(rest, shown Step) error {
	if shown.Action() == nodes.None {
		return differs(rest, shown, false)
	}
	same := newChangeSet(shown.Changes, func(c Change) string { return c.Digest })
	for _, change := range rest.Changes {
		// What is destroyed is for unseenLosses to weigh.
		if !change.Destructive && !same.take(change) && !slices.ContainsFunc(shown.Changes, func(approved Change) bool {
			return approved.Target == change.Target && isPartOf(change.Change, approved.Change)
		}) {
			return nodes.Refuse(nil, "after the failure, %s of %s goes beyond the plan that was reviewed; plan again", change.Op, change.Path)
		}
	}
	return nil
}

// isPartOf reports whether a change does no more than an approved one to the same thing.
func isPartOf(change, approved nodes.Change) bool {
	switch {
	case approved.Op == nodes.Add || approved.Op == nodes.Recreate:
		return change.Op == nodes.Add || change.Op == nodes.Modify
	case change.Op != approved.Op:
		return false
	case len(change.Fields) == 0:
		return approved.Unknown || data.Equal(change.To, approved.To)
	}
	return !slices.ContainsFunc(change.Fields, func(field nodes.Change) bool {
		return !slices.ContainsFunc(approved.Fields, func(shown nodes.Change) bool {
			return shown.Path == field.Path && (shown.Unknown || data.Equal(field.To, shown.To))
		})
	})
}

// A changeSet holds approved changes, each of which approves one change to the
// same address that is equal in one aspect.
type changeSet struct {
	aspect func(Change) string
	count  map[[3]string]int
}

func newChangeSet(changes []Change, aspect func(Change) string) changeSet {
	s := changeSet{aspect: aspect, count: map[[3]string]int{}}
	for _, change := range changes {
		if change.Target == "" {
			s.count[[3]string{aspect(change), "", change.Path}]++
		} else {
			s.count[[3]string{aspect(change), change.Target}]++
		}
	}
	return s
}

// take uses up the approval of a change, if there is one. A saved plan of format 1
// has no targets, so there the path, as shown, must do.
func (s changeSet) take(change Change) bool {
	for _, key := range [][3]string{{s.aspect(change), change.Target}, {s.aspect(change), "", change.Path}} {
		if s.count[key] > 0 {
			s.count[key]--
			return true
		}
	}
	return false
}
