package eval

import (
	"cmp"
	"slices"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A comparison holds a node's fields against those that plain CUE gives.
type comparison struct {
	program  *analysis.Program
	node     *analysis.Vertex
	ours     nodes.Values
	supplier *supplier
	blockers *analysis.Blockers
}

func newComparison(n *Node, ours nodes.Values, s *supplier) *comparison {
	lacks := func(found *analysis.Findings) bool { return s.anyHits(found, unknownPaths) }
	return &comparison{
		program: s.env.program, node: n.v, ours: ours, supplier: s, blockers: analysis.NewBlockers(lacks),
	}
}

// provided writes the outputs and secrets for plain CUE.
func (c *comparison) provided() []ast.Decl {
	c.program.Lock()
	defer c.program.Unlock()
	return analysis.Provided(c.program, c.supplier.supply)
}

// run reports the first difference, or returns nil. Either value may hold a secret that
// the marks miss, so the message has neither.
func (c *comparison) run(theirs cue.Value) *diag.Error {
	path, differs := c.members(nil, theirs)
	if !differs && theirs.Err() != nil {
		// The error of a member makes the node invalid, and a condition only incomplete.
		differs = c.ours.IsKnown() && !c.isBlocked(nil, theirs.Validate() != nil)
	}
	if !differs {
		return nil
	}
	for i := range path {
		if covers(c.ours.Secret, path[:i]) {
			path = path[:i] // The keys within a secret are secret.
			break
		}
	}
	const format = "%s is not what plain CUE makes of it, so nothing was written; " +
		"look for a mistake in what it refers to, or write it more directly, and please report this"
	c.program.Lock()
	defer c.program.Unlock()
	return inNode(c.program.Errorf(c.node.Nearest(path).Pos(), format, cmp.Or(path.String(), "the node")), c.node)
}

// isBlocked reports whether plain CUE has no answer for a field, or for which members it has.
func (c *comparison) isBlocked(path nodes.Path, forValue bool) bool {
	c.program.Lock()
	defer c.program.Unlock()
	v := c.node.Nearest(path)
	switch {
	case !forValue && len(v.Path(c.node)) == len(path):
		return c.blockers.BlocksShape(v)
	case v != c.node && c.ours.IsKnown() && c.supplier.isUnknown(analysis.Uses(v, c.node)):
		// The field has a value, from an output that is not an ancestor's: an edge is missing.
		return false
	}
	return c.blockers.BlocksValue(v)
}

// field returns the path of a difference at or below a path.
func (c *comparison) field(path nodes.Path, theirs cue.Value) (nodes.Path, bool) {
	if covers(c.ours.Unknown, path) {
		return nil, false
	}
	ours, exists := c.ours.Get(path...)
	if plain, err := convert.Data(theirs); exists && err == nil && data.Equal(ours, plain) {
		return nil, false
	}
	if theirs.Exists() {
		if at, differs := c.members(path, theirs); differs {
			return at, true
		}
	}
	return path, c.ours.IsKnown(path...) && !c.isBlocked(path, true)
}

// members compares the members of a struct or list, and returns the path of a difference.
func (c *comparison) members(path nodes.Path, theirs cue.Value) (nodes.Path, bool) {
	ours, _ := c.ours.Get(path...)
	for _, key := range convert.Keys(ours) {
		if at, differs := c.field(data.Below(path, key), convert.Member(theirs, key)); differs {
			return at, true
		}
	}
	fields, isStruct := ours.(map[string]any)
	theirs, _ = theirs.Default()
	for it, err := theirs.Fields(); isStruct && err == nil && it.Next(); {
		key := it.Selector().Unquoted()
		if _, ok := fields[key]; ok || len(path) == 0 && (key == "outputs" || key == "checks") {
			continue
		}
		if _, differs := c.field(data.Below(path, key), it.Value()); differs {
			return c.spelledOut(data.Below(path, key)), true
		}
	}
	return nil, false
}

// spelledOut shortens the path of a field that only CUE has to what the analysis has seen.
// The rest may come from a secret.
func (c *comparison) spelledOut(path nodes.Path) nodes.Path {
	c.program.Lock()
	defer c.program.Unlock()
	v := c.node.Nearest(path)
	if v != c.node && !slices.Contains(v.Parent.Members(), v) {
		v = v.Parent
	}
	return v.Path(c.node)
}
