package graph

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/ast/astutil"
	"cuelang.org/go/cue/cuecontext"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// evaluate has CUE evaluate the whole program once, with no outputs. That finds
// its errors, and gives every value that uses no output. It reports whether the
// program compiled.
func (l *loader) evaluate(plans []*nodePlan) bool {
	members := make([]*vertex, len(plans))
	for i, plan := range plans {
		members[i] = plan.v
	}
	l.schema.Decls = append(slices.Clip(l.schema.Decls), l.kindsDecl(members))
	astutil.Resolve(l.schema, func(token.Pos, string, ...any) {})
	main := l.sources.main
	main.Files = append(main.Files, l.schema)
	root := cuecontext.New().BuildInstance(main)
	if main.Err != nil {
		l.errs = l.compileErrors(main.Err)
		return false
	}
	l.unsettled = l.unsettled || slices.ContainsFunc(l.choices, func(v *vertex) bool { return len(v.children) > 0 && l.deep(v, nil).isDynamic() })
	l.reportCUE(l.root, root.Validate())

	all := root.LookupPath(cue.MakePath(cue.Str("nodes")))
	values := map[string]cue.Value{}
	for it, err := all.Fields(); err == nil && it.Next(); {
		name := it.Selector().Unquoted()
		values[name] = it.Value()
		if v := l.nodes.find(field(name)); (v == nil || l.presence(v) != present) && len(l.errs) == 0 {
			l.report(l.nodes, l.errorf(it.Value().Pos(), "cannot follow how the node %q is declared; declare it more directly", name))
		}
	}
	for _, plan := range plans {
		value, ok := values[plan.node.Name]
		if !ok {
			value = all.LookupPath(cue.MakePath(cue.Str(plan.node.Name)))
		}
		l.readNode(plan, value)
	}
	return true
}

var notFound = regexp.MustCompile(`reference "(.+)" not found`)

func (l *loader) compileErrors(err error) []*Error {
	errs := l.loadErrors(err)
	for _, e := range errs {
		match := notFound.FindStringSubmatch(e.Message)
		if match == nil {
			continue
		}
		if node := l.nodes.find(field(match[1])); node != nil {
			e.Message += " (did you mean nodes." + match[1] + "?)"
		} else {
			e.Message += cmp.Or(l.didYouMean(match[1], l.nodes), l.didYouMean(match[1], l.root))
		}
	}
	return errs
}

// reportCUE reports CUE's errors, one for each field. It leaves out those of
// values that use an output, which may come of a default standing in for it.
func (l *loader) reportCUE(fallback *vertex, err error) {
	var order []*vertex
	byField := map[*vertex]cueerrors.Error{}
	for _, one := range cueerrors.Errors(err) {
		v := l.locate(one.Path())
		if v == l.root || fallback != l.root && v.node == nil && !l.isFaulty(v) {
			v = fallback
		}
		if byField[v] == nil {
			order = append(order, v)
		}
		byField[v] = cueerrors.Append(byField[v], one)
	}
	outside := slices.DeleteFunc(slices.Clone(order), func(v *vertex) bool { return v.node != nil })
	order = append(outside, slices.DeleteFunc(order, func(v *vertex) bool { return v.node == nil })...)
	for _, v := range order {
		err := byField[v]
		if l.isFaulty(v) {
			continue
		}
		if fallback == l.root && v != l.root && l.mayPass(v, err) {
			l.unsettled = true
			continue
		}
		e := l.errorf(v.pos(), "%s", cueMessage(err))
		if v.node != nil {
			l.unsound[v.node.label.name] = true
		}
		if l.isRepeat(v, err) {
			continue
		}
		if path := v.path(v.node); len(path) > 0 {
			e.Message = path.String() + ": " + e.Message
		}
		for _, pos := range usersPositions(cueerrors.Errors(err)[len(cueerrors.Errors(err))-1]) {
			if at := l.position(pos); (at.File != e.Pos.File || at.Line != e.Pos.Line) && !strings.Contains(e.Message, "(see ") {
				e.Message += " (see " + at.String() + ")"
			}
		}
		l.report(v, e)
	}
}

// isRepeat reports whether an error only passes on that of a value outside the nodes.
func (l *loader) isRepeat(v *vertex, err error) bool {
	for _, pos := range usersPositions(err) {
		key := fmt.Sprint(pos, cueMessage(err))
		if l.said[key] {
			return true
		}
		l.said[key] = v.node == nil
	}
	return false
}

// isFaulty reports whether v, a parent or a member has had its error.
func (l *loader) isFaulty(v *vertex) bool {
	for up := v; up != l.root && up != nil; up = up.parent {
		if l.faulty[up] {
			return true
		}
	}
	return v != l.root && v.expansion != nil && slices.ContainsFunc(v.children, func(child *vertex) bool { return l.faulty[child] })
}

// mayPass reports whether an error may go away once outputs are known.
func (l *loader) mayPass(v *vertex, err error) bool {
	text := cueMessage(err)
	if v.role != ordinary || strings.Contains(text, "not allowed") && l.presence(v) == present {
		return false
	}
	if !l.deep(v, nil).isDynamic() {
		program := l.newLifter(nil)
		return l.unsettled && program.evaluate(program.reference(v)).Validate() == nil
	}
	// A clash between what is written out stays, whatever the outputs.
	isClash := strings.Contains(text, "mismatched types") || strings.Contains(text, "incompatible list")
	return !isClash || l.shape(v, nil).isDynamic() && !isWrittenClash(v)
}

// isWrittenClash reports whether a string is written where a struct or list must be.
func isWrittenClash(v *vertex) bool {
	has := func(is func(conjunct) bool) bool {
		return slices.ContainsFunc(v.parts, func(p conjunct) bool { return len(p.guards) == 0 && is(p) })
	}
	return has(conjunct.isContainer) && has(func(p conjunct) bool { _, ok := p.expr.(*ast.Interpolation); return ok })
}

// locate returns the vertex at, or nearest above, the path of a CUE error.
func (l *loader) locate(path []string) *vertex {
	v := l.root
	for _, text := range path {
		at := identLabel(text, l.sources.main)
		if name, err := strconv.Unquote(text); err == nil {
			at = field(name)
		} else if _, err := strconv.Atoi(text); err == nil {
			at.class = element
		}
		if l.expand(v); v.find(at) == nil && !v.isOpen() || text == schemaField {
			break
		}
		v = l.slot(v, at)
	}
	return v
}

// liftedPath gives the path of an error below the lifted vertex v.
func liftedPath(err error, v *vertex) nodes.Path {
	var path nodes.Path
	for _, text := range cueerrors.Path(err) {
		if name, err := strconv.Unquote(text); err == nil {
			text = name
		}
		path = append(path, text)
	}
	if len(path) > 0 {
		path = path[1:]
	}
	if len(path) > 0 && path[0] == v.label.name && v.find(field(path[0])) == nil {
		path = path[1:]
	}
	return path
}

// readNode takes a node's static values from the whole program.
func (l *loader) readNode(plan *nodePlan, value cue.Value) {
	common := section{static: map[string]any{}}
	plan.inputs.static, plan.checks.static = map[string]any{}, map[string]any{}
	for _, o := range plan.fields {
		into, name := &plan.inputs, o.v.label.name
		switch {
		case name == "outputs":
			for _, member := range l.members(o.v) {
				l.addSite(plan, &section{}, site{member, nodes.Path{name, member.label.name}, l.deep(member, plan.v)})
			}
			continue
		case name == "checks":
			into = &plan.checks
		case isCommon(name):
			into = &common
		}
		l.readField(plan, into, o, nodes.Path{name}, value)
	}
	plan.fields = nil
	l.readCommon(plan, common.static)
}

func (l *loader) readField(plan *nodePlan, into *section, o *outline, path nodes.Path, parent cue.Value) {
	if o.isSite {
		l.addSite(plan, into, site{o.v, path, l.deep(o.v, plan.v)})
		return
	}
	if o.first == nil && l.unsettled {
		l.liftField(plan, into, o.v, path)
		return
	}
	selector := cue.Str(o.v.label.name)
	if o.v.label.class == element {
		i, _ := strconv.Atoi(o.v.label.name)
		selector = cue.Index(i)
	}
	parent, _ = parent.Default()
	value := parent.LookupPath(cue.MakePath(selector))
	if o.first != nil {
		put(into.static, path, emptyLike(o.v, len(o.members)))
		for _, member := range o.members {
			l.readField(plan, into, member, data.Below(path, member.v.label.name), value)
		}
		return
	}
	plain, err := export(value)
	switch {
	case err == nil:
		put(into.static, path, plain)
	case value.Exists() || l.presence(o.v) == present:
		l.unsound[plan.node.Name] = true
		before := len(l.errs)
		if l.reportCUE(o.v, err); before == 0 && len(l.errs) == 0 {
			l.reportf(o.v, "%s: %s", path, cueMessage(err))
		}
	}
}

func (l *loader) addSite(plan *nodePlan, into *section, s site) {
	into.sites = append(into.sites, s)
	for _, u := range s.found.uses {
		plan.lifted = append(plan.lifted, fieldUse{u, s.path})
	}
}

// liftField reads a static field without the whole program. There, CUE gives up on
// a struct with an undecided part, or takes a default for a reference through it.
func (l *loader) liftField(plan *nodePlan, into *section, v *vertex, path nodes.Path) {
	if l.presence(v) == present && l.hasFixedShape(v) && !slices.ContainsFunc(v.parts, conjunct.isValidator) && len(v.pending) == 0 {
		members := l.members(v)
		put(into.static, path, emptyLike(v, len(members)))
		for _, member := range members {
			l.liftField(plan, into, member, data.Below(path, member.label.name))
		}
		return
	}
	p := piece{site: site{v, path, l.deep(v, plan.v)}, optional: l.presence(v) != present}
	if p.found.isDynamic() {
		l.addSite(plan, into, p.site)
		return
	}
	if len(v.parts) == 1 && !p.optional {
		if value, ok := l.quickValue(v.parts[0].closure); ok && v.parts[0].source == nil {
			put(into.static, path, value)
			return
		}
	}
	program := l.newLifter(nil)
	p.at = program.result(program.container(&p))
	switch value, exists, err := p.read(program.build()); {
	case exists:
		put(into.static, path, value)
	case err != nil && !l.isFaulty(v):
		below := liftedPath(err, v)
		l.reportf(v.nearest(below), "%s: %s", slices.Concat(path, below), cueMessage(err))
	case err != nil:
		l.unsound[plan.node.Name] = true
	}
}

func emptyLike(v *vertex, length int) any {
	if slices.ContainsFunc(v.parts, conjunct.isList) {
		return make([]any, length)
	}
	return map[string]any{}
}

func (l *loader) readCommon(plan *nodePlan, fields map[string]any) {
	n := plan.node
	n.Group, _ = fields["group"].(string)
	n.Protect, _ = fields["protect"].(bool)
	n.OnDelete, _ = fields["onDelete"].(string)
	n.MovedFrom, _ = fields["movedFrom"].(string)
	for _, name := range []string{"group", "movedFrom"} {
		if fields[name] == "" {
			l.reportf(plan.v.find(field(name)), "%s is empty; leave it out", name)
		}
	}
	n.Timeout = l.duration(plan.v, "timeout", fields, time.Nanosecond)
	n.Soak = l.duration(plan.v, "soak", fields, 0)
	after, _ := fields["dependsOn"].([]any)
	for i, from := range after {
		name, ok := from.(string)
		if !ok {
			continue
		}
		at := plan.v.nearest(nodes.Path{"dependsOn", strconv.Itoa(i)})
		if v := l.nodes.find(field(name)); v == nil || l.presence(v) != present {
			l.reportf(at, "dependsOn: there is no node %q%s", name, l.didYouMean(name, l.nodes))
			continue
		}
		n.addFlow(name, Flow{Field: nodes.Path{"dependsOn"}, Pos: l.place(at)})
	}
}

func (l *loader) duration(node *vertex, name string, fields map[string]any, least time.Duration) time.Duration {
	text, ok := fields[name].(string)
	if !ok {
		return 0
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		l.reportf(node.find(field(name)), `%s: %q is not a duration such as "90s", "20m" or "1h30m"`, name, text)
	} else if d < least {
		l.reportf(node.find(field(name)), "%s: %q is too short", name, text)
	}
	return d
}
