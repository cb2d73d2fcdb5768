package graph

import (
	"encoding/json"
	"slices"
	"strconv"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A program evaluates some pieces of an evaluation.
type program struct {
	*evaluation
	pieces []*piece
	lifter *lifter
	// secret is set once a secret is in the program, and with it in CUE's messages.
	secret bool

	// The lifter follows references by itself, so it checks the analysis. A stray
	// is an output that it met and that no piece was found to use. Usually that is
	// an unused corner of a template. To be sure, the pieces are evaluated without
	// the strays, and again, in probe, with made-up ones that must change nothing.
	strays []use
	probe  *lifter
}

// programs keeps secret pieces apart, so that the others' errors can be shown.
func (e *evaluation) programs() []*program {
	public, secret := &program{evaluation: e}, &program{evaluation: e, secret: true}
	for _, p := range e.pieces {
		if e.anyHits(p.found, secretPaths) {
			secret.pieces = append(secret.pieces, p)
		} else {
			public.pieces = append(public.pieces, p)
		}
	}
	programs := slices.DeleteFunc([]*program{public, secret}, func(p *program) bool { return len(p.pieces) == 0 })
	for _, p := range programs {
		if p.lifter = p.lift(nil); len(p.strays) > 0 {
			p.probe = p.lift(ast.NewString(generated))
		}
	}
	return programs
}

func (p *program) lift(stray ast.Expr) *lifter {
	used := map[*vertex][]nodes.Path{}
	for _, piece := range p.pieces {
		for _, u := range piece.found.uses {
			used[u.owner] = append(used[u.owner], u.path)
		}
	}
	l := p.a.newLifter(func(owner *vertex, path nodes.Path) ast.Expr {
		if !slices.ContainsFunc(used[owner], path.Overlaps) {
			if len(path) == 0 && owner.role == roleNode {
				return nil
			}
			p.strays = append(p.strays, use{owner: owner, path: path})
			return stray
		}
		p.secret = p.secret || p.provided(owner).IsSecret(path...)
		return p.supply(owner, path)
	})
	for i, piece := range p.pieces {
		name := generated + "result" + strconv.Itoa(i)
		piece.at = cue.MakePath(cue.Str(name))
		l.declare(name, l.container(piece))
	}
	return l
}

// container returns a struct or list that has the piece under its label, if it exists.
func (l *lifter) container(p *piece) ast.Expr {
	x := l.reference(p.v)
	if selected, ok := x.(*ast.IndexExpr); ok {
		return selected.X
	}
	return ast.NewStruct(&ast.Field{Label: stringLabel(p.v.label.name), Value: x})
}

// read returns a piece's value, and whether there is one.
func (p *piece) read(root cue.Value) (value any, exists bool, err error) {
	container, _ := lookup(root, p.at).Default()
	selector := cue.Str(p.v.label.name)
	if i, ok := smallInt(json.Number(p.v.label.name)); ok && container.IncompleteKind() == cue.ListKind {
		selector = cue.Index(int(i))
	}
	v := container.LookupPath(cue.MakePath(selector))
	if !v.Exists() {
		if err := container.Err(); err != nil || p.optional {
			return nil, false, err
		}
	}
	if p.assertion {
		return nil, false, v.Validate()
	}
	value, err = export(v)
	return value, err == nil, err
}

func (p *program) run() {
	root := p.lifter.build()
	var probed cue.Value
	if p.probe != nil {
		probed = p.probe.build()
	}
	for _, piece := range p.pieces {
		value, exists, err := piece.read(root)
		if p.probe != nil {
			if other, otherExists, otherErr := piece.read(probed); otherErr == nil && !piece.assertion && (exists != otherExists || !data.Equal(value, other)) {
				p.fail(piece.v, nil, "%s depends on %s in a way that its edges miss; refer to that output more directly", piece.path, p.strays[0])
				continue
			}
		}
		switch {
		case exists:
			put(p.values.Data, piece.path, value)
		case err == nil && piece.mandatory:
			p.fail(piece.v, nil, "%s is required, and its condition does not hold", piece.path)
		case err == nil:
		case piece.tentative:
			p.values.Unknown = append(p.values.Unknown, piece.path)
		case p.secret:
			p.fail(piece.v, nil, "%s does not evaluate, or breaks a constraint; the reason is withheld because it involves a secret", piece.path)
		default:
			var below nodes.Path
			p.locked(func() { below = liftedPath(err, piece.v) })
			p.fail(piece.v, below, "%s: %s", slices.Concat(piece.path, below), cueMessage(err))
		}
	}
}

func (p *program) fail(v *vertex, below nodes.Path, format string, args ...any) {
	p.locked(func() { p.errs = append(p.errs, p.a.errorf(v.nearest(below).pos(), format, args...).in(p.plan.v)) })
}
