package tf

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
)

// A config is what we need to know of a module's text. The tool judges the rest.
type config struct {
	variables map[string]*variable
	// outputs says of each output whether it is sensitive.
	outputs map[string]bool
	backend *backendBlock
	// locals and childSources, the sources of module blocks, are the root module's.
	locals       map[string]hcl.Expression
	childSources []hcl.Expression
	// providers has the root module's provider blocks, by NAME or NAME.ALIAS.
	providers map[string]hcl.Range
	// fileHasValues names the files with more than terraform and provider blocks,
	// whose values no expression can read.
	fileHasValues map[string]bool
	// paths is the root module's.
	paths pathFinder
	// autoVars are the variable files that the tool loads by itself, in order.
	autoVars []VarFile
	// requirements holds the text that decides what init installs.
	requirements map[string]bool
	// downloads is set if init may install a provider.
	downloads bool
	// readsData is set if there is a data block, and remoteChildren if a module is
	// called whose text we do not have.
	readsData, remoteChildren bool
	// encrypted is set if OpenTofu encrypts state or plans.
	encrypted   bool
	empty       bool
	skippedTofu bool
	problems    hcl.Diagnostics
}

type variable struct {
	at                                         hcl.Range
	kind                                       cty.Type
	defaults                                   *typeexpr.Defaults
	byDefault                                  hcl.Expression
	optional, sensitive, ephemeral, rejectNull bool
	// early is set for `const = true`, which lets a module's source use the variable.
	early bool
}

func (c *config) hasEarlyVariable() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.variables)), func(v *variable) bool { return v.early })
}

// A tree is the files of a module. Its functions take a directory, given from the
// root module's.
type tree struct {
	// list returns the files in it, and resolve its name without symbolic links.
	list    func(dir string) map[string][]byte
	resolve func(dir string) string
	// include, if set, is told every path that climbs out of a directory.
	include func(name string)
	parsed  *parseCache
}

type configReader struct {
	*config
	tree
	tofu    bool
	visited map[string]bool
	// declared has the root module's named blocks, such as `output "id"`.
	declared map[string]hcl.Range
}

// readConfig reads the root module and its local children.
func readConfig(files tree, tofu bool) *config {
	r := configReader{
		config: &config{
			variables: map[string]*variable{}, outputs: map[string]bool{}, requirements: map[string]bool{},
			locals: map[string]hcl.Expression{}, providers: map[string]hcl.Range{}, fileHasValues: map[string]bool{},
		},
		tree: files, tofu: tofu, visited: map[string]bool{}, declared: map[string]hcl.Range{},
	}
	r.module(".")
	inRoot := r.list(".")
	names := []string{"terraform.tfvars", "terraform.tfvars.json"}
	for _, name := range slices.Sorted(maps.Keys(inRoot)) {
		if strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".auto.tfvars") {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if content, ok := inRoot[name]; ok {
			r.autoVars = append(r.autoVars, VarFile{Name: name, Data: content})
			parsed, _ := r.parsed.parse(name, content)
			r.follow(".", r.paths, parsed)
		}
	}
	return r.config
}

// follow visits paths from both places that they can start at.
func (r configReader) follow(dir string, finder pathFinder, f *hcl.File) {
	if r.include == nil {
		return
	}
	for _, name := range finder.inFile(f) {
		r.include(path.Join(dir, name))
		r.include(name)
	}
}

func (r configReader) module(dir string) {
	if r.visited[dir] {
		return
	}
	r.visited[dir] = true
	files := r.list(dir)
	names := r.configFiles(files)
	ours := func(name string) bool { return name == providersFile || name == backendBlockFile }
	r.empty = r.empty || dir == "." && len(slices.DeleteFunc(slices.Clone(names), ours)) == 0
	var sound []*hcl.File
	for _, name := range names {
		parsed, problems := r.parsed.parse(path.Join(dir, name), files[name])
		if problems.HasErrors() {
			r.problems = append(r.problems, problems[0])
			continue
		}
		sound = append(sound, parsed)
		for _, block := range blocksOf(parsed.Body, "terraform", "variable NAME", "output NAME", "module NAME",
			"locals", "provider NAME", "resource TYPE NAME", "data TYPE NAME", "ephemeral TYPE NAME",
			"import", "check NAME", "action TYPE NAME") {
			r.block(dir, block, parsed.Bytes)
		}
	}
	if r.include == nil && dir != "." {
		return
	}
	finder := newPathFinder(sound)
	for _, parsed := range sound {
		r.follow(dir, finder, parsed)
	}
	if dir == "." {
		r.paths = finder
	}
}

// configFiles returns the files that the tool reads, with override files last.
func (r configReader) configFiles(files map[string][]byte) []string {
	var primary, overrides []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		native, isJSON := strings.CutSuffix(name, ".json")
		extension := path.Ext(native)
		stem := strings.TrimSuffix(native, extension)
		twin := stem + ".tofu"
		if isJSON {
			twin += ".json"
		}
		_, shadowed := files[twin]
		switch {
		case strings.HasPrefix(name, ".") || extension != ".tf" && extension != ".tofu":
		case extension == ".tofu" && !r.tofu:
			r.skippedTofu = true
		case extension == ".tf" && r.tofu && shadowed:
		case isOverrideFile(name):
			overrides = append(overrides, name)
		default:
			primary = append(primary, name)
		}
	}
	return append(primary, overrides...)
}

func (r configReader) block(dir string, block *hcl.Block, text []byte) {
	if block.Type != "terraform" && block.Type != "provider" {
		r.fileHasValues[block.DefRange.Filename] = true
		if dir == "." && len(block.Labels) > 0 && !isOverrideFile(block.DefRange.Filename) {
			r.declare(block)
		}
	}
	switch block.Type {
	case "import", "check", "action":
	case "terraform":
		r.settings(dir, block, text)
	case "module":
		r.call(dir, block, text)
	case "locals":
		if attributes, _ := block.Body.JustAttributes(); dir == "." {
			for name, attribute := range attributes {
				r.locals[name] = attribute.Expr
			}
		}
	case "variable":
		if dir == "." {
			r.variable(block)
		}
	case "output":
		if dir == "." {
			sensitive := r.outputs[block.Labels[0]]
			setFlag(&sensitive, attributesOf(block.Body, "sensitive")["sensitive"])
			r.outputs[block.Labels[0]] = sensitive
		}
	default:
		r.readsData = r.readsData || block.Type == "data"
		if provider, _, _ := strings.Cut(block.Labels[0], "_"); provider != "terraform" {
			r.requirements["provider "+provider], r.downloads = true, true
		}
		if block.Type == "provider" {
			r.provider(dir, block, text)
		}
	}
}

func (r configReader) declare(block *hcl.Block) {
	name := fmt.Sprintf("%s %q", block.Type, strings.Join(block.Labels, "."))
	if first, twice := r.declared[name]; twice {
		r.problems = append(r.problems, &hcl.Diagnostic{
			Severity: hcl.DiagError, Subject: block.DefRange.Ptr(), Summary: "Declared twice",
			Detail: fmt.Sprintf("%s is also on line %d of %s; remove or rename one", name, first.Start.Line, first.Filename),
		})
	}
	r.declared[name] = block.DefRange
}

func (r configReader) provider(dir string, block *hcl.Block, text []byte) {
	name, attributes := block.Labels[0], attributesOf(block.Body, "version", "alias")
	if version := attributes["version"]; version != nil {
		r.requirements["provider "+name+" "+string(version.Range.SliceBytes(text))] = true
	}
	if attribute := attributes["alias"]; attribute != nil {
		alias, _ := constant(attribute)
		name += "." + alias
	}
	if dir == "." && !isOverrideFile(block.DefRange.Filename) {
		r.providers[name] = block.DefRange
	}
}

func (r configReader) settings(dir string, block *hcl.Block, text []byte) {
	for _, inner := range blocksOf(block.Body, "required_providers", "backend TYPE", "cloud", "encryption") {
		switch {
		case inner.Type == "required_providers":
			providers, _ := inner.Body.JustAttributes()
			for _, provider := range providers {
				r.requirements[string(provider.Range.SliceBytes(text))], r.downloads = true, true
			}
		case dir != ".":
		case inner.Type == "encryption":
			r.encrypted = true
		default:
			r.backend = readBackend(inner, text)
		}
	}
}

func (r configReader) call(dir string, block *hcl.Block, text []byte) {
	for name, attribute := range attributesOf(block.Body, "source", "version") {
		r.requirements[fmt.Sprintf("module %s %s %s", dir, block.Labels[0], attribute.Range.SliceBytes(text))] = true
		if name != "source" {
			continue
		}
		if dir == "." {
			r.childSources = append(r.childSources, attribute.Expr)
		}
		if source, _ := constant(attribute); strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../") {
			// The tool follows links before it reads a child, whose own "../" then start there.
			r.module(r.resolve(path.Join(dir, source)))
		} else {
			r.downloads, r.remoteChildren = true, true
		}
	}
}

// variable reads a declaration, or lays an override over one.
func (r configReader) variable(block *hcl.Block) {
	v := r.variables[block.Labels[0]]
	if v == nil {
		v = &variable{at: block.DefRange, kind: cty.DynamicPseudoType}
		r.variables[block.Labels[0]] = v
	}
	attributes := attributesOf(block.Body, "type", "default", "sensitive", "ephemeral", "nullable", "const")
	if kind := attributes["type"]; kind != nil {
		// A type that we cannot read, such as a bare `list`, is left to the tool.
		var problems hcl.Diagnostics
		if v.kind, v.defaults, problems = typeexpr.TypeConstraintWithDefaults(kind.Expr); problems.HasErrors() {
			v.kind, v.defaults = cty.DynamicPseudoType, nil
		}
	}
	if given := attributes["default"]; given != nil {
		v.optional, v.byDefault = true, given.Expr
	}
	nullable := !v.rejectNull
	setFlag(&nullable, attributes["nullable"])
	v.rejectNull = !nullable
	setFlag(&v.sensitive, attributes["sensitive"])
	setFlag(&v.ephemeral, attributes["ephemeral"])
	setFlag(&v.early, attributes["const"])
}
