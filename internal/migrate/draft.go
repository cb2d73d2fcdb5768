// Package migrate turns what another tool's files declare into an env.cue. The packages
// below it each read one tool's files, and this one holds what they share.
//
// Its nouns:
//
//   - A Draft is the environment that an importer builds: nodes, and what they refer to.
//   - A value is plain data, in which anything that is not a constant is symbolic: a Tag,
//     a Secret, an Output, a Todo, or a Text or Formula that is made of those.
//   - A Todo is something that could not be translated. It is written as a CUE error, so
//     the environment does not validate until a person has replaced it.
//   - A note is a difference that needs no decision.
//   - A tag is fixed when the import could not go on without its value, as when it names
//     a file to include. The env.cue then refuses any other value for it.
package migrate

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
)

// Options are those that every importer takes.
type Options struct {
	// Out is the directory that env.cue is written to.
	Out string
	// Name is the environment's. The default comes from what is imported.
	Name string
	// AllowCommands lets the commands that the files name be run.
	AllowCommands bool
	// Secrets and Tags name environment variables that are to become one or the other.
	Secrets, Tags []string
}

// A Draft is an environment on its way to being written.
type Draft struct {
	Options
	// Origin says what was imported, for the file's first comment.
	Origin string
	Nodes  []*Node

	choices *choices
	tags    map[string]*Tag
	secrets map[string]*Secret
	todos   map[string]*Todo
	// copied has, by their text, the files that FileText has taken for no secret.
	copied map[string][]string
	// withheld has the identities of the values that each variable was to stand for.
	withheld map[string][]string
	// standing are the todos that count although no value refers to them.
	standing []*Todo
	notes    []Note
}

// A Node is one entry of `nodes`.
type Node struct {
	Name   string
	Fields map[string]any
	// Dir is the directory that the node came from, if it has one of its own. Unit is as much
	// of that as its backend's key holds. Texts that differ only in it are written once.
	Dir, Unit string
}

// A Position is a line of one of the imported files, or with no line the whole file.
type Position struct {
	File string
	Line int
}

// String gives the file from the working directory.
func (p Position) String() string {
	wd, _ := os.Getwd()
	return p.from(wd)
}

func (p Position) from(dir string) string {
	name := Relative(dir, p.File)
	if p.Line == 0 {
		return name
	}
	return fmt.Sprintf("%s:%d", name, p.Line)
}

func (p Position) compare(q Position) int {
	return cmp.Or(cmp.Compare(p.File, q.File), cmp.Compare(p.Line, q.Line))
}

// Errorf returns an error that leads with the position.
func (p Position) Errorf(format string, args ...any) error {
	return &Error{p, fmt.Errorf(format, args...)}
}

// An Error is a failure at a position.
type Error struct {
	At    Position
	Cause error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.At, e.Cause) }

func (e *Error) Unwrap() error { return e.Cause }

// A Note tells of something at a position.
type Note struct {
	At   Position
	Text string
}

// Translate has an importer fill a draft. What an environment variable becomes depends on
// all its uses, so the importer starts again whenever one of them has changed that.
func Translate(options Options, fill func(*Draft) error) (*Draft, error) {
	chosen, err := newChoices(options)
	if err != nil {
		return nil, err
	}
	if options.Out, err = Absolute(options.Out); err != nil {
		return nil, err
	}
	if err := checkVacant(options.Out); err != nil {
		return nil, err
	}
	for {
		d := &Draft{
			Options: options, choices: chosen,
			tags: map[string]*Tag{}, secrets: map[string]*Secret{}, todos: map[string]*Todo{},
			copied: map[string][]string{}, withheld: map[string][]string{},
		}
		chosen.changed = false
		if err := fill(d); !chosen.changed {
			return d, err
		}
	}
}

// Note records a difference that needs no decision.
func (d *Draft) Note(at Position, format string, args ...any) {
	if note := (Note{at, fmt.Sprintf(format, args...)}); !slices.Contains(d.notes, note) {
		d.notes = append(d.notes, note)
	}
}

// NoteEach adds a name to a note that lists names, of which a file has one for each text.
func (d *Draft) NoteEach(at Position, text, name string) {
	i := slices.IndexFunc(d.notes, func(n Note) bool { return n.At.File == at.File && strings.HasPrefix(n.Text, text+": ") })
	if i < 0 {
		d.notes = append(d.notes, Note{at, text + ": " + name})
		return
	}
	names := data.Union(strings.Split(strings.TrimPrefix(d.notes[i].Text, text+": "), ", "), []string{name})
	d.notes[i] = Note{Position{at.File, min(at.Line, d.notes[i].At.Line)}, text + ": " + strings.Join(names, ", ")}
}

// Todo returns a stand-in for a value that cannot be translated. It is listed only if a
// node uses it. The text says what is wrong, and then the nearest equivalent.
func (d *Draft) Todo(at Position, name, format string, args ...any) *Todo {
	return d.TodoFor(nil, at, name, format, args...)
}

// TodoFor is Todo for a place that gives different values for different inputs, as in a loop
// or an included file. Each input has a todo of its own.
func (d *Draft) TodoFor(input any, at Position, name, format string, args ...any) *Todo {
	note := Note{at, fmt.Sprintf(format, args...)}
	key := fmt.Sprint(at.File, at.Line, note.Text, Identity(input))
	if d.todos[key] == nil {
		d.todos[key] = &Todo{Note: note, name: name}
	}
	return d.todos[key]
}

// Require lists a todo although no value refers to it. It concerns the given nodes.
func (d *Draft) Require(todo *Todo, nodes ...string) {
	if !slices.Contains(d.standing, todo) {
		d.standing = append(d.standing, todo)
	}
	todo.concern(nodes...)
}

// Path returns a file's name as the env.cue has to give it.
func (d *Draft) Path(name string) string {
	relative := Relative(d.Out, name)
	if relative == "." || relative == ".." || strings.HasPrefix(relative, "../") {
		return relative
	}
	return "./" + relative
}

// Relative returns the way from a directory to a file, with slashes.
func Relative(dir, name string) string {
	if relative, err := filepath.Rel(dir, name); err == nil {
		name = relative
	}
	return filepath.ToSlash(name)
}
