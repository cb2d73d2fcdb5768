package plan

import (
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/nodes"
)

// withhold returns a copy of the changes without the values of the secret ones.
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

// masked returns a step without any known secret.
func (p *Planner) masked(step Step) Step {
	step.Changes = slices.Clone(step.Changes)
	for i := range step.Changes {
		change := &step.Changes[i].Change
		change.Path = p.masker.MaskName(change.Path)
		maskChange(p.masker, change)
	}
	step.Because, step.Notes = maskAll(p.masker, step.Because), maskAll(p.masker, step.Notes)
	step.Warnings, step.Error = maskAll(p.masker, step.Warnings), p.masker.Mask(step.Error)
	return step
}

// Mask returns a copy of changes without the values that are marked or known as secret.
func Mask(masker *redact.Masker, changes []nodes.Change) []nodes.Change {
	changes = withhold(changes, false)
	for i := range changes {
		changes[i].Path = masker.MaskName(changes[i].Path)
		maskChange(masker, &changes[i])
	}
	return changes
}

func maskChange(masker *redact.Masker, change *nodes.Change) {
	if holdsSecret(masker, change.From) || holdsSecret(masker, change.To) {
		change.From, change.To, change.Secret = nil, nil, true
	}
	change.Detail, change.Fields = masker.Mask(change.Detail), slices.Clone(change.Fields)
	for i := range change.Fields {
		change.Fields[i].Path = masker.Mask(change.Fields[i].Path)
		maskChange(masker, &change.Fields[i])
	}
}

// holdsSecret looks at each string as it is too: one that is a JSON document has its
// secrets escaped already.
func holdsSecret(masker *redact.Masker, value any) (found bool) {
	data.Leaves(nil, value, func(_ nodes.Path, leaf any) {
		text, _ := leaf.(string)
		found = found || strings.Contains(text, `\`) && masker.Contains(text)
	})
	return found || value != nil && masker.Contains(data.Text(value))
}

func maskAll(masker *redact.Masker, texts []string) []string {
	var masked []string
	for _, text := range texts {
		if text = masker.Mask(text); !slices.Contains(masked, text) {
			masked = append(masked, text)
		}
	}
	return masked
}
