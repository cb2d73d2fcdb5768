package graph

import (
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// A nodePlan is what evaluating a node takes, worked out once.
type nodePlan struct {
	node *Node
	v    *vertex
	// fields is dropped once the static values have been read.
	fields []*outline

	inputs, checks section
	// outputs is nil unless the file says something about them.
	outputs *vertex
	// uses and demands are those of all the node's fields.
	uses    []fieldUse
	demands []demand
	// lifted are the uses of whole sites, which may take more than their fields do.
	lifted []fieldUse
}

type fieldUse struct {
	use
	field nodes.Path
}

// A section is some of a node's fields: the values that use no output, and the
// sites at which the others go.
type section struct {
	static map[string]any
	sites  []site
	// assertions are evaluated only for their errors.
	assertions []site
}

// A site is a field that is evaluated whenever outputs are supplied.
type site struct {
	v     *vertex
	path  nodes.Path
	found *findings
}

// An outline says of a field whether it is static, a site, or a struct or list
// with sites among its members.
type outline struct {
	v *vertex
	// first is a use within the field, or nil if it is static.
	first   *use
	isSite  bool
	members []*outline
}

// wire finds a node's edges and sites, and checks its fields against the schema.
func (l *loader) wire(v *vertex) *nodePlan {
	l.force(v)
	plan := &nodePlan{v: v, node: &Node{Name: v.label.name, Kind: l.kindOf[v], Pos: l.place(v)}}
	if plan.node.Name == "" {
		l.reportf(v, "a node's name cannot be empty")
	}
	if !l.checkNode(v) {
		return plan
	}
	members := l.members(v)
	l.checkFields(v, members)
	l.open(v, members)
	for _, member := range members {
		name := member.label.name
		if name == "outputs" {
			if !slices.ContainsFunc(l.conjunctsOf(member), conjunct.isUsers) {
				continue
			}
			plan.outputs = member
		}
		o := l.outline(plan, member, nodes.Path{name})
		plan.fields = append(plan.fields, o)
		l.checkClosed(o)
		if o.first != nil && isCommon(name) && name != "outputs" && name != "checks" {
			l.report(member, l.errorf(o.first.pos, "%s cannot use %s, since it is needed before anything runs", name, o.first))
		}
	}
	l.findAssertions(plan, v, nil)
	for _, u := range plan.uses {
		if u.owner == v && !u.derived && !isCommon(u.field[0]) {
			l.report(v.nearest(u.field), l.errorf(u.pos, "%s cannot use %s: a node's inputs come before its own outputs", u.field, u.use))
		}
	}
	return plan
}

// checkNode reports whether a node has a kind, and fields whose names are known.
func (l *loader) checkNode(v *vertex) bool {
	kind := l.child(v, field("kind"))
	name, hasKind := l.kindOf[v]
	var kinds []string
	if !hasKind || l.kinds.find(field(name)) == nil {
		for _, schema := range l.members(l.kinds) {
			kinds = append(kinds, schema.label.name)
		}
		slices.Sort(kinds)
	}
	problems := l.shape(v, nil).problems
	switch list := strings.Join(kinds, ", "); {
	case len(problems) > 0:
		l.report(v, problems[0])
	case v.isOpen():
		conjuncts := slices.Clone(v.parts)
		for _, p := range v.patterns {
			conjuncts = append(conjuncts, p.conjunct)
		}
		l.report(v, l.explainShape(v, conjuncts, "which fields a node has", "name each field, and compute its value"))
	case slices.ContainsFunc(v.parts, isConditionalCheck):
		l.report(v, l.errorf(v.parts[slices.IndexFunc(v.parts, isConditionalCheck)].expr.Pos(),
			"this is under a condition that is not known from the start, so it must be inside one of the node's fields"))
	case kinds == nil:
		return true
	case hasKind:
		l.reportf(kind, "unknown kind %q%s; the kinds are %s", name, suggest.DidYouMean(name, kinds), list)
	case l.presence(kind) == absent:
		l.reportf(v, "a node needs a kind, one of %s", list)
	case l.deep(kind, nil).isDynamic():
		l.reportf(kind, "kind cannot use %s, since it is needed before anything runs", l.deep(kind, nil).uses[0])
	default:
		reason := "it is not a string"
		if err := l.constant(kind).err; err != nil {
			reason = cueMessage(err)
		}
		l.reportf(kind, "kind must be one of %s: %s", list, reason)
	}
	l.faulty[v] = true
	return false
}

// isConditionalCheck reports whether a part of a struct adds no field, as in
// `if x {error("...")}`.
func isConditionalCheck(p conjunct) bool {
	return p.source == nil && len(p.guards) > 0 && p.hasOnlyConditions() && !p.isContainer() && !p.isNeutral()
}

// findAssertions finds the hidden fields of v that constrain an output, as in
// `_enough: db.outputs.replicas & >=3`. No input uses them, but they must hold.
func (l *loader) findAssertions(plan *nodePlan, v *vertex, path nodes.Path) {
	for _, child := range slices.Clone(v.children) {
		if child.label.class != hidden || l.presence(child) == absent {
			continue
		}
		if parts := l.partsOf(child); len(parts) < 2 && !slices.ContainsFunc(parts, isConditionalCheck) || slices.ContainsFunc(parts, conjunct.isContainer) {
			continue
		}
		s := site{child, data.Below(path, child.label.name), l.deep(child, plan.v)}
		into := &plan.inputs
		for _, u := range s.found.uses {
			plan.lifted = append(plan.lifted, fieldUse{u, s.path})
			if u.owner == plan.v {
				into = &plan.checks
			}
		}
		if s.found.isDynamic() {
			into.assertions = append(into.assertions, s)
		}
	}
}

func (l *loader) outline(plan *nodePlan, v *vertex, path nodes.Path) *outline {
	o := &outline{v: v}
	found := l.shape(v, plan.v)
	for _, problem := range found.problems {
		l.report(v, problem)
	}
	for _, touch := range found.touches {
		plan.node.addFlow(touch.path[0], Flow{Field: path, Source: touch.path[1:], Pos: l.position(touch.pos)})
	}
	for i, u := range found.uses {
		plan.uses = append(plan.uses, fieldUse{u, path})
		o.first = &found.uses[i]
	}
	plan.demands = append(plan.demands, found.demands...)
	l.unsettled = l.unsettled || v.hasTwoDefaults()

	members := l.members(v)
	l.checkFields(v, members)
	l.open(v, members)
	l.findAssertions(plan, v, path)
	for _, member := range members {
		inner := l.outline(plan, member, data.Below(path, member.label.name))
		o.members = append(o.members, inner)
		l.checkClosed(inner)
		if o.first == nil {
			o.first = inner.first
		}
	}
	o.isSite = o.first != nil && (found.isDynamic() || l.presence(v) != present || !l.hasFixedShape(v) ||
		slices.ContainsFunc(v.parts, conjunct.isValidator) || l.mayBreakClosedness(v, members))
	if o.first == nil || o.isSite {
		o.members = nil
	}
	return o
}

// addFlow adds a flow, unless one that the edge has already covers it.
func (n *Node) addFlow(from string, flow Flow) {
	i, ok := slices.BinarySearchFunc(n.Needs, from, func(e Edge, name string) int { return strings.Compare(e.From, name) })
	if !ok {
		n.Needs = slices.Insert(n.Needs, i, Edge{From: from})
	}
	if !slices.ContainsFunc(n.Needs[i].Flows, func(have Flow) bool {
		return have.Field.Covers(flow.Field) && have.Source.Covers(flow.Source)
	}) {
		n.Needs[i].Flows = append(n.Needs[i].Flows, flow)
	}
}
