package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Binding is what approving a plan approves for one node.
type Binding struct {
	// Open means that the node could not be planned. Approval then covers
	// whatever destroys nothing.
	Open    bool         `json:"open,omitempty"`
	Action  nodes.Action `json:"action,omitempty"`
	Adopt   bool         `json:"adopt,omitempty"`
	Changes []string     `json:"changes,omitempty"`
	// Additions are the paths of the changes that add something.
	Additions []string `json:"additions,omitempty"`
	// Replaces is set when an open node was shown as replaced all the same.
	Replaces bool `json:"replaces,omitempty"`
}

// An Approval says what the user has agreed to. The zero value, as with --yes,
// agrees to every change inside a node.
type Approval struct {
	// Reviewed, if not nil, limits the run to what was shown, by node name.
	Reviewed map[string]Binding
	// Stale is set when time has passed since Preview, as at a prompt.
	Stale bool
	// Ask, if not nil, shows a node's new, destructive plan and asks again.
	Ask func(ctx context.Context, plan *Plan) bool
}

// Bindings returns what approving the previewed plan approves.
func (e *Engine) Bindings() map[string]Binding {
	bindings := make(map[string]Binding, len(e.order))
	for _, m := range e.order {
		binding := m.preview.binding
		binding.Replaces = binding.Open && m.preview.report.Action == nodes.Replace
		bindings[m.Name] = binding
	}
	return bindings
}

func bindingOf(d *decision) Binding {
	binding := Binding{Action: d.action(), Adopt: d.plan.Adopt}
	if d.deleteFirst {
		binding.Open = true
	}
	for _, change := range withhold(d.changes(), false) {
		binding.Changes = append(binding.Changes, fingerprint(change))
		if change.Op == nodes.Add {
			binding.Additions = append(binding.Additions, data.Digest(change.Path))
		}
	}
	return binding
}

// fingerprint covers what a change does, and not how it is explained.
func fingerprint(change nodes.Change) string {
	parts := []any{change.Path, change.Op, change.From, change.To, change.Unknown, change.Destructive}
	for _, field := range change.Fields {
		parts = append(parts, fingerprint(field))
	}
	return data.Digest(parts)
}

// exceeds says how a decision goes beyond a binding that is not open. Doing
// less than was shown is within it. After an upstream write an addition may be
// known in more detail than it could be before.
func (b Binding) exceeds(d *decision, upstreamWrote bool) error {
	differs := func(format string, args ...any) error {
		return nodes.Refuse(nil, "its plan differs from the one that was reviewed: %s; plan again", fmt.Sprintf(format, args...))
	}
	switch action := d.action(); {
	case d.plan.Adopt && !b.Adopt:
		return differs("it would now adopt an existing object")
	case action == nodes.None:
		return nil
	case action != b.Action:
		return differs("the action is now %s and was %s", action, b.Action)
	}
	for _, change := range withhold(d.changes(), false) {
		shown := slices.Contains(b.Changes, fingerprint(change)) ||
			upstreamWrote && change.Op == nodes.Add && slices.Contains(b.Additions, data.Digest(change.Path))
		if !shown {
			return differs("%s of %s is new or different", change.Op, change.Path)
		}
	}
	return nil
}

// approve refuses a decision at a node's turn that the user has not agreed to.
func (e *Engine) approve(ctx context.Context, m *member, d *decision, approval Approval) error {
	if err := e.mayChange(m, d); err != nil {
		return err
	}
	if d.replaced != nil && !e.Prune {
		return needsPrune(m)
	}
	if approval.Reviewed == nil {
		return nil
	}
	binding := approval.Reviewed[m.Name]
	if !binding.Open {
		return binding.exceeds(d, m.stirred)
	}
	unseen := d.destroysInside() || d.replaced != nil && !binding.Replaces
	if !unseen || slices.Contains(e.AllowDestroy, m.Name) {
		return nil
	}
	if approval.Ask != nil {
		report := &NodePlan{Name: m.Name, Kind: m.Kind}
		e.describe(m, d, report)
		e.maskPlan(report)
		plan := e.newPlan()
		plan.EmptyState, plan.Nodes = false, []*NodePlan{report}
		if approval.Ask(ctx, plan) {
			return nil
		}
	}
	var doomed []string
	if d.replaced != nil {
		doomed = append(doomed, "the whole node")
	}
	for _, change := range d.plan.Changes {
		if change.Destructive {
			doomed = append(doomed, change.Path)
		}
	}
	return nodes.Refuse(nil, "it would destroy %s, which the reviewed plan did not show; plan again, or pass `--allow-destroy %s`", summarise(doomed), m.Name)
}
