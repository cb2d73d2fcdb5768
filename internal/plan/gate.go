package plan

import "github.com/orchestrate/orchestrate/nodes"

// Always is the approval that holds back every change. The other value, "destructive",
// holds back only those.
const Always = "always"

// Gated reports whether the node's `approval` holds the step back until a prompt or a
// saved plan has shown it in full. Dropping a record that destroys nothing never is.
func (s Step) Gated() bool {
	if s.Approval == Always && !s.Removes() {
		return s.Action() != nodes.None && s.Error == ""
	}
	return s.Approval != "" && s.Destructive()
}

// Gated reports whether either step is.
func (n NodeSteps) Gated() bool { return n.Write.Gated() || n.Removal != nil && n.Removal.Gated() }

// List returns the write step, and the removal if there is one.
func (n NodeSteps) List() []Step {
	if n.Removal == nil {
		return []Step{n.Write}
	}
	return []Step{n.Write, *n.Removal}
}

// ShowedInFull reports whether a prompt or a saved plan showed all that some steps do.
// No flag stands in for that.
func (a *Approval) ShowedInFull(steps ...Step) bool {
	for _, step := range steps {
		if step.Removes() {
			if a.removals[step.Record].Open || len(a.unseenInRemoval(step)) > 0 {
				return false
			}
			continue
		}
		// A successor that has to wait for the old object's end is open at its turn too.
		if shown := a.writes[step.Node]; shown.Open && !step.Open || differs(step, shown, false) != nil {
			return false
		}
	}
	return a.exact
}

// ApproveOnly returns the approval of a node's steps that have passed its gate. No flag
// widens it.
func (p *Planner) ApproveOnly(steps []Step) *Approval {
	a := p.Approve(&Plan{Steps: steps}, true)
	a.options.AllowDestroy = nil
	return a
}
