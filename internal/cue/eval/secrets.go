package eval

import (
	"slices"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/data"
)

// collectSecrets tells each node which secrets it needs, also through another's derived outputs.
func collectSecrets(all []*Node) {
	inDerived := map[*analysis.Vertex][]string{}
	var behind func(uses []analysis.Use) []string
	behind = func(uses []analysis.Use) (names []string) {
		for _, u := range uses {
			if u.Owner.Role == analysis.RoleSecret {
				names = append(names, u.Owner.Label.Name)
			} else if u.IsDerived() {
				if _, seen := inDerived[u.Owner]; !seen {
					inDerived[u.Owner] = nil // This ends a cycle, which is reported elsewhere.
					inDerived[u.Owner] = behind(analysis.Uses(u.Owner, u.Owner.Node).Uses)
				}
				names = append(names, inDerived[u.Owner]...)
			}
		}
		return data.Union(names)
	}
	for _, n := range all {
		var uses []analysis.Use
		for _, u := range n.uses {
			uses = append(uses, u.Use)
		}
		for _, field := range slices.Concat(n.inputs.dynamic, n.inputs.assertions, n.checks.dynamic, n.checks.assertions) {
			uses = append(uses, field.found.Uses...)
		}
		n.Secrets = behind(uses)
	}
}
