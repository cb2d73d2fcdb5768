package analysis

import (
	"slices"

	"cuelang.org/go/cue/token"
)

// copyFrom makes v a copy of target.
func copyFrom(v, target *Vertex, by conjunct) {
	if target == v || isCopied(v, target, by) {
		return
	}
	repeats := 0
	for t := by.trail; t != nil; t = t.up {
		if t.expr == by.expr && t.target == target {
			repeats++
		}
	}
	by.cyclic = by.cyclic || repeats > 1
	by.trail = &trail{by.trail, by.expr, target}
	r := &reference{target: target, into: v, by: by, group: by.group}
	if r.group == 0 && target.inDefinition {
		r.group = v.program.newGroup()
	}
	v.references = append(v.references, r)
	switch target.Role {
	case RoleNode:
		target.expand()
	case RoleNodes:
		// Each member of the copy gets what makes a node: its schema and outputs.
		mirror := by
		mirror.source, mirror.constraint = &origin{link: target}, token.OPTION
		addPattern(v, pattern{conjunct: mirror})
	}
	target.watch()
	conjuncts := target.conjuncts
	if !by.isSchema() {
		target.copies = append(target.copies, r)
	}
	for _, c := range conjuncts {
		r.copy(c)
	}
}

// isCopied reports whether v is a copy of target already, under the same guards or fewer.
func isCopied(v, target *Vertex, by conjunct) bool {
	// Either list shows it, and one of them may be very long.
	made := v.references
	if len(target.copies) < len(made) && !by.isSchema() {
		made = target.copies
	}
	return slices.ContainsFunc(made, func(r *reference) bool {
		n := len(r.by.guards)
		return r.target == target && r.into == v && n <= len(by.guards) && slices.Equal(r.by.guards, by.guards[:n])
	})
}

// copy passes one of the target's conjuncts on, with the history of the reference.
func (r *reference) copy(c conjunct) {
	by := r.by
	c.guards = slices.Concat(by.guards, c.guards)
	c.trail, c.cyclic, c.sealed = by.trail, by.cyclic, by.sealed
	c.closed = c.closed || by.closed || r.target.inDefinition
	if r.group != 0 {
		c.group = r.group
	}
	c.via = r.crossing(c)
	process(r.into, c)
}

// crossing returns the first reference by which a copied conjunct came out of a node.
func (r *reference) crossing(c conjunct) *Crossing {
	by, target, into := r.by, r.target, r.into
	pos := by.pos()
	if by.expr != nil {
		pos = by.expr.Pos()
	}
	switch {
	case by.via != nil && (into.Node == nil || len(by.via.Path) == 0 || by.via.Path[0] != into.Node.Label.Name):
		return by.via
	case target.Role == RoleNodes, target.Node != nil && (target.Node != into.Node || c.via == nil && c.isProvided()):
		return &Crossing{Path: target.Path(target.program.Nodes), Pos: pos}
	case c.via != nil && c.via.inherited:
		return &Crossing{Path: c.via.Path, Pos: pos}
	}
	return c.via
}
