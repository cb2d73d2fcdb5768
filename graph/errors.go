package graph

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/token"
)

// places turns CUE's positions into ours.
type places struct{ cwd string }

func (p places) relative(name string) string {
	if relative, err := filepath.Rel(p.cwd, name); err == nil {
		return relative
	}
	return name
}

func isUsersPos(pos token.Pos) bool {
	return pos.HasAbsPos() && pos.Filename() != "" && !strings.HasPrefix(pos.Filename(), schemaPrefix)
}

func (p places) position(pos token.Pos) Position {
	if !isUsersPos(pos) {
		return Position{}
	}
	at := pos.Position()
	// An empty data file has no line of its own.
	return Position{File: p.relative(at.Filename), Line: max(at.Line, 1), Column: max(at.Column, 1)}
}

func (p places) errorf(pos token.Pos, format string, args ...any) *Error {
	return &Error{Pos: p.position(pos), Message: fmt.Sprintf(format, args...)}
}

// in names the node that an error is about.
func (e *Error) in(node *vertex) *Error {
	named := *e
	if node != nil {
		named.Node = node.label.name
	}
	return &named
}

// usersPositions lists the places in the user's files that an error names.
func usersPositions(err error) []token.Pos {
	return slices.DeleteFunc(cueerrors.Positions(err), func(pos token.Pos) bool { return !isUsersPos(pos) })
}

// loadErrors converts errors that name no field: syntax, imports and tags.
func (p places) loadErrors(err error) []*Error {
	if own := new(Error); errors.As(err, &own) {
		return []*Error{own}
	}
	var errs []*Error
	for _, one := range cueerrors.Errors(err) {
		e := &Error{Message: strings.ReplaceAll(cueMessage(one), p.cwd+string(filepath.Separator), "")}
		if positions := usersPositions(one); len(positions) > 0 {
			e.Pos = p.position(positions[0])
		}
		errs = append(errs, e)
	}
	return errs
}

var (
	generatedName = regexp.MustCompile(`#?` + generated + `(result)?\d+(` + generated + `|\.)?`)
	disjunction   = regexp.MustCompile(`^\d+ errors in empty disjunction:`)
)

// cueMessage gives CUE's reasons on one line, without the paths that it puts first.
func cueMessage(err error) string {
	var reasons []string
	for _, one := range cueerrors.Errors(err) {
		text := one.Error()
		text = strings.TrimPrefix(text, one.Position().String()+": ")
		if path := strings.Join(one.Path(), "."); path != "" {
			text = strings.ReplaceAll(text, path+": ", "")
		}
		text = generatedName.ReplaceAllString(text, "")
		if !disjunction.MatchString(text) && !slices.Contains(reasons, text) {
			reasons = append(reasons, text)
		}
	}
	const most = 4
	if len(reasons) > most {
		reasons = append(reasons[:most], "and more")
	}
	return cmp.Or(strings.Join(reasons, "; "), "no side of a disjunction fits")
}

// join sorts errors by place. One mistake in a template is reported for the first
// node that has it.
func join(errs []*Error) error {
	slices.SortStableFunc(errs, func(a, b *Error) int {
		return cmp.Or(
			cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Pos.Column, b.Pos.Column),
			cmp.Compare(a.Message, b.Message), cmp.Compare(a.Node, b.Node),
		)
	})
	errs = slices.CompactFunc(errs, func(a, b *Error) bool { return a.Pos == b.Pos && a.Message == b.Message })
	joined := make([]error, len(errs))
	for i, e := range errs {
		joined[i] = e
	}
	return errors.Join(joined...)
}

// rescue, deferred, turns a panic into an error. The analysis panics with an
// *Error at a limit. Any other panic's text is left out unless it is sure to hold
// no secret.
func rescue(err *error, node string, mayHoldSecrets bool) {
	switch cause := recover().(type) {
	case nil:
	case *Error:
		*err = errors.Join(cause)
	default:
		message := "evaluating the CUE failed unexpectedly; please report this, with the file"
		if !mayHoldSecrets {
			message += fmt.Sprintf(" (%v)", cause)
		}
		*err = errors.Join(&Error{Node: node, Message: message})
	}
}
