package terragrunt

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

// upstream returns the unit that a path names, or a todo if that is not a node.
func (c *config) upstream(s site, path string) (*unit, *migrate.Todo) {
	dir := localfs.Resolve(c.dir, path)
	if migrate.IsFile(dir) {
		dir = filepath.Dir(dir)
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil && c.tree.units[dir] == nil {
		dir = resolved
	}
	name := filepath.Base(dir)
	switch u := c.tree.units[dir]; {
	case u != nil && !u.excluded:
		return u, nil
	case u != nil:
		return nil, s.draft.Todo(s.at, name, "the dependency %s is excluded, so it is not a node. "+
			"Write its outputs here as a struct, or import again without excluding it", name)
	case c.tree.unread[dir]:
		return nil, s.draft.Todo(s.at, name, "the dependency %s could not be read, so it is not a node. Mend it and import again", name)
	case migrate.IsFile(filepath.Join(dir, configName)):
		return nil, s.draft.Todo(s.at, name, "the dependency %s is outside the imported directory. "+
			"Import a directory that holds both, or write its outputs here as a struct", name)
	}
	return nil, s.draft.Todo(s.at, name, "the dependency %s is not a unit. Correct its path and import again", name)
}

// target is upstream for a dependency block. It returns neither if the block is disabled.
func (c *config) target(b *block) (*unit, *migrate.Todo) {
	if enabled, todo := b.flag("enabled", true); todo != nil || !enabled {
		return nil, todo
	}
	path, todo := b.text("config_path")
	if todo != nil {
		return nil, todo
	}
	return c.upstream(b.site, path)
}

func (s *scope) dependencyValue(b *block) cty.Value {
	object := b.value()
	fields := symbolOf(object).fields
	delete(fields, "mock_outputs")
	fields["name"] = func() cty.Value { return cty.StringVal(b.name) }
	fields["outputs"] = func() cty.Value { return s.outputs(b) }
	return object
}

// outputs gives references to a dependency's outputs. No mock is ever among them.
func (c *config) outputs(b *block) cty.Value {
	u, todo := c.target(b)
	skipped, unsure := b.flag("skip_outputs", false)
	switch {
	case todo != nil:
		return valueOf(todo)
	case unsure != nil:
		return valueOf(unsure)
	case (u == nil || skipped) && b.attributes["mock_outputs"] == nil:
		return b.fail("the dependency %s gives no outputs", b.name)
	case u == nil || skipped:
		return withoutMocks(b)
	}
	m := u.module()
	if m == nil || !m.known {
		return valueOf(migrate.Output(u.name))
	}
	fields := map[string]func() cty.Value{}
	for name, kind := range m.outputs {
		fields[name] = func() cty.Value {
			return symbolic(migrate.Select{From: migrate.Output(u.name), Key: name}, cty.UnknownVal(kind))
		}
	}
	object := lazyObject(fields)
	symbolOf(object).missing = func(name string) cty.Value {
		if !mergesMocks(b) || mocksOf(b).attributes[name] == nil {
			return b.fail("%s has no output %q", u.name, name)
		}
		return b.todo(b.name+" "+name, "%s has no output %q, so Terragrunt applies its mock. Write the value that is meant here", u.name, name)
	}
	return object
}

func mocksOf(b *block) *block {
	if a := b.attributes["mock_outputs"]; a != nil {
		if mocks, todo := a.asBlock("mock_outputs"); todo == nil {
			return mocks
		}
	}
	return &block{}
}

// withoutMocks gives the outputs of a dependency that Terragrunt does not read: a todo for
// each mock, except that null invents nothing.
func withoutMocks(b *block) cty.Value {
	mocks, fields := mocksOf(b), map[string]func() cty.Value{}
	for name := range mocks.attributes {
		fields[name] = func() cty.Value {
			if mocks.get(name).IsNull() {
				b.draft.NoteEach(b.at, "these outputs are null, since their dependency is disabled or skips its outputs", b.name+"."+name)
				return valueOf(nil)
			}
			return b.todo(b.name+" "+name, "the dependency %s is disabled or skips its outputs, so Terragrunt applies its mock for %s. "+
				"%s", b.name, name, remedyForMock(b))
		}
	}
	return lazyObject(fields)
}

// remedyForMock names the settings that have switched a dependency off, if any have.
func remedyForMock(b *block) string {
	var causes []string
	for _, tag := range migrate.Find[*migrate.Tag]([]any{formOf(b.get("enabled")), formOf(b.get("skip_outputs"))}) {
		cause := fmt.Sprintf("%s is %q", tag.Origin, fmt.Sprint(tag.Value))
		if _, set := os.LookupEnv(tag.Name); !set && tag.Origin == "$"+tag.Name {
			cause = fmt.Sprintf("%s is not set and defaults to %q", tag.Origin, fmt.Sprint(tag.Value))
		}
		causes = append(causes, cause)
	}
	if len(causes) == 0 {
		return "Write the value that is meant here"
	}
	return "That is because " + strings.Join(data.Union(causes), " and ") +
		". If you deploy with another value, set that and import again. Otherwise write the value that is meant here"
}

// mergesMocks reports whether an apply takes from the mocks what the state lacks.
func mergesMocks(b *block) bool {
	strategy, _ := b.text("mock_outputs_merge_strategy_with_state")
	merges, _ := b.flag("mock_outputs_merge_with_state", strategy != "" && strategy != "no_merge")
	commands, _ := b.texts("mock_outputs_allowed_terraform_commands")
	return merges && (len(commands) == 0 || slices.Contains(commands, "apply"))
}

// order sets dependsOn to the dependencies that no reference stands for.
func (u *unit) order() {
	var names []string
	add := func(upstream *unit, todo *migrate.Todo) {
		if u.require(todo); upstream != nil && !slices.Contains(migrate.Find[migrate.Output](u.fields), migrate.Output(upstream.name)) {
			names = append(names, upstream.name)
		}
	}
	for _, b := range u.merged().blocksOf("dependency") {
		add(u.target(b))
	}
	for _, b := range u.merged().blocksOf("dependencies") {
		for _, path := range u.texts(b, "paths") {
			add(u.upstream(b.site, path))
		}
	}
	if slices.Sort(names); len(names) > 0 {
		u.fields["dependsOn"] = migrate.List(slices.Compact(names))
	}
}
