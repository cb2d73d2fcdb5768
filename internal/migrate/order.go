package migrate

import (
	"strings"

	"github.com/orchestrate/orchestrate/internal/dag"
)

// CheckOrder refuses nodes that need each other in a cycle. At gives a node's position.
func (d *Draft) CheckOrder(at func(node int) Position) error {
	needs := map[string][]string{}
	for _, node := range d.Nodes {
		needs[node.Name] = Find[string](node.Fields["dependsOn"])
		for _, upstream := range Find[Output](node.Fields) {
			needs[node.Name] = append(needs[node.Name], string(upstream))
		}
	}
	for i, node := range d.Nodes {
		if cycle := dag.ShortestCycle(node.Name, func(name string) []string { return needs[name] }); cycle != nil {
			return at(i).Errorf("dependency cycle: %s; remove one of the dependencies", strings.Join(cycle, " → "))
		}
	}
	return nil
}
