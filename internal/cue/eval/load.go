// Package eval checks an environment against the schemas, and gives its nodes' fields
// their values. Package analysis has the glossary.
//
// A [Loader] wires each node: it finds the node's edges, and divides its fields into
// static values and dynamic fields. A dynamic field is the smallest field that uses an
// output and can be evaluated alone: in vars: {id: nodes.vpc.outputs.id, size: 3} it is
// vars.id. CUE then evaluates the whole program once, for its errors and the static
// values. An [Environment] fills the dynamic fields on request, from slices, and confirms
// the result with plain CUE.
package eval

import (
	"encoding/json"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/cue/source"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Loader builds an Environment, and gathers what is wrong with it. Its methods panic
// with a *diag.Error beyond a limit.
type Loader struct {
	program *analysis.Program
	report  *report
}

// NewLoader starts on files that have been read.
func NewLoader(files *source.Files) *Loader {
	p := analysis.New(files)
	return &Loader{program: p, report: newReport(p)}
}

// Errors returns the problems so far.
func (l *Loader) Errors() []*diag.Error { return l.report.errs }

// IsSound reports whether no problem so far is in a node.
func (l *Loader) IsSound(node string) bool { return !l.report.unsound[node] }

// Reportf records a problem with the field at, or nearest above, a path from the top level.
func (l *Loader) Reportf(path nodes.Path, format string, args ...any) {
	l.report.addf(l.program.Root.Nearest(path), format, args...)
}

// HasProblem reports whether one has been recorded at a path, above it or just below it.
func (l *Loader) HasProblem(path ...string) bool { return l.report.covers(l.at(path)) }

// Position returns the place that is nearest to a path from the top level.
func (l *Loader) Position(path nodes.Path) diag.Position { return l.program.Root.Nearest(path).Place() }

// Has reports whether the file declares the field at a path.
func (l *Loader) Has(path ...string) bool { return l.at(path).Presence() != analysis.Absent }

func (l *Loader) at(path nodes.Path) *analysis.Vertex {
	v := l.program.Root
	for _, name := range path {
		v = v.Child(analysis.Field(name))
	}
	return v
}

// Decode reads a field that must be known from the start, by its JSON tags, and reports
// whether it is there and sound.
func (l *Loader) Decode(into any, path ...string) bool {
	v, r := l.at(path), l.report
	if v.Presence() == analysis.Absent {
		return false
	}
	before := len(r.errs)
	checkTree(r, v)
	found := analysis.Uses(v, nil)
	for _, problem := range found.Problems {
		r.add(v, problem)
	}
	if found.IsDynamic() {
		r.add(v, l.program.Errorf(found.Uses[0].Pos, neededFirst, v.Path(nil), found.Uses[0]))
	}
	if len(r.errs) > before {
		return false
	}
	value, err := convert.Data(analysis.Value(v))
	if err != nil {
		at := v.Nearest(pathInSlice(err, v))
		r.addf(at, "%s: %s", at.Path(nil), diag.Reason(err))
		return false
	}
	if err := json.Unmarshal([]byte(data.Text(value)), into); err != nil {
		r.addf(v, "%s holds a number that is too large", v.Path(nil))
		return false
	}
	return true
}

const neededFirst = "%s cannot use %s, since it is needed before anything runs"

// Secrets returns the names of the secrets that have the right fields, and reports the others.
func (l *Loader) Secrets() []string {
	if !l.Has("secrets") {
		return nil
	}
	secrets, r := l.at(nodes.Path{"secrets"}), l.report
	members, ok := analysis.Iterate(secrets)
	if !ok {
		r.add(secrets, analysis.ExplainMembers(secrets, "which secrets exist", "declare them always"))
	}
	var names []string
	for _, v := range members {
		if v.Force(); !analysis.HasFixedShape(v) {
			// Whatever is there may be the secret itself, so CUE's message is not shown.
			r.addf(v, "%s must name a source, such as {env: VARIABLE} or {file: PATH}", v.Path(nil))
			continue
		}
		checkFields(r, v, v.Members())
		if value := v.Child(analysis.Field("value")); analysis.IsAssigned(value) {
			r.addf(value, "%s is read from its source, and cannot be set", value.Path(nil))
		}
		names = append(names, v.Label.Name)
	}
	return names
}

// Environment loads the nodes, sound or not. It returns nil if it cannot tell which they are.
func (l *Loader) Environment() *Environment {
	p, r := l.program, l.report
	members, ok := l.nodeSet()
	if !ok {
		return nil
	}
	env := &Environment{program: p, byName: map[string]*Node{}, derivations: map[*analysis.Vertex]*derivation{}}
	wirings := make([]*wiring, len(members))
	for i, v := range members {
		wirings[i] = wire(p, r, v)
		env.Nodes = append(env.Nodes, wirings[i].node)
		env.byName[v.Label.Name] = wirings[i].node
	}
	if unstable := analysis.Unstable(p); len(unstable) > 0 {
		r.errs = append(r.errs, unstable...)
		return nil
	}
	checkClosedness(p, r)
	env.plain = newPlainProgram(analysis.Whole(p, members))
	if !readWhole(p, r, env.plain.main, wirings) {
		return nil
	}
	for _, w := range wirings {
		w.addDependsOn()
	}
	for _, w := range wirings {
		w.completeEdges(env)
	}
	for _, w := range wirings {
		w.adoptAssertions(env)
	}
	collectWanted(env.Nodes)
	if l.Has("secrets") {
		collectSecrets(env.Nodes)
	}
	return env
}

// nodeSet returns the nodes, which no output may have a say in.
func (l *Loader) nodeSet() ([]*analysis.Vertex, bool) {
	top := l.program.Nodes
	if top.Presence() == analysis.Absent {
		l.report.addf(l.program.Root, "the top-level field nodes is missing; an empty environment says nodes: {}")
		return nil, false
	}
	if members, ok := analysis.Iterate(top); ok && !top.IsList() {
		return members, true
	}
	const advice = "declare the node always, and put the condition or loop inside one of its fields"
	l.report.add(top, analysis.ExplainMembers(top, "which nodes exist", advice))
	return nil, false
}
