package graph

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// orderGroups gives each group an order of all its members. The orders of different
// groups never wait for each other in a cycle.
func (l *loader) orderGroups(isSound func(node string) bool) {
	groups, members := l.env.Groups, map[string][]string{}
	names := slices.Sorted(maps.Keys(groups))
	for _, declared := range l.env.cue.Nodes {
		n := l.env.Node(declared.Name)
		if _, ok := groups[n.Group]; ok {
			members[n.Group] = append(members[n.Group], n.Name)
		} else if n.Group != "" && l.hasGroups {
			l.cue.Reportf(fieldOf(n.Name, "group"), "there is no group %q%s; declare it as groups: %[1]q: limit: 1",
				n.Group, suggest.DidYouMean(n.Group, names))
		}
	}
	// Those that have an order go first, so that the others give way to them.
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Compare(min(1, len(groups[b].Order)), min(1, len(groups[a].Order)))
	})
	follows := map[string]string{}
	for _, name := range names {
		group := groups[name]
		slices.Sort(members[name])
		group.Order = l.orderGroup(name, l.listedMembers(name, members[name], isSound), members[name], follows)
		for i := 1; i < len(group.Order); i++ {
			follows[group.Order[i]] = group.Order[i-1]
		}
		groups[name] = group
	}
}

// orderGroup puts the listed members first, and each member after those that it needs.
// follows gives the node that each follows in the groups that have their order already.
func (l *loader) orderGroup(group string, listed, members []string, follows map[string]string) []string {
	var order []string
	seen := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		n := l.env.Node(name)
		if seen[name] || n == nil {
			return
		}
		seen[name] = true
		for _, edge := range n.Needs {
			visit(edge.From)
		}
		if previous, ok := follows[name]; ok {
			visit(previous)
		}
		if n.Group == group {
			order = append(order, name)
		}
	}
	for i, name := range listed {
		before := len(order)
		visit(name)
		for _, needed := range order[before:] {
			if needed != name && slices.Contains(listed[i+1:], needed) {
				at := nodes.Path{"groups", group, "order"}
				l.cue.Reportf(at, "%s puts %q before %q, which it has to wait for", at, name, needed)
			}
		}
	}
	for _, name := range members {
		visit(name)
	}
	return order
}

// listedMembers returns the entries of a group's order that are right, and reports the others.
func (l *loader) listedMembers(group string, members []string, isSound func(string) bool) []string {
	var listed []string
	seen, at := map[string]bool{}, nodes.Path{"groups", group, "order"}
	for i, name := range l.env.Groups[group].Order {
		entry := data.Below(at, strconv.Itoa(i))
		switch n := l.env.Node(name); {
		case n == nil:
			l.cue.Reportf(entry, "%s: there is no node %q%s", at, name, suggest.DidYouMean(name, members))
		case !isSound(name):
		case n.Group != group:
			l.cue.Reportf(entry, "%s: %q is not a member; give it group: %q", at, name, group)
		case seen[name]:
			l.cue.Reportf(entry, "%s names %q twice", at, name)
		default:
			listed = append(listed, name)
		}
		seen[name] = true
	}
	return listed
}
