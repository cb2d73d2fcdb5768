package terragrunt

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

const configName, stackName, valuesName = "terragrunt.hcl", "terragrunt.stack.hcl", "terragrunt.values.hcl"

// A file is parsed once, for all the units that use it.
type file struct {
	name      string
	body      *hclsyntax.Body
	functions map[string]function.Function
	// private is set for a file other than a unit's that seems to hold secrets.
	private bool
}

// A config is a file with those that it includes, as they are evaluated for one unit.
type config struct {
	tree *tree
	// dir is the file's directory. unitDir differs if read_terragrunt_config led here.
	dir, unitDir string
	own          *scope
	includes     []*include
	// readers are the files through which read_terragrunt_config led here.
	readers []string
	all     *settings
}

// A scope is one of a config's files. Each has its own locals.
type scope struct {
	*config
	file     *file
	included bool
	settings *settings
	locals   *block
}

type include struct {
	*scope
	name, strategy string
	exposed        bool
}

func syntaxError(name string, problems hcl.Diagnostics) error {
	at := migrate.Position{File: name}
	if problems[0].Subject != nil {
		at = positionOf(*problems[0].Subject)
	}
	return at.Errorf("%s: %s", problems[0].Summary, strings.TrimSuffix(problems[0].Detail, "."))
}

func (t *tree) parse(name string) (*file, error) {
	if f := t.files[name]; f != nil {
		return f, nil
	}
	text, err := migrate.ReadText(name)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", migrate.Position{File: name}, migrate.Cause(err))
	}
	if filepath.Ext(name) == ".json" {
		return nil, fmt.Errorf("%s is in JSON, and only HCL can be imported; rewrite it", migrate.Position{File: name})
	}
	parsed, problems := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	if problems.HasErrors() {
		return nil, syntaxError(name, problems)
	}
	private := filepath.Base(name) != configName && t.draft.IsPrivate(name)
	t.files[name] = &file{name, parsed.Body.(*hclsyntax.Body), fileFunctions(filepath.Dir(name)), private}
	return t.files[name], nil
}

func (t *tree) load(name, unitDir string, readers []string) (*config, error) {
	f, err := t.parse(name)
	if err != nil {
		return nil, err
	}
	c := &config{tree: t, dir: filepath.Dir(name), unitDir: unitDir, readers: readers}
	c.own = c.newScope(f, false)
	var includes []*include
	for _, b := range c.own.settings.blocksOf("include") {
		one, err := c.include(b)
		if err != nil {
			return nil, err
		}
		includes = append(includes, one)
	}
	c.includes, c.all = includes, nil
	return c, nil
}

func (c *config) newScope(f *file, included bool) *scope {
	s := &scope{config: c, file: f, included: included}
	s.settings = readSettings(evaluator{scope: s}, f.body)
	s.locals = &block{attributes: map[string]*attribute{}}
	for _, b := range s.settings.blocksOf("locals") {
		s.locals = s.locals.overlaid(b)
	}
	if f.private {
		s.withholdPasswords()
	}
	return s
}

func (c *config) include(b *block) (*include, error) {
	path, noPath := b.text("path")
	strategy, noStrategy := b.text("merge_strategy")
	exposed, noExpose := b.flag("expose", false)
	for _, todo := range []*migrate.Todo{noPath, noStrategy, noExpose} {
		if todo != nil {
			return nil, todo.At.Errorf("the include cannot be followed: %s", strings.TrimSuffix(todo.Text, orWriteIt))
		}
	}
	if !slices.Contains([]string{"", "shallow", "deep", "no_merge"}, strategy) {
		return nil, b.at.Errorf(`merge_strategy is %q; use "shallow", "deep" or "no_merge"`, strategy)
	}
	name := localfs.Resolve(c.dir, path)
	if !migrate.IsFile(name) {
		return nil, b.at.Errorf("there is no file %q to include; correct its path", path)
	}
	f, err := c.tree.parse(name)
	if err != nil {
		return nil, err
	}
	c.tree.reach(filepath.Dir(name))
	c.tree.included[name] = true
	s := c.newScope(f, true)
	if nested := s.settings.blocksOf("include"); len(nested) > 0 {
		return nil, nested[0].at.Errorf("an included file cannot include another; move this into %s", migrate.Position{File: c.own.file.name})
	}
	return &include{s, b.name, strategy, exposed}, nil
}

// merged returns the settings of all the files. Later includes win, and the file itself last.
func (c *config) merged() *settings {
	if c.all == nil {
		c.all = c.own.settings
		for _, one := range slices.Backward(c.includes) {
			if one.strategy != "no_merge" {
				c.all = one.settings.overlaid(c.all, one.strategy == "deep")
			}
		}
	}
	return c.all
}

// global returns one of the variables that Terragrunt provides.
func (s *scope) global(name string) (cty.Value, bool) {
	switch name {
	case "local":
		return s.locals.value(), true
	case "dependency":
		return s.byName(s.visible("dependency"), s.dependencyValue), true
	case "feature":
		return s.byName(s.visible("feature"), s.featureValue), true
	case "values":
		return s.values(s.dir), true
	case "include":
		fields := map[string]func() cty.Value{}
		for _, one := range s.includes {
			if one.exposed && one.name == "" && len(s.includes) == 1 {
				return one.settings.value(one.scope), true
			} else if one.exposed {
				fields[one.name] = func() cty.Value { return one.settings.value(one.scope) }
			}
		}
		return lazyObject(fields), true
	}
	return cty.NilVal, false
}

// visible returns the blocks that a file can refer to: its own, and over them the merged ones.
func (s *scope) visible(kind string) []*block {
	return append(s.settings.blocksOf(kind), s.merged().blocksOf(kind)...)
}

func (*scope) byName(blocks []*block, value func(*block) cty.Value) cty.Value {
	fields := map[string]func() cty.Value{}
	for _, b := range blocks {
		fields[b.name] = func() cty.Value { return value(b) }
	}
	return lazyObject(fields)
}

// values returns what a stack has generated for a unit.
func (s *scope) values(dir string) cty.Value {
	name := filepath.Join(dir, valuesName)
	f, err := s.tree.parse(name)
	if err != nil {
		return site{s.tree.draft, migrate.Position{File: s.own.file.name}}.fail("%v", err)
	}
	return s.newScope(f, false).settings.top.value()
}

// featureValue gives a flag as a tag.
func (s *scope) featureValue(b *block) cty.Value {
	value, todo := b.settle("a feature's default", b.get("default"))
	switch {
	case todo != nil:
		value = valueOf(todo)
	case value.Type().IsPrimitiveType() && !value.IsNull():
		value = valueOf(b.draft.Tag(migrate.Tag{Name: b.name, Value: formOf(value), Origin: "the feature flag " + b.name, At: b.at}))
	}
	return cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal(b.name), "value": value})
}
