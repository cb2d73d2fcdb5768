package eval

import (
	"slices"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/cuecontext"
	cueerrors "cuelang.org/go/cue/errors"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A wholeProgram is what CUE makes of the program with no outputs. It has the errors, and
// the static values that nothing blocks.
type wholeProgram struct {
	program  *analysis.Program
	report   *report
	blockers *analysis.Blockers
	// said holds the errors outside the nodes that have been reported. The nodes that
	// refer to such a value repeat its error.
	said map[string]bool
}

// readWhole reports the program's errors, and gives each node its static values and its
// dynamic fields. It returns false if the program does not compile.
func readWhole(p *analysis.Program, r *report, main *build.Instance, wirings []*wiring) bool {
	root := cuecontext.New().BuildInstance(main)
	if main.Err != nil {
		r.errs = compileErrors(p, main.Err)
		return false
	}
	faults := faultsOf(p, root)
	failures := make([]*analysis.Vertex, len(faults))
	for i, f := range faults {
		failures[i] = f.v
	}
	w := &wholeProgram{program: p, report: r, blockers: analysis.NewStaticBlockers(failures), said: map[string]bool{}}
	w.reportFaults(p.Root, faults)

	all := convert.Member(root, "nodes")
	w.checkClauses(p.Root, root)
	w.checkClauses(p.Nodes, all)
	values := w.nodeValues(all)
	for _, wired := range wirings {
		value, ok := values[wired.node.Name]
		if !ok {
			value = convert.Member(all, wired.node.Name)
		}
		w.readNode(wired, value)
	}
	return true
}

// checkClauses reports a clause at the top level, or in nodes, that CUE cannot evaluate.
func (w *wholeProgram) checkClauses(v *analysis.Vertex, value cue.Value) {
	if problem := analysis.ExplainBroken(v); problem != nil && value.Err() != nil && len(w.report.errs) == 0 {
		w.report.add(v, problem)
	}
}

// nodeValues lists the nodes, since CUE looks one up by scanning them all.
func (w *wholeProgram) nodeValues(all cue.Value) map[string]cue.Value {
	values, top := map[string]cue.Value{}, w.program.Nodes
	for it, err := all.Fields(); err == nil && it.Next(); {
		name := it.Selector().Unquoted()
		values[name] = it.Value()
		v := top.Find(analysis.Field(name))
		if (v == nil || v.Presence() != analysis.Present) && len(w.report.errs) == 0 {
			const format = "cannot follow how the node %q is declared; declare it more directly"
			w.report.add(top, w.program.Errorf(it.Value().Pos(), format, name))
		}
	}
	return values
}

func (w *wholeProgram) readNode(wired *wiring, value cue.Value) {
	n := wired.node
	settings := section{static: map[string]any{}}
	n.Settings, n.inputs.static, n.checks.static = settings.static, map[string]any{}, map[string]any{}
	for _, o := range wired.fields {
		reader, name := fieldReader{w, wired, &n.inputs}, o.v.Label.Name
		switch {
		case name == "outputs":
			for _, member := range o.v.Members() {
				wired.waitForField(newDynamicField(member, nodes.Path{name, member.Label.Name}, n.v))
			}
			continue
		case name == "checks":
			reader.into = &n.checks
		case isCommon(name):
			reader.into = &settings
		}
		reader.read(o, nodes.Path{name}, value)
	}
	// A setting that turns out to use an output would otherwise be dropped.
	for _, s := range settings.dynamic {
		if !w.report.covers(s.v) && !w.report.unsound[n.Name] {
			w.report.addf(s.v, neededFirst, s.path, s.found.Uses[0])
		}
	}
	wired.fields = nil
}

// A fieldReader puts some of a node's fields in a section.
type fieldReader struct {
	whole  *wholeProgram
	wiring *wiring
	into   *section
}

func (f fieldReader) read(o *outline, path nodes.Path, parent cue.Value) {
	switch {
	case o.isDynamicField:
		f.addDynamic(newDynamicField(o.v, path, f.wiring.node.v))
	case o.use != nil:
		put(f.into.static, path, emptyLike(o.v, len(o.members)))
		value := convert.Member(parent, o.v.Label.Name)
		for _, member := range o.members {
			f.read(member, data.Below(path, member.v.Label.Name), value)
		}
	case f.whole.blockers.BlocksValue(o.v):
		f.readFromSlice(o.v, path)
	default:
		f.readFromWhole(o.v, path, convert.Member(parent, o.v.Label.Name))
	}
}

func (f fieldReader) addDynamic(s dynamicField) {
	f.into.dynamic = append(f.into.dynamic, s)
	f.wiring.waitForField(s)
}

func (f fieldReader) readFromWhole(v *analysis.Vertex, path nodes.Path, value cue.Value) {
	r := f.whole.report
	plain, err := convert.Data(value)
	switch {
	case err == nil:
		put(f.into.static, path, plain)
	case len(r.errs) == 0 && f.whole.isAnothersError(v, err):
		f.readFromSlice(v, path)
	case value.Exists() || v.Presence() == analysis.Present:
		r.spoil(v)
		var faults []fault
		for _, one := range cueerrors.Errors(err) {
			faults = append(faults, fault{f.whole.program.Locate(one.Path()), one})
		}
		if f.whole.reportFaults(v, faults); len(r.errs) == 0 {
			r.addf(v, "%s: %s", path, diag.Reason(err))
		}
	}
}

func (f fieldReader) readFromSlice(v *analysis.Vertex, path nodes.Path) {
	q := query{dynamicField: newDynamicField(v, path, f.wiring.node.v), optional: v.Presence() != analysis.Present}
	if q.found.IsDynamic() {
		f.addDynamic(q.dynamicField)
		return
	}
	slice := analysis.NewSlice(f.whole.program, nil)
	at := slice.Add(v)
	switch got, r := q.read(convert.Lookup(slice.Build(), at)), f.whole.report; {
	case got.exists:
		put(f.into.static, path, got.data)
	case got.err != nil && !r.covers(v):
		below := pathInSlice(got.err, v)
		r.addf(v.Nearest(below), "%s: %s", slices.Concat(path, below), diag.Reason(got.err))
	case got.err != nil:
		r.spoil(v)
	}
}
