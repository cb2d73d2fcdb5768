// Package terragrunt imports a tree of Terragrunt units.
//
// It evaluates the HCL itself. `terragrunt render` would put values or mocks in the place
// of references, run the tree's commands and decrypt its secrets. Here whatever is not a
// constant stays a symbol, and is written as the same expression in CUE.
//
// A tree has units. A unit has a config, which is its file merged with those that it
// includes, and a module, which is what Terraform would find in the unit's working directory.
package terragrunt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty/function"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// Options say what to import, and how.
type Options struct {
	migrate.Options
	Dir string
	// Offline keeps remote modules from being downloaded.
	Offline bool
}

// A tree is one reading of the files.
type tree struct {
	ctx   context.Context
	draft *migrate.Draft
	// top is the lowest directory that holds all the configuration.
	root, top string
	units     map[string]*unit
	files     map[string]*file
	included  map[string]bool
	// unread has the directories of the units that could not be loaded.
	unread map[string]bool
	// read has the files that functions have read. secretTexts has the text of those that are
	// secret, by the identity of their forms, and encrypted the file behind each secret of sops.
	read        map[string]bool
	secretTexts map[string]string
	encrypted   map[*migrate.Secret]string

	// commands has the places at which run_cmd has been evaluated.
	commands map[migrate.Position]bool

	sources     *sources
	library     map[string]function.Function
	contextuals map[string]contextual
}

// Import reads the units at and below a directory. It writes nothing there.
func Import(ctx context.Context, options Options) (*migrate.Draft, error) {
	root, err := migrate.Absolute(options.Dir)
	if err != nil {
		return nil, err
	}
	if filepath.Base(root) == configName {
		root = filepath.Dir(root)
	}
	if !migrate.IsDir(root) {
		return nil, fmt.Errorf("%s is not a directory; name the one that holds your Terragrunt units", options.Dir)
	}
	modules := newSources(options.Offline)
	defer modules.close()
	return migrate.Translate(options.Options, func(d *migrate.Draft) error {
		d.Name = cmp.Or(d.Name, migrate.PlainName(filepath.Base(root)))
		d.Origin = "the Terragrunt units in " + d.Path(root)
		t := &tree{
			ctx: ctx, draft: d, root: root, top: root, units: map[string]*unit{}, files: map[string]*file{},
			included: map[string]bool{}, read: map[string]bool{}, secretTexts: map[string]string{}, encrypted: map[*migrate.Secret]string{},
			unread: map[string]bool{}, commands: map[migrate.Position]bool{}, sources: modules, library: library(), contextuals: contextuals(),
		}
		return cmp.Or(t.translate(), ctx.Err())
	})
}

func (t *tree) translate() error {
	units, err := t.discover()
	if err != nil {
		return err
	}
	t.reviewShell()
	units = slices.DeleteFunc(units, (*unit).isExcluded)
	if len(units) == 0 {
		return migrate.Position{File: t.root}.Errorf("there is no unit to import; name a directory with a %s at or below it "+
			"that is not excluded, and for a stack run `terragrunt stack generate` first", configName)
	}
	paths := mapped(units, func(u *unit) []string {
		return strings.Split(strings.ReplaceAll(migrate.Relative(filepath.Dir(t.root), u.dir), "/"+stackDir, ""), "/")
	})
	for i, name := range migrate.NodeNames(paths) {
		units[i].name = name
	}
	for _, u := range units {
		u.translate()
	}
	t.listCommands()
	for _, u := range units {
		t.draft.Nodes = append(t.draft.Nodes, &migrate.Node{Name: u.name, Fields: t.relocatable(u), Dir: u.path(), Unit: u.pathInKey()})
	}
	return t.draft.CheckOrder(func(i int) migrate.Position { return migrate.Position{File: units[i].own.file.name} })
}

// reviewShell lists the environment variables that change what Terragrunt would do.
func (t *tree) reviewShell() {
	for _, name := range strings.Fields("TG_SOURCE TG_SOURCE_MAP TG_FEATURE TG_CONFIG TG_DOWNLOAD_DIR TG_IAM_ASSUME_ROLE TG_AUTH_PROVIDER_CMD " +
		"TERRAGRUNT_SOURCE TERRAGRUNT_SOURCE_MAP TERRAGRUNT_IAM_ROLE") {
		if os.Getenv(name) != "" {
			t.draft.Require(t.draft.Todo(migrate.Position{File: t.root}, name,
				"$%s is set, and the import did not go by it. Check that the nodes have the sources, state, tags and credentials that it gave", name))
		}
	}
	for _, name := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_init", "TF_CLI_ARGS_plan", "TF_CLI_ARGS_apply"} {
		if os.Getenv(name) != "" {
			t.draft.Note(migrate.Position{File: t.root}, "$%s is set, and nodes ignore it. Put it in their `env` if they need it", name)
		}
	}
}

// stackDir is where `terragrunt stack generate` puts units.
const stackDir = ".terragrunt-stack"

func (t *tree) discover() ([]*unit, error) {
	var names []string
	err := filepath.WalkDir(t.root, func(name string, entry fs.DirEntry, err error) error {
		at := migrate.Position{File: name}
		switch base := filepath.Base(name); {
		case err != nil:
			return err
		case entry.IsDir() && name != t.root && strings.HasPrefix(base, ".") && base != stackDir:
			return filepath.SkipDir
		case base == configName:
			names = append(names, name)
		case base == configName+".json":
			t.draft.Require(t.draft.Todo(at, "json unit", "a unit in JSON cannot be imported. Rewrite it in HCL and import again, or add its node"))
		case base == "terragrunt.autoinclude.hcl" || base == ".terragrunt-excludes" || base == ".terragrunt-filters":
			t.draft.Require(t.draft.Todo(at, base, "this file changes what Terragrunt runs, and was not read. Make the same changes to the nodes"))
		case base == stackName && !migrate.IsDir(filepath.Join(filepath.Dir(name), stackDir)):
			t.draft.Require(t.draft.Todo(at, "stack", "this stack's units do not exist yet. Run `terragrunt stack generate` and import again"))
		case base == stackName:
			t.draft.Note(at, "this stack's units were imported as they were last generated")
		case entry.Type() == fs.ModeSymlink && migrate.IsFile(filepath.Join(name, configName)):
			t.draft.Note(at, "this link to a unit was not followed, as Terragrunt does not follow it by default")
		}
		return t.ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	// An older tree's root file has a unit's name, and only its users tell it from one.
	configs, errs := map[string]*config{}, map[string]error{}
	for _, name := range names {
		configs[name], errs[name] = t.load(name, filepath.Dir(name), []string{name})
	}
	var units []*unit
	var unread []string
	for _, name := range names {
		if errs[name] != nil && !t.included[name] {
			unread = append(unread, name)
		}
		if errs[name] == nil && (!t.included[name] || hasConfigFiles(filepath.Dir(name))) {
			u := &unit{config: configs[name], fields: map[string]any{"kind": "terraform"}}
			t.units[u.dir], units = u, append(units, u)
		}
	}
	// What breaks half of the units is likely one mistake, and what is left is no environment.
	if len(unread) > 0 && len(unread) >= len(units) {
		return nil, errs[unread[0]]
	}
	for _, name := range unread {
		t.leaveUnread(name, errs[name])
	}
	return units, nil
}

// leaveUnread lists a unit that cannot be loaded, so that the others are still imported.
func (t *tree) leaveUnread(name string, err error) {
	at, cause := migrate.Position{File: name}, err.Error()
	if placed, ok := errors.AsType[*migrate.Error](err); ok {
		at, cause = placed.At, placed.Cause.Error()
	}
	dir := filepath.Dir(name)
	t.unread[dir] = true
	t.draft.Require(t.draft.Todo(at, "unit "+filepath.Base(dir), "the unit %s is not a node, since it cannot be read: %s",
		migrate.Relative(t.root, dir), cause))
}

// reach widens top so that it holds a directory.
func (t *tree) reach(dir string) {
	for !isInside(t.top, dir) {
		t.top = filepath.Dir(t.top)
	}
}

func isInside(dir, name string) bool { return filepath.IsLocal(migrate.Relative(dir, name)) }

// relocatable returns a unit's fields with a tag for the tree's own place in absolute paths.
// A module may store such a path, so a relative one in its place would be a change.
func (t *tree) relocatable(u *unit) map[string]any {
	if t.top == filepath.Dir(t.top) {
		return u.fields
	}
	root := t.draft.Tag(migrate.Tag{
		Name: "root", Value: t.top, At: migrate.Position{File: t.top},
		Origin: "this directory in the absolute paths that modules are given",
	})
	return migrate.MapStrings(u.fields, func(text string) any {
		if text == t.top {
			return root
		}
		return migrate.Substitute(text, t.top+"/", migrate.Text{root, "/"})
	}).(map[string]any)
}
