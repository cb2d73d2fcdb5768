package analysis

import "slices"

// placements returns the nodes that are copies of v, when v lies elsewhere:
//
//	eu: #Stack
//	nodes: "eu-db": eu.db
//
// To CUE the copy is another value, whose outputs eu.db would never see. Here, if there
// is just one copy, eu.db.outputs are those of the node.
func placements(v *Vertex) []*Vertex {
	p := v.program
	if v.start(); v.placedAs != nil {
		return []*Vertex{v.placedAs}
	}
	hasOutputs := func(c conjunct) bool { return c.source != nil && c.source.under != "" }
	if p.Nodes == nil || slices.ContainsFunc(v.parts, hasOutputs) {
		return nil
	}
	if !p.hasFollowedNodes {
		p.hasFollowedNodes = true
		for _, node := range p.Nodes.Members() {
			expandTo(node, phaseReference)
		}
	}
	placed := nodesCopiedFrom(v)
	if len(placed) == 0 {
		for _, original := range originalsOf(v) {
			if !original.inDefinition {
				placed = append(placed, nodesCopiedFrom(original)...)
			}
		}
	}
	if placed = slices.Compact(placed); len(placed) == 1 {
		v.placedAs, p.placed = placed[0], append(p.placed, v)
	}
	return placed
}

// nodesCopiedFrom stops once it has found two.
func nodesCopiedFrom(v *Vertex) []*Vertex {
	var found []*Vertex
	seen := map[*Vertex]bool{v: true}
	for queue := []*Vertex{v}; len(queue) > 0 && len(found) < 2; queue = queue[1:] {
		for _, copied := range copiesOf(queue[0]) {
			switch {
			case seen[copied]:
			case copied.Role == RoleNode:
				found = append(found, copied)
			default:
				queue = append(queue, copied)
			}
			seen[copied] = true
		}
	}
	return found
}

// copiesOf returns the copies of v: those made of it, and those made of a parent.
func copiesOf(v *Vertex) []*Vertex {
	var copies []*Vertex
	for _, r := range v.copies {
		copies = append(copies, r.into)
	}
	if v.Parent != nil {
		copies = append(copies, sameChildren(copiesOf(v.Parent), v.Label)...)
	}
	return copies
}

// originalsOf returns what v is a copy of, by itself or through a parent.
func originalsOf(v *Vertex) []*Vertex {
	var originals []*Vertex
	for _, r := range v.references {
		originals = append(originals, r.target)
	}
	if v.Parent != nil {
		parents := originalsOf(v.Parent)
		for _, parent := range parents {
			parent.expand()
		}
		originals = append(originals, sameChildren(parents, v.Label)...)
	}
	return originals
}

func sameChildren(parents []*Vertex, l Label) []*Vertex {
	var children []*Vertex
	for _, parent := range parents {
		if parent.expansion != nil && parent.Find(l) != nil {
			children = append(children, parent.Find(l))
		}
	}
	return children
}

// holdsNodes reports whether v is the top-level nodes, a copy of it, or copied into it.
func holdsNodes(v *Vertex) bool {
	v.expand()
	top := v.program.Nodes
	return v == top || slices.ContainsFunc(v.references, func(r *reference) bool { return r.target == top }) ||
		slices.ContainsFunc(v.copies, func(r *reference) bool { return r.into == top })
}

// isAddressable reports whether the user's package can name v by a path of labels.
func isAddressable(v *Vertex) bool {
	for ; v.Parent != nil; v = v.Parent {
		if l := v.Label; l.class != regular && (l.class != hidden || l.pkg != v.program.Files.Main) {
			return false
		}
	}
	return v.Role == RoleRoot
}

// isBeyondPlainCUE reports whether v is placed, and plain CUE cannot be made to see the
// node's outputs there.
func isBeyondPlainCUE(v *Vertex) bool {
	if v.expansion == nil || v.placedAs == nil {
		return false
	}
	// What the file adds to the copy, it does not add to v, and a derived output may read it.
	declarations := 0
	for _, c := range v.placedAs.conjuncts {
		if c.isUsers() {
			declarations++
		}
	}
	return !isAddressable(v) || declarations > 1 && v.placedAs.Child(Field("outputs")).IsUsers()
}
