package migrate

import (
	"slices"
	"strings"
)

// CheckOrder refuses nodes that need each other in a circle. At gives a node's position.
func (d *Draft) CheckOrder(at func(node int) Position) error {
	index, done := map[string]int{}, map[string]bool{}
	for i, node := range d.Nodes {
		index[node.Name] = i
	}
	var visit func(trail []string, name string) error
	visit = func(trail []string, name string) error {
		if i := slices.Index(trail, name); i >= 0 {
			return at(index[name]).Errorf("these need each other in a circle: %s; remove one of the dependencies",
				strings.Join(append(trail[i:], name), " → "))
		}
		if done[name] {
			return nil
		}
		fields := d.Nodes[index[name]].Fields
		needs := Find[string](fields["dependsOn"])
		for _, upstream := range Find[Output](fields) {
			needs = append(needs, string(upstream))
		}
		for _, upstream := range needs {
			if err := visit(append(slices.Clone(trail), name), upstream); err != nil {
				return err
			}
		}
		done[name] = true
		return nil
	}
	for _, node := range d.Nodes {
		if err := visit(nil, node.Name); err != nil {
			return err
		}
	}
	return nil
}
