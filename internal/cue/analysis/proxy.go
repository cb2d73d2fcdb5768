package analysis

import (
	"math"
	"slices"

	"cuelang.org/go/cue/ast"
)

// proxyFor returns what a reference to v means in the scope env. That is v, unless v is
// a derived output of another node, and plain data:
//
//	nodes: b: outputs: url: "\(nodes.a.outputs.url)/b"
//	nodes: c: outputs: url: "\(nodes.b.outputs.url)/c"
//
// To c, b's url is then a proxy: a value that is provided, like any output, and has no
// expression behind it. It is evaluated once, so a chain of them costs linear time.
func proxyFor(v *Vertex, env *frame) *Vertex {
	if !isWithinOutputs(v) || v.standsFor != nil || v.Node == env.node() {
		return v
	}
	if v.expand(); v.proxy == nil {
		v.proxy = v
		if isAlwaysDerived(v) && isPlainData(v, map[*Vertex]bool{}) {
			// It has v's place, for edges and messages, but is not among the parent's children.
			proxy := v.program.newVertex(v.depth, v.Pos)
			proxy.Parent, proxy.Node, proxy.Label, proxy.standsFor = v.Parent, v.Node, v.Label, v
			proxy.conjuncts, proxy.patternsSeen = []conjunct{{source: &origin{owner: v}}}, math.MaxInt32
			v.proxy = proxy
		}
	}
	return v.proxy
}

func isWithinOutputs(v *Vertex) bool {
	for ; v.Node != nil && v != v.Node && v.Label.isData(); v = v.Parent {
		if v.Parent.IsOutputs() {
			return true
		}
	}
	return false
}

// isAlwaysDerived reports whether the file gives an output a value, under no guard.
func isAlwaysDerived(v *Vertex) bool {
	isSure := func(c conjunct) bool { return c.isUsers() && c.isRegular() && !c.isGuarded() }
	return slices.ContainsFunc(v.conjuncts, isSure) && !needsParent(v) && IsDerived(v.Node, v.Path(v.Node)[1:])
}

// isPlainData reports whether v's value says all there is to say of it: it has no
// default, pattern, hidden field or closedness that unifying it could bring out.
// within holds the vertices that are being asked about.
func isPlainData(v *Vertex, within map[*Vertex]bool) bool {
	if v.expand(); within[v] || v.agenda != nil || len(v.pending) > 0 ||
		slices.ContainsFunc(v.patterns, func(p pattern) bool { return p.source == nil }) {
		return false
	}
	within[v] = true
	defer delete(within, v)
	structs := 0
	for _, p := range v.parts {
		switch {
		case p.isGuarded() || is[*ast.Ellipsis](p) || p.isReplaced():
			return false
		case p.isOpaque() && !givesPlainData(p.source.whole.closure, within):
			return false
		case isContainer(p) && !p.isList():
			// The order of the fields is only sure if they are written in one place.
			if structs++; structs > 1 || p.closed || p.sealed {
				return false
			}
		}
	}
	return all(v.Children(), func(child *Vertex) bool {
		return !slices.ContainsFunc(child.conjuncts, conjunct.isUsers) ||
			child.Label.isData() && child.Presence() == Present && isPlainData(child, within)
	})
}

func givesPlainData(x closure, within map[*Vertex]bool) bool {
	if call, ok := x.expr.(*ast.CallExpr); ok && !passesValuesOn(calleeName(call, x.env)) {
		return true
	}
	return all(operandsOf(x.expr), func(operand ast.Expr) bool {
		return isBuiltin(operand, x.env) || isPlainData(vertexOf(x.at(operand)), within)
	})
}
