package kudocontroller

import (
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// describe shortens the changes to the objects, whose content is not the user's. Saved
// plans hold a digest of each, so their spelling is part of the format.
func (p *planner) describe(changes []nodes.Change, renewal error) []nodes.Change {
	// Another node may make the namespace between the review of a plan and this node's turn.
	missing := objects.NamespaceChange(p.inputs.Namespace).Path
	changes = slices.DeleteFunc(changes, func(change nodes.Change) bool { return change.Path == missing })
	for i := range changes {
		change := &changes[i]
		switch change.Op {
		case nodes.Add:
			change.Fields, change.Drift = nil, p.unedited()
		case nodes.Modify:
			if change.Fields = settings(change.Fields); len(change.Fields) == 0 && change.Detail == "" {
				change.Detail, change.Drift = "mark it as this node's", false
			}
			if change.Path == p.in.secret.String() && renewal != nil {
				change.Detail, change.Drift = "a new certificate, since "+renewal.Error(), false
			}
		default:
		}
	}
	return changes
}

// unedited reports whether the cluster once matched these inputs, so that a difference is drift.
func (p *planner) unedited() bool {
	if !p.target.IsRecorded() || p.req.Prior.Unfinished {
		return false
	}
	before, err := decode(p.req.Prior.Inputs)
	return err == nil && data.Digest(before) == data.Digest(p.inputs)
}

// settings drops the ownership marks, and gives values only of plain settings: a
// certificate is another in each plan, and a schema fills pages.
func settings(all []nodes.Change) []nodes.Change {
	byIndex := strings.NewReplacer("containers.manager.", "containers.0.", `webhooks."`+webhookName+`".`, "webhooks.0.")
	var shown []nodes.Change
	for _, field := range all {
		if strings.HasPrefix(field.Path, "metadata.") {
			continue
		}
		_, isList := field.To.([]any)
		if isList || strings.HasSuffix(field.Path, "caBundle") || strings.Contains(field.Path, certificateKey) {
			field.From, field.To = nil, nil
		}
		field.Path = byIndex.Replace(field.Path)
		shown = append(shown, field)
	}
	return shown
}
