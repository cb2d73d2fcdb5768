package eval

import (
	"slices"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/nodes"
)

// A report gathers the problems that loading finds.
type report struct {
	program *analysis.Program
	errs    []*diag.Error
	// faulty holds the vertices that have an error, so that CUE's is not added.
	faulty map[*analysis.Vertex]bool
	// unsound holds the names of the nodes that have an error.
	unsound map[string]bool
}

func newReport(p *analysis.Program) *report {
	return &report{program: p, faulty: map[*analysis.Vertex]bool{}, unsound: map[string]bool{}}
}

// add records a problem with a vertex.
func (r *report) add(v *analysis.Vertex, e *diag.Error) {
	r.faulty[v] = true
	r.spoil(v)
	if e.Pos.File == "" {
		e.Pos = v.Place()
	}
	r.errs = append(r.errs, inNode(e, v.Node))
}

func (r *report) addf(v *analysis.Vertex, format string, args ...any) {
	r.add(v, r.program.Errorf(v.Pos(), format, args...))
}

// spoil marks the node of v, if it has one, as unsound.
func (r *report) spoil(v *analysis.Vertex) {
	if v.Node != nil {
		r.unsound[v.Node.Label.Name] = true
	}
}

// covers reports whether v, a parent or a member has had its error.
func (r *report) covers(v *analysis.Vertex) bool {
	root := r.program.Root
	for up := v; up != root && up != nil; up = up.Parent {
		if r.faulty[up] {
			return true
		}
	}
	return v != root && slices.ContainsFunc(v.Children(), func(child *analysis.Vertex) bool { return r.faulty[child] })
}

// inNode returns an error that names the node that it is about.
func inNode(e *diag.Error, node *analysis.Vertex) *diag.Error {
	named := *e
	if node != nil {
		named.Node = node.Label.Name
	}
	return &named
}

// pathInSlice gives the path of an error below a vertex that was evaluated in a slice.
func pathInSlice(err error, v *analysis.Vertex) nodes.Path {
	path := diag.Labels(err)
	if len(path) > 0 {
		path = path[1:]
	}
	// A slice may wrap v in a struct, under its own label.
	if len(path) > 0 && path[0] == v.Label.Name && v.Find(analysis.Field(path[0])) == nil {
		path = path[1:]
	}
	return path
}
