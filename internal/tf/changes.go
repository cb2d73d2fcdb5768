package tf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/nodes"
)

func outputPath(name string) string { return nodes.Path{"outputs", name}.String() }

func isOutput(change nodes.Change) bool { return strings.HasPrefix(change.Path, "outputs.") }

func exactAddress(change nodes.Change) string { return cmp.Or(change.Address, change.Path) }

// writes is false for a read, which a check block plans every time, and for what
// OpenTofu lists of an ephemeral resource.
func (c resourceChange) writes() bool {
	return !slices.Contains([]string{"noop", "read", "open", "renew", "close"}, c.Action)
}

// list gives the changes without their values. If nothing was edited since the
// last apply, whatever differs is drift.
func (r *report) list(unedited bool) []nodes.Change {
	var changes, actions []nodes.Change
	for _, c := range r.changes {
		if c.writes() {
			change := c.describe()
			change.Drift = unedited || r.drifted[change.Path] == "delete" && change.Op == nodes.Add
			changes = append(changes, change)
		}
	}
	for _, invoked := range r.invocations {
		trigger := fmt.Sprintf("%s of %s", invoked.Trigger.Event, invoked.Trigger.Resource.Addr)
		actions = append(actions, nodes.Change{
			Path: invoked.Action.Addr, Address: invoked.Action.Addr + " " + trigger,
			Op: nodes.Run, Detail: "on " + trigger,
		})
	}
	slices.SortFunc(changes, byAddressAndOp)
	slices.SortFunc(actions, byAddressAndOp)
	changes = append(changes, actions...)

	ops := map[string]nodes.Op{"create": nodes.Add, "delete": nodes.Remove}
	for _, name := range slices.Sorted(maps.Keys(r.outputs)) {
		if output := r.outputs[name]; output.Action != "noop" {
			op := cmp.Or(ops[output.Action], nodes.Modify)
			changes = append(changes, nodes.Change{
				Path: outputPath(name), Op: op, Secret: output.Sensitive, Drift: unedited,
			})
		}
	}
	return changes
}

func byAddressAndOp(a, b nodes.Change) int {
	return cmp.Or(cmp.Compare(exactAddress(a), exactAddress(b)), cmp.Compare(a.Op, b.Op),
		cmp.Compare(a.Detail, b.Detail))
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
	switch c.Reason {
	case "tainted":
		details = append(details, "tainted")
	case "requested":
		details = append(details, "asked for with --rerun")
	}
	change.Detail = strings.Join(details, "; ")
	return change
}

// onlySecretOutputs reports whether the plan does nothing but give new values to
// sensitive outputs, as a data source that issues a token does every time.
func (r *report) onlySecretOutputs() bool {
	if slices.ContainsFunc(r.changes, resourceChange.writes) {
		return false
	}
	found := false
	for _, output := range r.outputs {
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
func (r *report) unchangedOutputs(state *State) nodes.Values {
	outputs := nodes.Values{Data: maps.Clone(state.Outputs.Data), Secret: state.Outputs.Secret}
	for _, name := range slices.Sorted(maps.Keys(r.outputs)) {
		action := r.outputs[name].Action
		if action != "noop" {
			delete(outputs.Data, name)
		}
		if action != "noop" && action != "delete" {
			outputs.Unknown = append(outputs.Unknown, nodes.Path{name})
		}
	}
	return outputs
}
