package tf

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/nodes"
)

func outputPath(name string) string { return nodes.Path{"outputs", name}.String() }

// list gives the changes without their values. If nothing was edited since the
// last apply, whatever differs is drift.
func (t *transcript) list(unedited bool) []nodes.Change {
	var changes []nodes.Change
	for _, c := range t.changes {
		// A read changes nothing, and a check block's is planned every time.
		if c.Action != "read" && c.Action != "noop" {
			change := c.describe()
			change.Drift = unedited || t.drifted[change.Path] == "delete" && change.Op == nodes.Add
			changes = append(changes, change)
		}
	}
	slices.SortFunc(changes, func(a, b nodes.Change) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Op, b.Op)) })

	ops := map[string]nodes.Op{"create": nodes.Add, "delete": nodes.Remove}
	for _, name := range slices.Sorted(maps.Keys(t.outputs)) {
		if output := t.outputs[name]; output.Action != "noop" {
			changes = append(changes, nodes.Change{
				Path: outputPath(name), Op: cmp.Or(ops[output.Action], nodes.Modify), Secret: output.Sensitive, Drift: unedited,
			})
		}
	}
	return changes
}

func (c resourceChange) describe() nodes.Change {
	change := nodes.Change{Path: c.Resource.Addr, Op: nodes.Modify}
	var details []string
	switch c.Action {
	case "create":
		change.Op = nodes.Add
	case "update", "move", "import":
	case "replace":
		change.Op, change.Destructive = nodes.Recreate, true
	case "delete":
		change.Op, change.Destructive = nodes.Remove, true
	case "remove", "forget":
		change.Op, details = nodes.Remove, []string{"leaves the state, and is not destroyed"}
	default:
		// An action that is new to us could do anything.
		change.Op, change.Destructive, details = nodes.Run, true, []string{c.Action}
	}
	if c.Previous.Addr != "" && c.Previous.Addr != c.Resource.Addr {
		details = append(details, "moved from "+c.Previous.Addr)
	}
	if len(c.Importing) > 0 {
		details = append(details, "imported")
	}
	if c.Reason == "tainted" {
		details = append(details, "tainted")
	}
	change.Detail = strings.Join(details, "; ")
	return change
}

// onlySecretOutputs reports whether the plan does nothing but give new values to
// sensitive outputs, as a data source that issues a token does every time.
func (t *transcript) onlySecretOutputs() bool {
	if slices.ContainsFunc(t.changes, func(c resourceChange) bool { return c.Action != "noop" && c.Action != "read" }) {
		return false
	}
	found := false
	for _, output := range t.outputs {
		if output.Action == "noop" {
			continue
		}
		if output.Action != "update" || !output.Sensitive {
			return false
		}
		found = true
	}
	return found
}

// unchangedOutputs takes from the state what the plan leaves alone. The other
// outputs are unknown.
func (t *transcript) unchangedOutputs(state *State) nodes.Values {
	outputs := nodes.Values{Data: maps.Clone(state.Outputs.Data), Secret: state.Outputs.Secret}
	for _, name := range slices.Sorted(maps.Keys(t.outputs)) {
		action := t.outputs[name].Action
		if action != "noop" {
			delete(outputs.Data, name)
		}
		if action != "noop" && action != "delete" {
			outputs.Unknown = append(outputs.Unknown, nodes.Path{name})
		}
	}
	return outputs
}

// hideValues treats as secret every value, and every key in an address or a map.
func hideValues(changes []nodes.Change) {
	for i := range changes {
		change := &changes[i]
		change.Path, change.Detail, change.Secret = withoutKeys(change.Path), withoutKeys(change.Detail), true
		for j := range change.Fields {
			field := &change.Fields[j]
			field.Secret = true
			if attribute, _, nested := strings.Cut(field.Path, "."); nested {
				field.Path, field.Op = attribute, nodes.Modify
			}
		}
		change.Fields = slices.CompactFunc(change.Fields, func(a, b nodes.Change) bool { return a.Path == b.Path })
	}
}
