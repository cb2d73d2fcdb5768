package graph

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/internal/cue/diag"
)

// join sorts errors by place. One mistake in a template is reported for the first node
// that has it.
func join(errs []*diag.Error) error {
	errs = slices.SortedStableFunc(slices.Values(errs), func(a, b *diag.Error) int {
		return cmp.Or(
			cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line),
			cmp.Compare(a.Pos.Column, b.Pos.Column), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Node, b.Node),
		)
	})
	var joined []error
	for i, e := range errs {
		if i == 0 || e.Pos != errs[i-1].Pos || e.Message != errs[i-1].Message {
			joined = append(joined, &Error{Pos: Position(e.Pos), Node: e.Node, Message: e.Message})
		}
	}
	return errors.Join(joined...)
}

// rescue, deferred, turns a panic into an error. The analysis panics with a *diag.Error
// at a limit. Any other panic's text is left out unless it is sure to hold no secret.
func rescue(err *error, node string, mayHoldSecrets bool) {
	switch cause := recover().(type) {
	case nil:
	case *diag.Error:
		*err = join([]*diag.Error{cause})
	default:
		message := "evaluating the CUE failed unexpectedly; please report this, with the file"
		if !mayHoldSecrets {
			message += fmt.Sprintf(" (%v)", cause)
		}
		*err = errors.Join(&Error{Node: node, Message: message})
	}
}
