package graph

import (
	"slices"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/nodes"
)

// A loader builds an Env, and gathers what is wrong with it.
type loader struct {
	*analysis
	sources *sources
	schema  *ast.File
	env     *Env
	errs    []*Error
	// faulty holds the vertices that have an error, so that CUE's is not added.
	faulty map[*vertex]bool
	// said holds the errors that CUE has reported, which its copies of a value repeat.
	said map[string]bool
	// unsound holds the names of the nodes that have an error.
	unsound map[string]bool
}

// Load reads the environment in a file or a package directory. It reports every
// problem that it can find, as joined *Error values in order of position. When
// only some nodes are at fault, it also returns an Env of the others, which is
// fit for finding more problems and for nothing else.
func Load(path string, opts Options) (env *Env, err error) {
	defer rescue(&err, "", false)
	l, err := newLoader(path, opts)
	if err != nil {
		return nil, err
	}
	l.env.Digest = l.sources.digest(opts.Tags)
	l.readIdentity()
	l.readSettings()
	usable := len(l.errs) == 0
	members, ok := l.nodeSet()
	if !ok {
		return nil, join(l.errs)
	}
	plans := make([]*nodePlan, len(members))
	for i, v := range members {
		plans[i] = l.wire(v)
	}
	if unstable := l.unstable(); len(unstable) > 0 {
		return nil, join(append(l.errs, unstable...))
	}
	if !l.evaluate(plans) {
		return nil, join(l.errs)
	}
	l.connect(plans)
	if !usable {
		return nil, join(l.errs)
	}
	return l.env, join(l.errs)
}

// LoadState reads only an environment's Name, Dir and State, so that its state
// can be reached while its nodes are broken. The files must still parse.
func LoadState(path string, opts Options) (env *Env, err error) {
	defer rescue(&err, "", false)
	l, err := newLoader(path, opts)
	if err != nil {
		return nil, err
	}
	if l.readIdentity(); len(l.errs) > 0 {
		return nil, join(l.errs)
	}
	return &Env{Name: l.env.Name, Dir: l.env.Dir, State: l.env.State}, nil
}

func newLoader(path string, opts Options) (*loader, error) {
	s, errs := readSources(path, opts.Tags)
	if len(errs) > 0 {
		return nil, join(errs)
	}
	schema, err := schemaFile()
	if err != nil {
		return nil, err
	}
	a := newAnalysis(s, schema)
	return &loader{
		analysis: a, sources: s, schema: schema,
		env:    &Env{Dir: s.dir, analysis: a, plans: map[string]*nodePlan{}},
		faulty: map[*vertex]bool{}, said: map[string]bool{}, unsound: map[string]bool{},
	}, nil
}

func newAnalysis(s *sources, schema *ast.File) *analysis {
	a := &analysis{
		places:    s.places,
		kindOf:    map[*vertex]string{},
		packages:  map[*build.Instance]*vertex{},
		files:     map[*ast.StructLit]*ast.File{},
		anonymous: map[closure]*vertex{},
		decisions: map[closure]*decision{},
		opened:    map[opening]bool{},
	}
	a.root = a.packageVertex(s.main)
	a.root.role = roleRoot
	a.root.conjuncts = append(a.root.conjuncts, a.fileConjunct(schema, &frame{pkg: s.main, schema: true}))
	a.start(a.root)
	a.nodes = a.slot(a.root, field("nodes"))
	a.kinds = a.child(a.slot(a.root, identLabel(schemaField, s.main)), identLabel("#Kinds", nil))
	a.expand(a.kinds)
	a.force(a.root)
	return a
}

// report records a problem with a vertex.
func (l *loader) report(v *vertex, e *Error) {
	l.faulty[v] = true
	if v.node != nil {
		l.unsound[v.node.label.name] = true
	}
	if e.Pos.File == "" {
		e.Pos = l.place(v)
	}
	l.errs = append(l.errs, e.in(v.node))
}

func (l *loader) reportf(v *vertex, format string, args ...any) {
	l.report(v, l.errorf(v.pos(), format, args...))
}

// place is where the user declared v, or at worst the start of the first file.
func (a *analysis) place(v *vertex) Position {
	if at := a.position(v.pos()); at.File != "" {
		return at
	}
	if files := a.root.conjuncts[0].env.pkg.Files; len(files) > 0 {
		return Position{File: a.relative(files[0].Filename), Line: 1, Column: 1}
	}
	return Position{}
}

// nodeSet returns the nodes, which no output may have a say in.
func (l *loader) nodeSet() ([]*vertex, bool) {
	if l.presence(l.nodes) == absent {
		l.reportf(l.root, "the top-level field nodes is missing; an empty environment says nodes: {}")
		return nil, false
	}
	members, ok := l.iterate(l.nodes)
	if ok && !slices.ContainsFunc(l.nodes.parts, conjunct.isList) {
		return members, true
	}
	conjuncts := slices.Concat(l.nodes.conjuncts, l.nodes.parts)
	for _, p := range l.nodes.patterns {
		conjuncts = append(conjuncts, p.conjunct)
	}
	for _, member := range l.members(l.nodes) {
		if l.presence(member) != present {
			conjuncts = append(conjuncts, member.conjuncts...)
		}
	}
	l.report(l.nodes, l.explainShape(l.nodes, conjuncts, "which nodes exist", "declare the node always, and put the condition or loop inside one of its fields"))
	return nil, false
}

// explainShape finds the conjunct that keeps the fields of v from being known.
func (l *loader) explainShape(v *vertex, conjuncts []conjunct, what, advice string) *Error {
	for _, c := range conjuncts {
		for _, g := range c.guards {
			if g.kind == guardChoice {
				return l.errorf(g.expr.Pos(), "cannot decide %s from a disjunction; choose with `if` or an index", what)
			}
			if c.constraint == token.ILLEGAL {
				return l.undecided(g.closure, what, advice)
			}
		}
		if c.isOpaque() && !c.isReplaced() {
			return l.undecided(c.source.whole.closure, what, advice)
		}
	}
	if found := l.shape(v, nil); len(found.problems) > 0 {
		return found.problems[0]
	} else if i := slices.IndexFunc(found.uses, func(u use) bool { return u.direct }); i >= 0 {
		return l.errorf(found.uses[i].pos, "%s cannot depend on %s; %s", what, found.uses[i], advice)
	}
	return l.errorf(v.pos(), "%s must be a struct", v.path(nil))
}

// Node returns the node of that name, or nil.
func (e *Env) Node(name string) *Node {
	if plan := e.plans[name]; plan != nil {
		return plan.node
	}
	return nil
}

// Position returns the place in the user's files that is nearest to a node's field.
func (e *Env) Position(node string, path nodes.Path) Position {
	plan := e.plans[node]
	if plan == nil {
		return Position{}
	}
	e.analysis.mu.Lock()
	defer e.analysis.mu.Unlock()
	return e.analysis.place(plan.v.nearest(path))
}

// nearest follows a path as far as it has been expanded.
func (v *vertex) nearest(path nodes.Path) *vertex {
	for _, name := range path {
		if v.expansion == nil {
			break
		}
		child := v.find(field(name))
		if child == nil {
			child = v.find(label{name: name, class: element})
		}
		if child == nil {
			break
		}
		v = child
	}
	return v
}
