package eval

import (
	"maps"
	"slices"
	"sync"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	// alwaysConfirmed is the size up to which every node is confirmed. One check costs in
	// proportion to the size, so a larger environment gets as many as cost the same in all.
	alwaysConfirmed = 250
	// evaluatedWhole is the size up to which CUE evaluates all the nodes to confirm one.
	evaluatedWhole = 50
)

// A plainProgram is the user's own program, for CUE to evaluate without the analysis.
type plainProgram struct {
	main *build.Instance
	// scope holds the program without outputs, under programName. It is built on first use.
	scope func() (*cue.Context, cue.Value)

	mu sync.Mutex
	// admitted holds the nodes that are confirmed.
	admitted map[*Node]bool
}

const programName = diag.Generated + "program"

func newPlainProgram(main *build.Instance) *plainProgram {
	return &plainProgram{main: main, admitted: map[*Node]bool{}, scope: sync.OnceValues(func() (*cue.Context, cue.Value) {
		ctx := cuecontext.New()
		return ctx, ctx.CompileString("{}").FillPath(cue.MakePath(cue.Str(programName)), ctx.BuildInstance(main))
	})}
}

func (p *plainProgram) admits(n *Node, size int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.admitted) < alwaysConfirmed*alwaysConfirmed/size {
		p.admitted[n] = true
	}
	return p.admitted[n]
}

// whole evaluates the program with one more file.
func (p *plainProgram) whole(provided []ast.Decl) cue.Value {
	program := *p.main
	program.Files = append(slices.Clip(program.Files), &ast.File{Decls: provided})
	return cuecontext.New().BuildInstance(&program)
}

// alone evaluates `(program & provided).nodes[node]`, which spares CUE the other nodes.
func (p *plainProgram) alone(node string, provided []ast.Decl) cue.Value {
	both := &ast.ParenExpr{X: ast.NewBinExpr(token.AND, ast.NewIdent(programName), &ast.StructLit{Elts: provided})}
	x := &ast.IndexExpr{X: ast.NewSel(both, "nodes"), Index: ast.NewString(node)}
	ctx, scope := p.scope()
	return ctx.BuildExpr(x, cue.Scope(scope), cue.ImportPath(p.main.ID()))
}

// Confirm compares a node's inputs and settings with what plain CUE makes of the user's
// program, given the outputs of the node's ancestors. No slice has a part in that. The
// analysis has two: it says which nodes are ancestors and which is each one's schema, and
// where the two differ, whether CUE was blocked.
func (env *Environment) Confirm(n *Node, known Known) []*diag.Error {
	if !env.plain.admits(n, len(env.Nodes)) {
		return nil
	}
	ours, errs := env.Inputs(n, known)
	if len(errs) > 0 {
		return errs
	}
	maps.Copy(ours.Data, n.Settings)
	c := newComparison(n, ours, newSupplier(env, env.ancestry(n, known), nil))
	agreesAlone := func() bool { return c.run(env.plain.alone(n.Name, c.provided())) == nil }
	isLarge := len(env.Nodes) > evaluatedWhole
	if isLarge && agreesAlone() {
		return nil
	}
	// Now and then CUE settles a node alone otherwise than in the whole program, which has
	// the last word. But an error in another node can spread there, and is not this one's.
	root := env.plain.whole(c.provided())
	problem := c.run(convert.Lookup(root, cue.Str("nodes"), cue.Str(n.Name)))
	if problem == nil || !isLarge && root.Validate() != nil && agreesAlone() {
		return nil
	}
	return []*diag.Error{problem}
}

// ancestry limits what is known to the ancestors of a node.
func (env *Environment) ancestry(n *Node, known Known) Known {
	if known.Outputs == nil {
		return known
	}
	isAncestor := map[string]bool{}
	for ancestor := range env.ancestors(n) {
		isAncestor[ancestor.Name] = true
	}
	return Known{Secrets: known.Secrets, Outputs: func(name string) (nodes.Values, bool) {
		if !isAncestor[name] {
			return nodes.Values{}, false
		}
		return known.Outputs(name)
	}}
}
