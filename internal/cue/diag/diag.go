// Package diag turns CUE's positions and errors into those that a user reads.
package diag

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/token"
)

const (
	// Generated starts every name that is not the user's. Messages leave such names out.
	Generated = "Ω"
	// SchemaPrefix starts the file names of the schemas. Positions in them are not shown.
	SchemaPrefix = "orchestrate schemas: "
)

// A Position is a place in one of the user's files, or else the zero value.
type Position struct {
	File         string
	Line, Column int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// An Error is one problem in an environment.
type Error struct {
	Pos     Position
	Node    string
	Message string
}

func (e *Error) Error() string {
	text := e.Message
	if e.Node != "" {
		text = e.Node + ": " + text
	}
	if e.Pos.File != "" {
		text = e.Pos.String() + ": " + text
	}
	return text
}

// Places names files relative to a working directory.
type Places struct{ WorkingDir string }

// Relative returns the name by which a file is shown.
func (p Places) Relative(name string) string {
	if relative, err := filepath.Rel(p.WorkingDir, name); err == nil {
		return relative
	}
	return name
}

// Position converts one of CUE's.
func (p Places) Position(pos token.Pos) Position {
	if !isUsers(pos) {
		return Position{}
	}
	at := pos.Position()
	// An empty data file has no line of its own.
	return Position{File: p.Relative(at.Filename), Line: max(at.Line, 1), Column: max(at.Column, 1)}
}

// Errorf returns an error at a position.
func (p Places) Errorf(pos token.Pos, format string, args ...any) *Error {
	return &Error{Pos: p.Position(pos), Message: fmt.Sprintf(format, args...)}
}

// FromCUE converts errors that name no field: those of syntax, imports and tags.
func (p Places) FromCUE(err error) []*Error {
	if own := new(Error); errors.As(err, &own) {
		return []*Error{own}
	}
	var errs []*Error
	for _, one := range cueerrors.Errors(err) {
		e := &Error{Message: strings.ReplaceAll(Reason(one), p.WorkingDir+string(filepath.Separator), "")}
		if positions := UsersPositions(one); len(positions) > 0 {
			e.Pos = p.Position(positions[0])
		}
		errs = append(errs, e)
	}
	return errs
}

func isUsers(pos token.Pos) bool {
	return pos.HasAbsPos() && pos.Filename() != "" && !strings.HasPrefix(pos.Filename(), SchemaPrefix)
}

// UsersPositions lists the places in the user's files that one of CUE's errors names.
func UsersPositions(err error) []token.Pos {
	return slices.DeleteFunc(cueerrors.Positions(err), func(pos token.Pos) bool { return !isUsers(pos) })
}

// Labels returns the path of one of CUE's errors, without quotes.
func Labels(err error) []string {
	labels := slices.Clone(cueerrors.Path(err))
	for i, label := range labels {
		if name, err := strconv.Unquote(label); err == nil {
			labels[i] = name
		}
	}
	return labels
}

var (
	generatedName = regexp.MustCompile(`#?` + Generated + `(result)?\d+(` + Generated + `|\.)?`)
	disjunction   = regexp.MustCompile(`^\d+ errors in empty disjunction:`)
	notFound      = regexp.MustCompile(`reference "(.+)" not found`)
)

// Reason gives CUE's reasons on one line, without the paths that it puts first.
func Reason(err error) string {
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

// CUE's errors have no kinds that its API shows, so these read its English.

// IsNotAllowed reports whether a closed struct has rejected a field.
func IsNotAllowed(err error) bool { return strings.Contains(Reason(err), "not allowed") }

// IsTypeClash reports whether values of different types, or lists of different lengths, have met.
func IsTypeClash(err error) bool {
	text := Reason(err)
	return strings.Contains(text, "mismatched types") || strings.Contains(text, "incompatible list")
}

// IsInCall reports whether a builtin has passed an error on. Its path may then be that of
// an argument, or lead from one.
func IsInCall(err error) bool { return strings.Contains(Reason(err), "error in call to") }

// UnknownName returns the name that a message says is not declared, or "".
func UnknownName(message string) string {
	if match := notFound.FindStringSubmatch(message); match != nil {
		return match[1]
	}
	return ""
}
