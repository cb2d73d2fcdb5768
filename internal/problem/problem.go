// Package problem says where an error belongs and who can mend it.
//
// A refusal is an error that only the user can mend: a nodes.Refusal from a
// driver, or a graph.Error in the file. To locate an error is to lead it with its
// node's name and, for a refusal, with the file and line of the field at fault:
//
//	env.cue:14:31: kafka: zookeeper has no output "urii"
package problem

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/nodes"
)

// Locate locates each of the joined errors. It returns nil for nil.
func Locate(env *graph.Env, node string, err error) error {
	if err == nil {
		return nil
	}
	var located []error
	for _, one := range Split(err) {
		refusal, refused := errors.AsType[*nodes.Refusal](one)
		switch _, placed := errors.AsType[*graph.Error](one); {
		case placed:
		case !refused:
			one = fmt.Errorf("%s: %w", node, one)
		case env.Node(node) == nil:
			one = &graph.Error{Node: node, Message: one.Error()}
		default:
			one = &graph.Error{Pos: env.Position(node, refusal.Field), Node: node, Message: one.Error()}
		}
		located = append(located, one)
	}
	return errors.Join(located...)
}

// Split undoes errors.Join, but leaves a message that wraps several errors whole.
func Split(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []error{err}
	}
	var all []error
	for _, one := range joined.Unwrap() {
		all = append(all, Split(one)...)
	}
	return all
}

// IsRefusal reports whether only the user can mend an error.
func IsRefusal(err error) bool {
	_, refused := errors.AsType[*nodes.Refusal](err)
	_, placed := errors.AsType[*graph.Error](err)
	return refused || placed
}

// InFileOrder joins errors, sorted by position and without repeats.
func InFileOrder(errs ...error) error {
	joined := errors.Join(errs...)
	if joined == nil {
		return nil
	}
	position := func(err error) graph.Position {
		if placed, ok := errors.AsType[*graph.Error](err); ok {
			return placed.Pos
		}
		return graph.Position{}
	}
	errs = Split(joined)
	slices.SortStableFunc(errs, func(a, b error) int {
		p, q := position(a), position(b)
		return cmp.Or(cmp.Compare(p.File, q.File), cmp.Compare(p.Line, q.Line), cmp.Compare(p.Column, q.Column),
			cmp.Compare(a.Error(), b.Error()))
	})
	return errors.Join(slices.CompactFunc(errs, func(a, b error) bool { return a.Error() == b.Error() })...)
}

// A List collects the errors of several nodes.
type List struct {
	Env  *graph.Env
	errs []error
}

// Add locates an error and adds it, unless it is nil.
func (l *List) Add(node string, err error) {
	if err != nil {
		l.errs = append(l.errs, Locate(l.Env, node, err))
	}
}

// Err returns the errors in file order, or nil.
func (l *List) Err() error { return InFileOrder(l.errs...) }

// Few names the first few of some things, for a message: "a, b, c and 2 more".
func Few(things []string) string {
	const most = 3
	if len(things) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(things[:most], ", "), len(things)-most)
	}
	return strings.Join(things, ", ")
}
