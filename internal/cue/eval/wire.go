package eval

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A wiring finds one node's edges and dynamic fields. It is dropped once the node is loaded.
type wiring struct {
	program *analysis.Program
	report  *report
	node    *Node
	fields  []*outline
	// dynamicUses are those of whole dynamic fields, which may take more than their members do.
	dynamicUses []fieldUse
	// passed and caught gather those of the fields' findings.
	passed, caught []*analysis.Vertex
}

// An outline says of a field whether it is static, a dynamic field, or a struct or list
// with dynamic fields among its members.
type outline struct {
	v *analysis.Vertex
	// use is one within the field, or nil if it is static.
	use            *analysis.Use
	isDynamicField bool
	members        []*outline
}

// wire outlines a node's fields, and checks them against the schema.
func wire(p *analysis.Program, r *report, v *analysis.Vertex) *wiring {
	v.Force()
	w := &wiring{program: p, report: r, node: &Node{v: v, Name: v.Label.Name}}
	w.node.Kind, _ = analysis.KindOf(v)
	if !checkNode(r, v) {
		return w
	}
	members := v.Members()
	checkFields(r, v, members)
	analysis.MakeRoom(v, members)
	for _, member := range members {
		name := member.Label.Name
		if name == "outputs" {
			if !member.IsUsers() {
				continue
			}
			w.node.outputs = member
		}
		o := w.outline(member, nodes.Path{name})
		w.fields = append(w.fields, o)
		if o.use != nil && isCommon(name) && name != "outputs" && name != "checks" {
			r.add(member, p.Errorf(o.use.Pos, neededFirst, name, o.use))
		}
	}
	w.addAssertions(v, nil)
	w.checkOwnOutputs()
	return w
}

func (w *wiring) outline(v *analysis.Vertex, path nodes.Path) *outline {
	o := &outline{v: v}
	found := analysis.ShapeUses(v, w.node.v)
	w.record(v, path, found)
	members := v.Members()
	checkFields(w.report, v, members)
	analysis.MakeRoom(v, members)
	w.addAssertions(v, path)
	if found.IsDynamic() {
		o.use = &found.Uses[len(found.Uses)-1]
	}
	for _, member := range members {
		inner := w.outline(member, data.Below(path, member.Label.Name))
		o.members, o.use = append(o.members, inner), cmp.Or(o.use, inner.use)
	}
	if analysis.HasBareGuard(v, members) {
		if whole := analysis.Uses(v, w.node.v); whole.IsDynamic() {
			found, o.use = whole, &whole.Uses[0]
		}
	}
	o.isDynamicField = o.use != nil && (found.IsDynamic() || !analysis.HasIndependentMembers(v, members))
	if o.use == nil || o.isDynamicField {
		o.members = nil
	}
	return o
}

// record adds what one field is made from to the node.
func (w *wiring) record(v *analysis.Vertex, path nodes.Path, found *analysis.Findings) {
	n := w.node
	for _, problem := range found.Problems {
		w.report.add(v, problem)
	}
	for _, c := range found.Crossings {
		n.addFlow(c.Path[0], Flow{Field: path, Source: c.Path[1:], Pos: w.program.Files.Places.Position(c.Pos)})
	}
	tests := map[*analysis.Vertex][]nodes.Path{}
	for _, u := range found.Uses {
		if u.Test {
			tests[u.Owner] = append(tests[u.Owner], u.Path)
		}
	}
	for _, u := range found.Uses {
		n.uses = append(n.uses, fieldUse{u, path, tests[u.Owner]})
	}
	n.demands = append(n.demands, found.Demands...)
	w.passed, w.caught = appendNew(w.passed, found.Passed), appendNew(w.caught, found.Caught)
}

func appendNew[T comparable](list, more []T) []T {
	for _, element := range more {
		if !slices.Contains(list, element) {
			list = append(list, element)
		}
	}
	return list
}

// waitForField notes the uses of a dynamic field, for completeEdges.
func (w *wiring) waitForField(s dynamicField) {
	for _, u := range s.found.Uses {
		w.dynamicUses = append(w.dynamicUses, fieldUse{Use: u, field: s.path})
	}
}

// checkOwnOutputs reports the inputs that use an output of their own node's kind.
func (w *wiring) checkOwnOutputs() {
	v := w.node.v
	for _, u := range w.node.uses {
		if isCommon(u.field[0]) || u.Owner.Node != v {
			continue
		}
		uses := []analysis.Use{u.Use}
		if u.IsDerived() {
			uses = analysis.Uses(u.Owner, v).Uses
		}
		if i := slices.IndexFunc(uses, func(u analysis.Use) bool { return u.Owner == v && !u.Overridden }); i >= 0 {
			const format = "%s cannot use %s: a node's inputs come before its own outputs"
			w.report.add(v.Nearest(u.field), w.program.Errorf(u.Pos, format, u.field, uses[i]))
		}
	}
}

// assertionsIn returns the assertions in v that use an output. CUE has checked the others.
func (w *wiring) assertionsIn(v *analysis.Vertex, path nodes.Path) []dynamicField {
	var dynamic []dynamicField
	for _, child := range analysis.Assertions(v) {
		if s := newDynamicField(child, data.Below(path, child.Label.Name), w.node.v); s.found.IsDynamic() {
			dynamic = append(dynamic, s)
		}
	}
	return dynamic
}

// addAssertions makes the node wait for, and check, the assertions in one of its fields.
func (w *wiring) addAssertions(v *analysis.Vertex, path nodes.Path) {
	for _, s := range w.assertionsIn(v, path) {
		w.waitForField(s)
		into := &w.node.inputs
		if slices.ContainsFunc(s.found.Uses, func(u analysis.Use) bool { return u.Owner.Node == w.node.v }) {
			into = &w.node.checks
		}
		into.assertions = append(into.assertions, s)
	}
}

// adoptAssertions makes the node check the assertions in the structs that it selects
// from, and the conditions whose failure a default of its own would hide. It does so only
// if it waits for all that they use in any case.
func (w *wiring) adoptAssertions(env *Environment) {
	var dynamic []dynamicField
	for _, v := range w.passed {
		dynamic = append(dynamic, w.assertionsIn(v, v.Path(nil))...)
	}
	for _, v := range w.caught {
		s := newDynamicField(v, v.Path(nil), w.node.v)
		s.mayBeIncomplete = true
		dynamic = append(dynamic, s)
	}
	isForeign := func(u analysis.Use) bool { return !env.waitsFor(w.node, u.Source) }
	for _, s := range dynamic {
		if !slices.ContainsFunc(s.found.Uses, isForeign) {
			w.node.inputs.assertions = append(w.node.inputs.assertions, s)
		}
	}
}

func (w *wiring) addDependsOn() {
	names, _ := w.node.Settings["dependsOn"].([]any)
	for i, entry := range names {
		name, ok := entry.(string)
		if !ok {
			continue
		}
		at, top := w.node.v.Nearest(nodes.Path{"dependsOn", strconv.Itoa(i)}), w.program.Nodes
		if v := top.Find(analysis.Field(name)); v == nil || v.Presence() != analysis.Present {
			w.report.addf(at, "dependsOn: there is no node %q%s", name, analysis.DidYouMean(name, top))
			continue
		}
		w.node.addFlow(name, Flow{Field: nodes.Path{"dependsOn"}, Pos: at.Place()})
	}
}

// completeEdges makes sure that every output that a node uses is an ancestor's. It may
// not be, when it comes through a hidden field that its holder never uses.
func (w *wiring) completeEdges(env *Environment) {
	for _, u := range slices.Concat(w.node.uses, w.dynamicUses) {
		if from := u.Owner.Node; from != w.node.v && !env.waitsFor(w.node, u.Source) {
			flow := Flow{Field: u.field, Source: u.InNode(), Pos: w.program.Files.Places.Position(u.Pos)}
			w.node.addFlow(from.Label.Name, flow)
		}
	}
}
