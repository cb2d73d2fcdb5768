package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	dag "github.com/dominikbraun/graph"

	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// connect checks what holds between nodes, and puts the sound ones in the Env.
func (l *loader) connect(plans []*nodePlan) {
	all := l.env.plans
	for _, plan := range plans {
		all[plan.node.Name] = plan
	}
	for _, plan := range plans {
		l.completeEdges(plan)
	}
	l.collectWanted(plans)
	l.checkMoves(plans)
	if ordered := l.sort(); len(ordered) < len(all) {
		l.reportCycles(ordered)
	}
	l.orderGroups(plans)
	for name := range l.unsound {
		delete(all, name)
	}
	for _, plan := range all {
		plan.node.Needs = slices.DeleteFunc(plan.node.Needs, func(e Edge) bool { return all[e.From] == nil })
	}
	l.env.Nodes = l.sort()
}

// completeEdges makes sure that every output that a node uses is an ancestor's.
// It may not be, when it comes through a hidden field that its holder never uses.
func (l *loader) completeEdges(plan *nodePlan) {
	defer func() { plan.lifted = nil }()
	for _, u := range slices.Concat(plan.uses, plan.lifted) {
		if name := u.owner.label.name; u.owner.role == roleNode && u.owner != plan.v && !l.isAncestor(name, plan.node) {
			plan.node.addFlow(name, Flow{Field: u.field, Source: slices.Concat(nodes.Path{"outputs"}, u.path), Pos: l.position(u.pos)})
		}
	}
}

func (l *loader) isAncestor(name string, n *Node) bool {
	seen := map[string]bool{}
	for queue := []*Node{n}; len(queue) > 0; queue = queue[1:] {
		needs := queue[0].Needs
		if _, ok := slices.BinarySearchFunc(needs, name, func(e Edge, name string) int { return strings.Compare(e.From, name) }); ok {
			return true
		}
		for _, edge := range needs {
			if upstream := l.env.Node(edge.From); upstream != nil && !seen[edge.From] {
				seen[edge.From] = true
				queue = append(queue, upstream)
			}
		}
	}
	return false
}

func (l *loader) collectWanted(plans []*nodePlan) {
	for _, plan := range plans {
		for _, u := range plan.uses {
			// A field of the node's own outputs does not refer to itself.
			isOwn := u.owner == plan.v && u.field[0] == "outputs" && slices.Equal(u.path, u.field[1:])
			if upstream := l.env.Node(u.owner.label.name); u.owner.role == roleNode && upstream != nil && (!isOwn || len(u.path) > 0) {
				upstream.Wanted = append(upstream.Wanted, u.path)
			}
		}
	}
	for _, plan := range plans {
		slices.SortFunc(plan.node.Wanted, slices.Compare)
		plan.node.Wanted = slices.Clip(slices.CompactFunc(plan.node.Wanted, slices.Equal))
	}
}

func (l *loader) checkMoves(plans []*nodePlan) {
	claimed := map[string]string{}
	for _, plan := range plans {
		n := plan.node
		at := plan.v.nearest(nodes.Path{"movedFrom"})
		switch other, taken := claimed[n.MovedFrom]; {
		case n.MovedFrom == "":
		case n.MovedFrom == n.Name:
			l.reportf(at, "movedFrom names the node itself; give its former name")
		case l.env.Node(n.MovedFrom) != nil:
			l.reportf(at, "movedFrom: %q is still a node; finish the move with one `up` before using that name again", n.MovedFrom)
		case taken:
			l.reportf(at, "movedFrom: %q was moved to %q already", n.MovedFrom, other)
		default:
			claimed[n.MovedFrom] = n.Name
		}
	}
}

// sort returns the nodes in dependency order, with ties broken by name. It leaves
// out those in or below a cycle.
func (l *loader) sort() []*Node {
	waiting, dependents := map[string]int{}, map[string][]string{}
	var ready []string
	for name, plan := range l.env.plans {
		for _, edge := range plan.node.Needs {
			if l.env.plans[edge.From] != nil {
				waiting[name]++
				dependents[edge.From] = append(dependents[edge.From], name)
			}
		}
		if waiting[name] == 0 {
			ready = append(ready, name)
		}
	}
	lastFirst := func(a, b string) int { return strings.Compare(b, a) }
	slices.SortFunc(ready, lastFirst)
	var ordered []*Node
	for len(ready) > 0 {
		name := ready[len(ready)-1]
		ready = ready[:len(ready)-1]
		ordered = append(ordered, l.env.Node(name))
		slices.SortFunc(dependents[name], lastFirst)
		for _, dependent := range dependents[name] {
			if waiting[dependent]--; waiting[dependent] == 0 {
				i, _ := slices.BinarySearchFunc(ready, dependent, lastFirst)
				ready = slices.Insert(ready, i, dependent)
			}
		}
	}
	return ordered
}

// reportCycles reports one cycle for each knot among the nodes that were left out.
func (l *loader) reportCycles(ordered []*Node) {
	left := map[string]bool{}
	for name := range l.env.plans {
		left[name] = true
	}
	for _, n := range ordered {
		delete(left, n.Name)
	}
	// The library loses a vertex whose key is empty, hence the prefix. Its calls
	// fail only for duplicates, and for edges that leave the graph.
	g := dag.New(func(name string) string { return "." + name }, dag.Directed())
	for name := range left {
		_ = g.AddVertex(name)
	}
	for name := range left {
		for _, edge := range l.env.Node(name).Needs {
			_ = g.AddEdge("."+edge.From, "."+name)
		}
	}
	knots, _ := dag.StronglyConnectedComponents(g)
	for _, knot := range knots {
		within := map[string]bool{}
		for _, key := range knot {
			within[key[1:]] = true
		}
		if cycle := l.shortestCycle(slices.Min(knot)[1:], within); cycle != nil {
			l.reportCycle(cycle)
			for name := range within {
				l.unsound[name] = true
			}
		}
	}
}

// shortestCycle returns names, from start to start, of which each needs the next.
func (l *loader) shortestCycle(start string, within map[string]bool) []string {
	cameFrom := map[string]string{}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		for _, edge := range l.env.Node(queue[0]).Needs {
			if edge.From == start {
				cycle := []string{start}
				for name := queue[0]; name != start; name = cameFrom[name] {
					cycle = append(cycle, name)
				}
				cycle = append(cycle, start)
				slices.Reverse(cycle)
				return cycle
			}
			if _, seen := cameFrom[edge.From]; !seen && within[edge.From] {
				cameFrom[edge.From] = queue[0]
				queue = append(queue, edge.From)
			}
		}
	}
	return nil
}

func (l *loader) reportCycle(cycle []string) {
	e := &Error{Message: "dependency cycle: " + strings.Join(cycle, " → ")}
	var advice string
	for i, name := range cycle[:len(cycle)-1] {
		needs := l.env.Node(name).Needs
		flow := needs[slices.IndexFunc(needs, func(e Edge) bool { return e.From == cycle[i+1] })].Flows[0]
		e.Pos = cmp.Or(e.Pos, flow.Pos)
		e.Message += fmt.Sprintf("\n  %s: %s needs %s", flow.Pos,
			slices.Concat(nodes.Path{name}, flow.Field), slices.Concat(nodes.Path{cycle[i+1]}, flow.Source))
		if len(flow.Source) > 0 && flow.Source[0] != "outputs" {
			advice = "\n  a reference to a node's input is an edge too; to share a value without one, keep it in a top-level field"
		}
	}
	e.Message += advice
	l.errs = append(l.errs, e)
}

// orderGroups gives each group an order of all its members. The orders of
// different groups never wait for each other in a circle.
func (l *loader) orderGroups(plans []*nodePlan) {
	groups, members := l.env.Groups, map[string][]string{}
	declared := l.child(l.root, field("groups"))
	for _, plan := range plans {
		name := plan.node.Group
		if _, ok := groups[name]; ok {
			members[name] = append(members[name], plan.node.Name)
		} else if name != "" && !l.isFaulty(declared) && (len(groups) > 0 || len(l.members(declared)) == 0) {
			l.reportf(plan.v.find(field("group")), "there is no group %q%s; declare it as groups: %q: limit: 1",
				name, suggest.DidYouMean(name, sortedKeys(groups)), name)
		}
	}
	names := sortedKeys(groups)
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(min(1, len(groups[b].Order)), min(1, len(groups[a].Order))) })
	follows := map[string]string{}
	for _, name := range names {
		group := groups[name]
		slices.Sort(members[name])
		group.Order = l.orderGroup(name, declared.nearest(nodes.Path{name, "order"}), members[name], follows)
		for i := 1; i < len(group.Order); i++ {
			follows[group.Order[i]] = group.Order[i-1]
		}
		groups[name] = group
	}
}

func (l *loader) orderGroup(group string, at *vertex, members []string, follows map[string]string) []string {
	listed := l.listedMembers(group, at, members)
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
				l.reportf(at, "%s puts %q before %q, which it has to wait for", at.path(nil), name, needed)
			}
		}
	}
	for _, name := range members {
		visit(name)
	}
	return order
}

func (l *loader) listedMembers(group string, at *vertex, members []string) []string {
	var listed []string
	seen := map[string]bool{}
	for i, name := range l.env.Groups[group].Order {
		entry := at.nearest(nodes.Path{fmt.Sprint(i)})
		switch n := l.env.Node(name); {
		case n == nil:
			l.reportf(entry, "%s: there is no node %q%s", at.path(nil), name, suggest.DidYouMean(name, members))
		case l.unsound[name]:
		case n.Group != group:
			l.reportf(entry, "%s: %q is not a member; give it group: %q", at.path(nil), name, group)
		case seen[name]:
			l.reportf(entry, "%s names %q twice", at.path(nil), name)
		default:
			listed = append(listed, name)
		}
		seen[name] = true
	}
	return listed
}
