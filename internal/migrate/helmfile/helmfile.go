// Package helmfile imports the releases of a helmfile.
//
// It renders the templates itself. `helmfile build` would decrypt secrets, run commands and
// put the values of environment variables in their places. Here each of those is a mark,
// which passes through a template and is written as a reference.
//
// A reader loads states, which are helmfiles with their parts and bases merged. Each has
// releases, and each release that helmfile would install becomes a node.
package helmfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

const defaultEnvironment = "default"

// Options say what to import. The last five are helmfile's flags of those names.
type Options struct {
	migrate.Options
	// File is a helmfile, or a directory of them.
	File                                string
	Environment, Namespace, KubeContext string
	StateValuesFiles, StateValuesSet    []string
}

// A reader is one reading of the files.
type reader struct {
	ctx     context.Context
	options Options
	draft   *migrate.Draft
	marks   *marks
	// stages has the releases of each helmfile, in the order in which helmfile takes them.
	stages [][]*release
	// repositories are those of all the helmfiles, since `helm repo add` is not undone.
	repositories []*node
	// environments are those that the helmfiles without the chosen one define.
	environments []string
	// emptyVariables are those that a template has found empty, and that so have no tag.
	emptyVariables map[string]migrate.Position
}

// Import reads a helmfile. It writes nothing, and contacts no cluster and no repository.
func Import(ctx context.Context, options Options) (*migrate.Draft, error) {
	options.Environment = cmp.Or(options.Environment, defaultEnvironment)
	file, err := migrate.Absolute(options.File)
	if err != nil {
		return nil, err
	}
	return migrate.Translate(options.Options, func(d *migrate.Draft) error {
		d.Name = cmp.Or(d.Name, migrate.PlainName(defaultName(file, options.Environment)))
		d.Origin = fmt.Sprintf("the helmfile %s, for its environment %q", d.Path(file), options.Environment)
		r := &reader{
			ctx: ctx, options: options, draft: d, marks: &marks{draft: d, scalars: map[string]any{}},
			emptyVariables: map[string]migrate.Position{},
		}
		return cmp.Or(r.translate(file), ctx.Err())
	})
}

func defaultName(file, environment string) string {
	if stem, _, _ := strings.Cut(filepath.Base(file), "."); environment == defaultEnvironment && stem != "helmfile" {
		return stem
	} else if environment == defaultEnvironment {
		return filepath.Base(filepath.Dir(file))
	}
	return environment
}

func (r *reader) translate(file string) error {
	override, err := r.flagValues(filepath.Dir(file))
	if err == nil {
		err = r.visit(visit{path: file, override: override})
	}
	if err != nil {
		return err
	}
	releases := slices.DeleteFunc(slices.Concat(r.stages...), func(one *release) bool { return !one.wanted })
	if len(r.stages) == 0 {
		return migrate.Position{File: file}.Errorf("the environment %q is not defined; give -e one of %s",
			r.options.Environment, strings.Join(data.Union(r.environments, []string{defaultEnvironment}), ", "))
	}
	if len(releases) == 0 {
		return migrate.Position{File: file}.Errorf("it installs no release in the environment %q; name another file, or another environment with -e",
			r.options.Environment)
	}
	if err := name(releases); err != nil {
		return err
	}
	for _, one := range releases {
		r.draft.Nodes = append(r.draft.Nodes, &migrate.Node{Name: one.nodeName, Fields: one.translate()})
	}
	for _, variable := range slices.Sorted(maps.Keys(r.emptyVariables)) {
		r.draft.Note(r.emptyVariables[variable], "$%s is empty now, and the template went by that. Import again if it is set where helmfile runs", variable)
	}
	return r.draft.CheckOrder(func(i int) migrate.Position { return releases[i].at })
}

func (r *reader) flagValues(dir string) (*environment, error) {
	if len(r.options.StateValuesFiles)+len(r.options.StateValuesSet) == 0 {
		return nil, nil
	}
	entries := each(r.options.StateValuesFiles, func(name string) *node { return &node{at: migrate.Position{File: dir}, text: name} })
	override := &environment{Name: r.options.Environment, CLIOverrides: map[string]any{}}
	for _, pairs := range r.options.StateValuesSet {
		if err := strvals.ParseInto(pairs, override.CLIOverrides); err != nil {
			return nil, fmt.Errorf("--state-values-set takes KEY=VALUE: %w", err)
		}
	}
	var err error
	override.Values, err = r.loadValues(dir, entries, *override, nil, false)
	return override, err
}

// A visit is a helmfile, or a directory of them, as a parent or the flags have asked for it.
type visit struct {
	path      string
	override  *environment
	selectors []string
	parents   []string
}

func filesIn(path string) []string {
	if !migrate.IsDir(path) {
		return []string{path}
	}
	for _, name := range []string{"helmfile.yaml", "helmfile.yaml" + templateExtension, "helmfile.d"} {
		if found, _ := glob(path, name); len(found) > 0 {
			return filesIn(found[0])
		}
	}
	plain, _ := glob(path, "*.y*ml")
	templates, _ := glob(path, "*.y*ml"+templateExtension)
	return data.Union(plain, templates)
}

func (r *reader) visit(v visit) error {
	files := filesIn(v.path)
	if len(files) == 0 {
		return migrate.Position{File: v.path}.Errorf("this directory has no helmfile; name one")
	}
	for _, file := range files {
		at := migrate.Position{File: file}
		if slices.Contains(v.parents, file) {
			return at.Errorf("it is among its own helmfiles; remove it from that list")
		}
		s, err := r.load(file, v.override)
		if errors.Is(err, errNoEnvironment) {
			r.draft.Note(at, "this does not define the environment %q, so it was left out, as helmfile leaves it out", r.options.Environment)
			continue
		} else if err != nil {
			return err
		}
		for _, entry := range s.get("helmfiles").list() {
			if err := r.visitChild(s, v, entry); err != nil {
				return err
			}
		}
		releases, err := r.releasesOf(s, v.selectors)
		if err != nil {
			return err
		}
		r.stages, r.repositories = append(r.stages, releases), append(r.repositories, s.get("repositories").list()...)
	}
	return nil
}

func (r *reader) visitChild(s *state, parent visit, entry *node) error {
	path := cmp.Or(entry.get("path"), entry)
	if isRemote(path.text) {
		r.draft.Require(r.draft.Todo(path.at, "helmfile", "a remote helmfile is not fetched, so its releases are missing. "+
			"Download it, name the copy and import again"))
		return nil
	}
	names, err := r.findFiles(s.dir, path, s.get("missingFileHandler"))
	if err != nil {
		return err
	}
	child := visit{override: parent.override, selectors: parent.selectors, parents: append(slices.Clone(parent.parents), s.file)}
	if entry.get("selectors") != nil {
		child.selectors = each(entry.get("selectors").list(), func(n *node) string { return r.marks.insist(n.at, "this selector", n.text) })
	}
	if entries := entry.get("values").list(); len(entries) > 0 {
		own := environment{Name: s.env.Name}
		if own.Values, err = r.loadValues(s.dir, entries, own, nil, false); err != nil {
			return err
		}
		if child.override = &own; parent.override != nil {
			child.override = new(parent.override.overlaid(own))
		}
	}
	for _, child.path = range names {
		if err := r.visit(child); err != nil {
			return err
		}
	}
	return nil
}

// name gives each release's node a name. Two entries for one release would undo each other.
func name(releases []*release) error {
	seen := map[string]*release{}
	for _, one := range releases {
		if first := seen[one.id()]; first != nil {
			return one.at.Errorf("the release %s is also at %s; remove one, or if the files are for different clusters, import each alone",
				one.Name, first.at)
		}
		seen[one.id()] = one
	}
	// Only releases that share a name need more of one.
	byName := map[string][]*release{}
	for _, one := range releases {
		byName[one.Name] = append(byName[one.Name], one)
	}
	paths := map[*release][]string{}
	for _, namesakes := range byName {
		for i, long := range migrate.NodeNames(each(namesakes, (*release).path)) {
			paths[namesakes[i]] = []string{long}
		}
	}
	for i, unique := range migrate.NodeNames(each(releases, func(one *release) []string { return paths[one] })) {
		releases[i].nodeName = unique
	}
	return nil
}
