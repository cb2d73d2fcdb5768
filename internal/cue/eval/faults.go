package eval

import (
	"cmp"
	"fmt"
	"slices"

	"cuelang.org/go/cue"
	cueerrors "cuelang.org/go/cue/errors"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/cue/source"
)

// A fault is one of the whole program's errors, and the vertex that has it.
type fault struct {
	v   *analysis.Vertex
	err cueerrors.Error
}

func compileErrors(p *analysis.Program, err error) []*diag.Error {
	errs := p.Files.Places.FromCUE(err)
	for _, e := range errs {
		switch name := diag.UnknownName(e.Message); {
		case name == "":
		case p.Nodes.Find(analysis.Field(name)) != nil:
			e.Message += " (did you mean nodes." + name + "?)"
		default:
			e.Message += cmp.Or(analysis.DidYouMean(name, p.Nodes), analysis.DidYouMean(name, p.Root))
		}
	}
	return errs
}

// faultsOf finds the vertices of the whole program's errors. One within a builtin may have
// a path that starts in its argument, as x.age does in a comparator. That is left out, and
// a field that has it reports it when it is read.
func faultsOf(p *analysis.Program, root cue.Value) []fault {
	var faults []fault
	for _, one := range cueerrors.Errors(root.Validate()) {
		v, labels := p.Locate(one.Path()), diag.Labels(one)
		if v.Role != analysis.Ordinary && diag.IsInCall(one) {
			continue
		}
		if len(labels) > 0 && labels[0] != "nodes" && labels[0] != source.SchemaField {
			if top := convert.Member(root, labels[0]); v == p.Root || top.Exists() && top.Validate() == nil {
				continue
			}
		}
		faults = append(faults, fault{v, one})
	}
	return faults
}

// reportFaults reports one error for each field, those outside the nodes first. With a
// field for within, they are the errors of reading that field.
func (w *wholeProgram) reportFaults(within *analysis.Vertex, faults []fault) {
	root := w.program.Root
	var outside, inside []*analysis.Vertex
	byField := map[*analysis.Vertex]cueerrors.Error{}
	for _, f := range faults {
		v := f.v
		if v == root || within != root && v.Node == nil && !w.report.covers(v) {
			v = within
		}
		if byField[v] == nil && v.Node == nil {
			outside = append(outside, v)
		} else if byField[v] == nil {
			inside = append(inside, v)
		}
		byField[v] = cueerrors.Append(byField[v], f.err)
	}
	for _, v := range slices.Concat(outside, inside) {
		if err := byField[v]; !w.report.covers(v) && (within != root || !w.mayPass(v, err)) {
			w.reportFault(v, err)
		}
	}
}

func (w *wholeProgram) reportFault(v *analysis.Vertex, err error) {
	if w.report.spoil(v); w.isRepeat(v, err) {
		return
	}
	e := w.program.Errorf(v.Pos(), "%s", diag.Reason(err))
	if path := v.Path(v.Node); len(path) > 0 {
		e.Message = path.String() + ": " + e.Message
	}
	all := cueerrors.Errors(err)
	for _, pos := range diag.UsersPositions(all[len(all)-1]) {
		if at := w.program.Files.Places.Position(pos); at.File != e.Pos.File || at.Line != e.Pos.Line {
			e.Message += " (see " + at.String() + ")"
			break
		}
	}
	w.report.add(v, e)
}

// isRepeat reports whether an error only passes on that of a value outside the nodes.
func (w *wholeProgram) isRepeat(v *analysis.Vertex, err error) bool {
	for _, pos := range diag.UsersPositions(err) {
		key := fmt.Sprint(pos, diag.Reason(err))
		if w.said[key] {
			return true
		}
		w.said[key] = v.Node == nil
	}
	return false
}

// mayPass reports whether an error may go away once outputs are known. It may come of a
// default that stands in for one.
func (w *wholeProgram) mayPass(v *analysis.Vertex, err error) bool {
	switch {
	case v.Role != analysis.Ordinary && v.Role != analysis.RoleNode:
		return false
	case diag.IsNotAllowed(err) && v.Presence() == analysis.Present && analysis.IsClosed(v.Parent):
		return false
	case v.Role == analysis.RoleNode:
		return w.blockers.BlocksShape(v) && analysis.ShapeUses(v, nil).IsDynamic()
	case !analysis.ErrorUses(v).IsDynamic():
		return w.blockers.BlocksValue(v) && analysis.Value(v).Validate() == nil
	}
	// A clash between what is written out stays, whatever the outputs.
	return !diag.IsTypeClash(err) || analysis.ShapeUses(v, nil).IsDynamic() && !analysis.IsWrittenClash(v)
}

// isAnothersError reports whether the error of a static field lies outside it, and its
// slice has none.
func (w *wholeProgram) isAnothersError(v *analysis.Vertex, err error) bool {
	for up := w.program.Locate(cueerrors.Path(err)); up != nil; up = up.Parent {
		if up == v {
			return false
		}
	}
	_, err = convert.Data(analysis.Value(v))
	return err == nil
}
