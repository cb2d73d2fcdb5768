package engine

import (
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// learn adds a driver's secret outputs to the masker, and marks any other
// output in which a known secret turns up.
func (e *Engine) learn(outputs nodes.Values) nodes.Values {
	e.Masker.AddValues(outputs)
	outputs.Secret = slices.Clone(outputs.Secret)
	data.Leaves(nil, outputs.Data, func(path nodes.Path, value any) {
		if text, ok := value.(string); ok && e.Masker.Contains(text) && !outputs.IsSecret(path...) {
			outputs.Secret = append(outputs.Secret, path)
		}
	})
	return outputs
}

// withhold returns the changes without the values of the secret ones.
func withhold(changes []nodes.Change, secret bool) []nodes.Change {
	changes = slices.Clone(changes)
	for i := range changes {
		change := &changes[i]
		if change.Secret = change.Secret || secret; change.Secret {
			change.From, change.To = nil, nil
		}
		change.Fields = withhold(change.Fields, change.Secret)
	}
	return changes
}

// maskPlan removes every known secret from a node's plan.
func (e *Engine) maskPlan(plan *NodePlan) {
	plan.Changes = append([]nodes.Change{}, e.maskChanges(withhold(plan.Changes, false))...)
	plan.Because = append([]string{}, e.maskAll(plan.Because)...)
	plan.Notes, plan.Warnings = e.maskAll(plan.Notes), e.maskAll(plan.Warnings)
	plan.Error = e.Masker.Mask(plan.Error)
}

func (e *Engine) maskChanges(changes []nodes.Change) []nodes.Change {
	for i := range changes {
		change := &changes[i]
		if e.holdsSecret(change.From) || e.holdsSecret(change.To) {
			change.From, change.To, change.Secret = nil, nil, true
		}
		change.Path, change.Detail = e.Masker.Mask(change.Path), e.Masker.Mask(change.Detail)
		e.maskChanges(change.Fields)
	}
	return changes
}

func (e *Engine) holdsSecret(value any) bool {
	return value != nil && e.Masker.Contains(data.Text(value))
}

func (e *Engine) maskAll(texts []string) []string {
	var masked []string
	for _, text := range texts {
		if text = e.Masker.Mask(text); !slices.Contains(masked, text) {
			masked = append(masked, text)
		}
	}
	return masked
}
