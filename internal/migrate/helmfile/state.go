package helmfile

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

// A state is one helmfile, with its parts and bases merged.
type state struct {
	*node
	file string
	// dir is where its relative paths start, and those of its bases.
	dir string
	env environment
}

// errNoEnvironment is for a helmfile that lacks the chosen environment, and so has no part in it.
var errNoEnvironment = errors.New("it does not define the environment")

// load reads a helmfile. Override has the values that its parent or the flags give it.
func (r *reader) load(file string, override *environment) (*state, error) {
	s := &state{file: file, dir: filepath.Dir(file), env: environment{Name: r.options.Environment}}
	if err := r.loadParts(s, file, override, false); err != nil {
		return nil, err
	}
	if len(s.get("environments").keys()) == 0 && override == nil && s.env.Name != defaultEnvironment {
		return nil, errNoEnvironment
	}
	return s, nil
}

// loadParts renders each part of a file with the values that those before it have given.
func (r *reader) loadParts(s *state, file string, override *environment, isBase bool) error {
	text, err := migrate.ReadText(file)
	if err != nil {
		return migrate.Position{File: file}.Errorf("it cannot be read: %w", migrate.Cause(err))
	}
	start := migrate.Position{File: file, Line: 1}
	for part := range strings.SplitSeq(string(text), "\n---\n") {
		if override != nil {
			s.env = s.env.overlaid(*override)
		}
		parsed, err := r.readPart(s, start, part)
		if err == nil {
			parsed, err = r.withBases(s, parsed, isBase)
		}
		if err == nil {
			s.env, err = r.loadEnvironment(s.dir, parsed, s.env)
		}
		if err != nil {
			return err
		}
		r.noteReplaced(s.node, parsed)
		s.node = overlayState(s.node, parsed, false)
		if names := s.get("environments").keys(); !isBase && len(names) > 0 && s.env.Name != defaultEnvironment && !slices.Contains(names, s.env.Name) {
			r.environments = append(r.environments, names...)
			return errNoEnvironment
		}
		start.Line += strings.Count(part, "\n") + 2
	}
	return nil
}

func (r *reader) noteReplaced(earlier, part *node) {
	for _, name := range []string{"releases", "helmfiles"} {
		if !earlier.get(name).isEmpty() && !part.get(name).isEmpty() {
			r.draft.Note(earlier.get(name).at, "a later part of the helmfile replaces these %s, so they were left out, as helmfile leaves them out", name)
		}
	}
}

func (r *reader) readPart(s *state, start migrate.Position, text string) (merged *node, err error) {
	rendered := plainDocument(start, text)
	if filepath.Ext(start.File) == templateExtension || os.Getenv("HELMFILE_RENDER_YAML") == "true" {
		if rendered, err = r.render(s.dir, start, text, r.templateData(s.env)); err != nil {
			return nil, err
		}
	}
	documents, err := r.marks.parse(rendered)
	for _, one := range documents {
		merged = overlayState(merged, one, true)
	}
	return merged, err
}

func (r *reader) withBases(s *state, part *node, isBase bool) (merged *node, err error) {
	for _, entry := range part.get("bases").list() {
		if isBase {
			return nil, entry.at.Errorf("a base cannot have bases of its own; list this one in the helmfile")
		}
		names, err := r.findFiles(s.dir, entry, nil)
		if err != nil {
			return nil, err
		}
		base := &state{dir: s.dir, env: s.env}
		if err := r.loadParts(base, localfs.Resolve(s.dir, names[0]), nil, true); err != nil {
			return nil, err
		}
		merged = overlayState(merged, base.node, true)
	}
	return overlayState(merged, part, true), nil
}

// overlayState is overlay in which a template takes the place of its namesake.
func overlayState(base, over *node, joinLists bool) *node {
	merged := overlay(base, over, joinLists)
	for _, name := range over.get("templates").keys() {
		merged = merged.with("templates", merged.get("templates").with(name, over.get("templates", name)))
	}
	return merged
}
