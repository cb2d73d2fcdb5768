package analysis

import (
	"slices"
	"sync"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/cue/source"
)

// The limits, which docs/environment.md states. Beyond one, the analysis panics with a *diag.Error.
const (
	maxNodes  = 20_000
	maxValues = 2_000_000
	maxDepth  = 400
)

// A Program is the structure of an environment, as far as it has been looked at.
type Program struct {
	// The lock guards the program and all its vertices.
	sync.Mutex
	Files *source.Files
	// Root is the top level, and Nodes its field nodes.
	Root, Nodes *Vertex

	// kinds is the schemas' #Kinds, and kindOf the kind that each node names.
	kinds  *Vertex
	kindOf map[*Vertex]string

	packages map[*build.Instance]*Vertex
	// fileOf gives the file that a struct literal was made of.
	fileOf map[*ast.StructLit]*ast.File
	// anonymous holds the vertices of expressions that are not fields.
	anonymous map[closure]*Vertex
	decider   *decider

	// generation rises when a vertex changes after a decision has read it.
	generation int
	// vertices and groups count those made so far.
	vertices, groups int

	// placed holds the placed vertices. hasFollowedNodes is set once the references of
	// all the nodes have been followed, which it takes to find one.
	placed           []*Vertex
	hasFollowedNodes bool
	// closed holds the vertices that have a closed struct of the user's, perhaps twice.
	closed []*Vertex
	// opened records the fields that MakeRoom has added to the user's structs.
	opened map[opening]bool
	// noExtras stays empty.
	noExtras extras
}

// New starts the analysis of an environment.
func New(files *source.Files) *Program {
	p := &Program{
		Files:     files,
		kindOf:    map[*Vertex]string{},
		packages:  map[*build.Instance]*Vertex{},
		fileOf:    map[*ast.StructLit]*ast.File{},
		anonymous: map[closure]*Vertex{},
		opened:    map[opening]bool{},
	}
	p.decider = newDecider(p)
	p.Root = p.packageVertex(files.Main)
	p.Root.Role = RoleRoot
	schemas := p.fileConjunct(files.Schemas, &frame{program: p, pkg: files.Main, schema: true})
	p.Root.conjuncts = append(p.Root.conjuncts, schemas)
	p.Root.start()
	p.Nodes = p.Root.slot(Field("nodes"))
	p.kinds = p.Root.slot(identLabel(source.SchemaField, files.Main)).Child(identLabel("#Kinds", nil))
	p.kinds.expand()
	p.Root.Force()
	return p
}

// Errorf returns an error at a position.
func (p *Program) Errorf(pos token.Pos, format string, args ...any) *diag.Error {
	return p.Files.Places.Errorf(pos, format, args...)
}

// Locate returns the vertex at, or nearest above, the path of an error in the whole program.
func (p *Program) Locate(path []string) *Vertex {
	v := p.Root
	for _, text := range path {
		at := pathLabel(text, p.Files.Main)
		if v.expand(); v.Find(at) == nil && !v.IsOpen() || text == source.SchemaField {
			break
		}
		v = v.slot(at)
	}
	return v
}

func (p *Program) newVertex(depth int16, at func() token.Pos) *Vertex {
	if p.vertices++; p.vertices > maxValues {
		panic(p.Errorf(at(), "the environment has more than %d values, which is the limit", maxValues))
	}
	if depth > maxDepth {
		panic(p.Errorf(at(), "this value contains itself, or nests more than %d levels deep", maxDepth))
	}
	return &Vertex{program: p, depth: depth}
}

func (p *Program) newGroup() int32 {
	p.groups++
	return int32(p.groups)
}

func (p *Program) packageVertex(pkg *build.Instance) *Vertex {
	if v := p.packages[pkg]; v != nil {
		return v
	}
	v := &Vertex{program: p, Role: RolePackage}
	for _, file := range pkg.Files {
		v.conjuncts = append(v.conjuncts, p.fileConjunct(file, &frame{program: p, pkg: pkg}))
	}
	// What one file embeds leaves room for the fields of the others.
	if slices.ContainsFunc(pkg.Files, func(f *ast.File) bool { return slices.ContainsFunc(f.Decls, isEmbedding) }) {
		group := p.newGroup()
		for i := range v.conjuncts {
			v.conjuncts[i].group = group
		}
	}
	p.packages[pkg] = v
	return v
}

func (p *Program) fileConjunct(file *ast.File, env *frame) conjunct {
	lit := &ast.StructLit{Elts: file.Decls}
	p.fileOf[lit] = file
	return conjunct{closure: closure{lit, env}}
}

// topFrame is a scope for syntax that refers to nothing.
func (p *Program) topFrame() *frame { return p.Root.conjuncts[0].env }

func all[T any](list []T, is func(T) bool) bool {
	return !slices.ContainsFunc(list, func(element T) bool { return !is(element) })
}
