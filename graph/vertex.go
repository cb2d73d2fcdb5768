package graph

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/nodes"
)

// An analysis unifies the structure of a CUE program, lazily, without its
// values. CUE's own API cannot say what a value was made from; this can. Each
// field is a vertex that holds its conjuncts, and a reference copies the
// conjuncts of its target, as in CUE, so templates bind late. Whatever needs a
// value is lifted into a small program of its own, which CUE evaluates.
type analysis struct {
	places
	// mu guards everything after Load, since even reading expands vertices.
	mu sync.Mutex

	root, nodes *vertex
	// kinds is the schemas' #Kinds, and kindOf what each node names of them.
	kinds     *vertex
	kindOf    map[*vertex]string
	packages  map[*build.Instance]*vertex
	files     map[*ast.StructLit]*ast.File
	anonymous map[closure]*vertex
	decisions map[closure]*decision
	loops     []loop

	// generation rises when a vertex changes after it was read.
	generation int
	vertices   int
	groups     int
	// choices holds the vertices that have a disjunction.
	choices []*vertex
	// unsettled is set once the whole program is found to be a poor guide to static
	// values, as when an output has a say in some structure. They are then lifted.
	unsettled bool
	linked    bool
	// opened records the fields that open has added to the user's structs.
	opened map[opening]bool
}

// A closure is an expression in its scope.
type closure struct {
	expr ast.Expr
	env  *frame
}

// A frame is one lexical scope.
type frame struct {
	up    *frame
	scope ast.Node
	// self is the vertex that a struct fills, or the value of a loop.
	self *vertex
	// key is the key of a loop, or the label that a pattern matched.
	key *vertex
	pkg *build.Instance
	// schema is set within the embedded schemas.
	schema bool
}

func (f *frame) enter(scope ast.Node, self, key *vertex) *frame {
	return &frame{up: f, scope: scope, self: self, key: key, pkg: f.pkg, schema: f.schema}
}

type labelClass uint8

const (
	regular labelClass = iota
	element
	definition
	hidden
	// wildcard stands for every field whose name is not known.
	wildcard
)

type label struct {
	name  string
	class labelClass
	// pkg qualifies a name that starts with an underscore.
	pkg *build.Instance
}

func field(name string) label { return label{name: name} }

func index(i int) label { return label{name: strconv.Itoa(i), class: element} }

func identLabel(name string, pkg *build.Instance) label {
	switch {
	case strings.HasPrefix(name, "_#"):
		return label{name, definition, pkg}
	case strings.HasPrefix(name, "#"):
		return label{name: name, class: definition}
	case strings.HasPrefix(name, "_"):
		return label{name, hidden, pkg}
	}
	return field(name)
}

func (l label) isData() bool { return l.class <= element }

type role uint8

const (
	ordinary role = iota
	roleRoot
	rolePackage
	roleNodes
	roleNode
	roleSecrets
	roleSecret
)

// A vertex is a field, a list element, or the value of an expression.
type vertex struct {
	parent *vertex
	// node is the node that the vertex is, or lies in.
	node  *vertex
	label label
	// conjuncts are as they were declared.
	conjuncts []conjunct
	// patternsSeen counts the parent's patterns that have been tried on it.
	patternsSeen int32
	depth        int16
	role         role
	inDefinition bool
	// watched is set once something relies on the conjuncts; read, once a
	// decision does.
	watched, read bool
	copies        []*reference

	*expansion
}

// An expansion is what a vertex's conjuncts come to.
type expansion struct {
	// parts are the conjuncts that remain once references, & and | are followed.
	parts      []conjunct
	references []*reference
	children   []*vertex
	byLabel    map[label]*vertex
	patterns   []pattern
	agenda     *agenda
	// pending holds the clauses and labels in the vertex that are undecided. CUE
	// cannot select any field of a struct until they are decided.
	pending []*guard
	// computed is set if a task had a part in the vertex, and order is then the
	// order of its fields, once something has asked.
	computed bool
	order    []*vertex
	// forced counts the parts that force has looked at.
	forced int
	// static and pure hold the generation, plus one, at which the vertex was
	// found to use no output, and to use no node at all.
	static, pure     int
	constant, length *decision
	// placed is the node of which the vertex is the declaration.
	placed *vertex
}

// path leads from an ancestor to v.
func (v *vertex) path(from *vertex) nodes.Path {
	var path nodes.Path
	for ; v != from && v.parent != nil; v = v.parent {
		path = append(path, v.label.name)
	}
	slices.Reverse(path)
	return path
}

func (a *analysis) newVertex(depth int16, at func() token.Pos) *vertex {
	if a.vertices++; a.vertices > maxValues {
		panic(a.errorf(at(), "the environment has more than %d values, which is the limit", maxValues))
	}
	if depth > maxEvaluationDepth {
		panic(a.errorf(at(), "this value contains itself, or nests more than %d levels deep", maxEvaluationDepth))
	}
	return &vertex{depth: depth}
}

// find returns an existing child, or nil.
func (v *vertex) find(l label) *vertex {
	if v.byLabel != nil {
		return v.byLabel[l]
	}
	for _, child := range v.children {
		if child.label == l {
			return child
		}
	}
	return nil
}

// slot returns a child as it stands, making an absent one if need be.
func (a *analysis) slot(v *vertex, l label) *vertex {
	if child := v.find(l); child != nil {
		return child
	}
	child := a.newVertex(v.depth+1, v.pos)
	child.parent, child.node, child.label = v, v.node, l
	child.inDefinition = v.inDefinition || l.class == definition
	v.children = append(v.children, child)
	const scanned = 24
	if v.byLabel != nil {
		v.byLabel[l] = child
	} else if len(v.children) > scanned {
		v.byLabel = map[label]*vertex{}
		for _, child := range v.children {
			v.byLabel[child.label] = child
		}
	}
	if l.class == regular {
		a.assignRole(child)
	}
	return child
}

func (a *analysis) assignRole(v *vertex) {
	switch parent := v.parent; {
	case parent.role == roleRoot && v.label.name == "nodes":
		v.role = roleNodes
	case parent.role == roleRoot && v.label.name == "secrets":
		v.role = roleSecrets
	case parent.role == roleNodes:
		if len(parent.children) > maxNodes {
			panic(a.errorf(parent.pos(), "the environment has more than %d nodes, which is the limit; split it", maxNodes))
		}
		v.role, v.node = roleNode, v
		v.conjuncts = append(v.conjuncts, conjunct{source: &source{owner: v, under: "outputs"}, constraint: token.OPTION})
	case parent.role == roleSecrets:
		v.role = roleSecret
		v.conjuncts = append(v.conjuncts, conjunct{source: &source{owner: v, under: "value"}, constraint: token.OPTION})
	}
}

// pos is where the user declared the vertex, or failing that its parent.
func (v *vertex) pos() token.Pos {
	for ; v != nil; v = v.parent {
		best, rank := token.NoPos, 0
		for _, c := range v.conjuncts {
			if !c.isUsers() || !c.pos().HasAbsPos() {
				continue
			}
			if r := c.rank(); r > rank {
				best, rank = c.pos(), r
			}
		}
		if rank > 0 {
			return best
		}
	}
	return token.NoPos
}

// rank prefers a value to a constraint, and what was written in place to what a
// template brought.
func (c conjunct) rank() int {
	switch {
	case c.constraint != token.ILLEGAL:
		return 1
	case c.trail != nil:
		return 2
	}
	return 3
}

type presence uint8

const (
	absent presence = iota
	maybe
	present
)

// presence says whether v is a regular field, if its parent is.
func (a *analysis) presence(v *vertex) presence {
	a.watch(v)
	result := absent
	for _, c := range v.conjuncts {
		switch {
		case c.constraint != token.ILLEGAL || c.isReplaced():
		case len(c.guards) > 0 || c.isOpaque() || c.isProvided() && len(c.source.path) > 0:
			result = maybe
		default:
			return present
		}
	}
	return result
}

// firstAbsent returns the outermost of v and its ancestors that does not exist.
func (a *analysis) firstAbsent(v *vertex) *vertex {
	var first *vertex
	for ; v.parent != nil; v = v.parent {
		if a.presence(v) == absent {
			first = v
		}
	}
	return first
}

// isCertain reports whether v and all its ancestors exist whatever the outputs.
func (a *analysis) isCertain(v *vertex) bool {
	for ; v.parent != nil; v = v.parent {
		if a.presence(v) != present {
			return false
		}
	}
	return true
}

// literal returns a literal that v is sure to be, whichever side of a disjunction
// wins, or nil.
func (v *vertex) literal() ast.Expr {
	if v.expansion == nil || slices.ContainsFunc(v.parts, func(p conjunct) bool {
		return p.source != nil || slices.ContainsFunc(p.guards, func(g *guard) bool { return g.kind != guardChoice })
	}) {
		return nil
	}
	for _, p := range v.parts {
		if _, ok := p.expr.(*ast.BasicLit); ok && len(p.guards) == 0 && p.constraint == token.ILLEGAL {
			return p.expr
		}
	}
	return nil
}

// isRecursion reports whether only a recursive definition gives rise to v.
func (v *vertex) isRecursion() bool {
	return !slices.ContainsFunc(v.conjuncts, func(c conjunct) bool { return !c.cyclic })
}

// isOpen reports whether v may have fields whose names are not known.
func (v *vertex) isOpen() bool {
	return slices.ContainsFunc(v.patterns, func(p pattern) bool {
		return p.constraint == token.ILLEGAL && !p.isReplaced()
	})
}

// members returns the fields and elements of v that exist, or may.
func (a *analysis) members(v *vertex) []*vertex {
	a.expand(v)
	var members []*vertex
	for i := 0; i < len(v.children); i++ {
		if child := v.children[i]; child.label.isData() && a.isDeclared(child) && !child.isRecursion() {
			members = append(members, child)
		}
	}
	return members
}

// isDeclared reports whether a declaration names v, and not merely a lookup.
func (a *analysis) isDeclared(v *vertex) bool {
	return slices.ContainsFunc(v.conjuncts, func(c conjunct) bool {
		if c.constraint != token.ILLEGAL {
			return false
		}
		if c.source != nil {
			return c.isProvided() && len(c.source.path) == 0
		}
		return !slices.ContainsFunc(v.parent.patterns, func(p pattern) bool { return p.closure == c.closure })
	})
}
