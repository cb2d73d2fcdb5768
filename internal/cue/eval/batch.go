package eval

import (
	"fmt"
	"slices"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A query is a dynamic field for CUE to evaluate.
type query struct {
	dynamicField
	// optional is set when the field may turn out not to exist, and mandatory when it must.
	optional, mandatory bool
	// tentative is set when it is unknown, unless the file alone makes it concrete.
	tentative bool
	// assertion is set when it need only be free of errors.
	assertion bool
	// binary is a secret that it uses and that is not UTF-8, if there is one.
	binary *analysis.Source
}

// An answer is what CUE makes of a query.
type answer struct {
	exists bool
	value  cue.Value
	data   any
	err    error
}

// read finds the answer in the struct or list that analysis.Slice.Add has made.
func (q query) read(container cue.Value) answer {
	container, _ = container.Default()
	v, around := convert.Member(container, q.v.Label.Name), container.Err()
	switch {
	case q.mayBeIncomplete:
		return answer{err: container.Validate()}
	case !v.Exists() && (around != nil || q.optional):
		return answer{err: around}
	case around != nil && v.Err() == nil:
		// A condition has failed. The field's default must not stand in for what it would set.
		return answer{err: around}
	case q.assertion:
		return answer{err: v.Validate()}
	case q.binary != nil && holdsRawBytes(v):
		return answer{err: errRawBytes}
	}
	plain, err := convert.Data(v)
	return answer{exists: err == nil, value: v, data: plain, err: err}
}

func (a answer) agrees(b answer) bool { return a.exists == b.exists && data.Equal(a.data, b.data) }

// A batch is some queries of an evaluation, which one slice answers.
type batch struct {
	evaluation *evaluation
	queries    []query
	// secret is set once a secret is in the slice, and with it in CUE's messages.
	secret bool
	main   *variant

	// A slice follows references by itself, so it checks the findings. unexpected holds
	// the outputs that it met and that no query was found to use. Usually they are in an
	// unused corner of a template. To be sure, main is made without them, and probe with
	// made-up ones, which must change nothing.
	unexpected []analysis.Source
	probe      *variant
	// lossless is main, but fails where a binary secret would be altered.
	lossless *variant
}

// A variant is one slice for a batch's queries.
type variant struct {
	slice *analysis.Slice
	// at holds the field of each query.
	at []cue.Selector
}

func (v *variant) answers(queries []query) []answer {
	if v == nil {
		return nil
	}
	root, answers := v.slice.Build(), make([]answer, len(queries))
	for i, q := range queries {
		answers[i] = q.read(convert.Lookup(root, v.at[i]))
	}
	return answers
}

// newBatches keeps the secret queries apart, so that the others' errors can be shown.
func newBatches(e *evaluation) []*batch {
	public, secret := &batch{evaluation: e}, &batch{evaluation: e, secret: true}
	for _, q := range e.queries {
		if e.supplier.anyHits(q.found, secretPaths) {
			secret.queries = append(secret.queries, q)
		} else {
			public.queries = append(public.queries, q)
		}
	}
	batches := slices.DeleteFunc([]*batch{public, secret}, func(b *batch) bool { return len(b.queries) == 0 })
	for _, b := range batches {
		if b.main = b.newVariant(nil, false); len(b.unexpected) > 0 {
			b.probe = b.newVariant(ast.NewString(diag.Generated), false)
		}
		if slices.ContainsFunc(b.queries, func(q query) bool { return q.binary != nil }) {
			b.lossless = b.newVariant(nil, true)
		}
	}
	return batches
}

// newVariant slices the queries, with madeUp for each unexpected output.
func (b *batch) newVariant(madeUp ast.Expr, keepsBytes bool) *variant {
	used, supplier := map[*analysis.Vertex][]nodes.Path{}, b.evaluation.supplier
	for _, q := range b.queries {
		for _, u := range q.found.Uses {
			used[u.Owner] = append(used[u.Owner], u.Path)
		}
	}
	v := &variant{slice: analysis.NewSlice(b.evaluation.program(), func(from analysis.Source) ast.Expr {
		switch {
		case slices.ContainsFunc(used[from.Owner], from.Path.Overlaps):
			b.secret = b.secret || supplier.valuesOf(from.Owner).IsSecret(from.Path...)
			return supplier.supply(from)
		case len(from.Path) == 0 && from.Owner.Role == analysis.RoleNode:
			return nil
		}
		b.unexpected = append(b.unexpected, from)
		return madeUp
	})}
	v.slice.KeepsBytes = keepsBytes
	for _, q := range b.queries {
		v.at = append(v.at, v.slice.Add(q.v))
	}
	return v
}

func (b *batch) run() {
	probed, unaltered := b.probe.answers(b.queries), b.lossless.answers(b.queries)
	for i, got := range b.main.answers(b.queries) {
		q := b.queries[i]
		if probed != nil && probed[i].err == nil && !q.assertion && !got.agrees(probed[i]) {
			const format = " depends on %s in a way that its edges miss; refer to that output more directly"
			b.fail(q, nil, format, b.unexpected[0])
			continue
		}
		if q.binary != nil && got.err == nil && (unaltered[i].err != nil || !got.agrees(unaltered[i])) {
			got = answer{err: errRawBytes}
		}
		b.accept(q, got)
	}
}

func (b *batch) accept(q query, got answer) {
	switch e := b.evaluation; {
	case got.exists:
		if put(e.values.Data, q.path, got.data); e.derivation != nil {
			e.derivation.exact[q.path[1:].String()] = convert.NewExact(got.value)
		}
	case got.err == nil && q.mandatory:
		b.fail(q, nil, " is required, and its condition does not hold")
	case got.err == nil:
	case q.tentative:
		e.values.Unknown = append(e.values.Unknown, q.path)
	case q.binary != nil:
		b.fail(q, nil, binaryAdvice, q.binary)
	case b.secret:
		b.fail(q, nil, " does not evaluate, or breaks a constraint; "+
			"the reason is withheld because it involves a secret")
	default:
		var below nodes.Path
		e.locked(func() { below = pathInSlice(got.err, q.v) })
		b.fail(q, below, ": %s", diag.Reason(got.err))
	}
}

// fail adds an error whose message starts with the path of the field.
func (b *batch) fail(q query, below nodes.Path, format string, args ...any) {
	e, path := b.evaluation, q.path
	e.locked(func() {
		if e.derivation != nil {
			path = q.v.Path(e.node)
		}
		message := slices.Concat(path, below).String() + fmt.Sprintf(format, args...)
		e.errs = append(e.errs, inNode(e.program().Errorf(q.v.Nearest(below).Pos(), "%s", message), e.node))
	})
}
