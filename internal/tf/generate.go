package tf

import (
	"encoding/json"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// Generated is one entry of a node's `generate`.
type Generated struct {
	Contents  string `json:"contents"`
	Overwrite bool   `json:"overwrite"`
}

// UnmarshalJSON takes a string for the contents alone.
func (g *Generated) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &g.Contents)
	}
	type fields Generated
	return json.Unmarshal(text, (*fields)(g))
}

// generatedFiles are what a node adds to its module, by their names from the root
// module's directory.
type generatedFiles struct {
	files map[string]generatedFile
	// unknown names those whose text is not known yet, which only Validate meets.
	unknown []string
}

type generatedFile struct {
	data   []byte
	secret bool
	// field is the input that the file comes from.
	field nodes.Path
}

// anyFile stands for generated files whose names are unknown. An override file can
// do whatever another file can.
const anyFile = "*_override.tf"

func (g generatedFiles) allKnown() bool { return len(g.unknown) == 0 }

// mayDeclare reports whether the module may turn out to have more blocks.
func (g generatedFiles) mayDeclare() bool { return slices.ContainsFunc(g.unknown, isConfigFile) }

// mayRedeclare reports whether the variables that it has may turn out otherwise.
func (g generatedFiles) mayRedeclare() bool { return slices.ContainsFunc(g.unknown, isOverrideFile) }

// maySet reports whether a variable may turn out to have a value.
func (g generatedFiles) maySet() bool {
	return g.mayRedeclare() || slices.ContainsFunc(g.unknown, isVarFile)
}

// over returns a listing of directories that has these files in place of the module's.
func (g generatedFiles) over(list func(dir string) map[string][]byte) func(string) map[string][]byte {
	return func(dir string) map[string][]byte {
		found := list(dir)
		maps.DeleteFunc(found, func(base string, _ []byte) bool { return slices.Contains(g.unknown, path.Join(dir, base)) })
		for name, f := range g.files {
			if path.Dir(name) == dir {
				found[path.Base(name)] = f.data
			}
		}
		return found
	}
}

// Load gives the module its files: a Source, variable files, and what the Settings
// generate.
func (m *Module) Load(source *Source, varFiles []VarFile) error {
	generated, err := m.generatedText()
	if err = errors.Join(err, m.checkClashes(source)); err != nil {
		return err
	}
	if m.Source, err = source.with(varFiles, generated, m.Vars); err != nil {
		return nodes.Refuse(m.field("vars"), "%v", err)
	}
	t, _ := findTool(m)
	blocks, err := m.generatedBlocks(m.Source.config(t))
	if err != nil || len(blocks) == 0 {
		return err
	}
	// A path in these is not followed: it is likely to name credentials.
	maps.Copy(blocks, generated.files)
	m.Source.generated.files = blocks
	m.Source.parseSnapshot()
	return nil
}

// CheckSettings reports the mistakes that show without the module's files.
func (m *Module) CheckSettings() error {
	_, err := m.generatedText()
	return errors.Join(err, m.checkBackendField(), m.checkEnv())
}

// names lists the fields inside one of the Settings, known or not.
func (m *Module) names(labels ...string) []string {
	return data.Fields(m.Request.Inputs, m.field(labels...)...)
}

func (m *Module) generatedText() (generatedFiles, error) {
	g := generatedFiles{files: map[string]generatedFile{}}
	if m.whollyUnknown("generate") {
		g.unknown = []string{anyFile}
	}
	var problems []error
	names := m.names("generate")
	for _, name := range names {
		field := m.field("generate", name)
		first, _, _ := strings.Cut(name, "/")
		switch {
		case !filepath.IsLocal(name) || path.Clean(name) != name || name == "." || strings.ContainsRune(name, 0):
			problems = append(problems, nodes.Refuse(field,
				"%q cannot name a generated file; use a plain path inside the module, such as \"provider.tf\"", name))
		case slices.Contains([]string{".terraform", overrideFile, providersFile, backendBlockFile}, first) ||
			strings.Contains(first, ".tfstate"):
			problems = append(problems, nodes.Refuse(field, "%s is kept for Terraform or orchestrate; use another name", first))
		case slices.ContainsFunc(names, func(other string) bool { return strings.HasPrefix(other, name+"/") }):
			problems = append(problems, nodes.Refuse(field, "%s is generated both as a file and as a directory; rename one", name))
		case m.known("generate", name):
			g.files[name] = generatedFile{data: []byte(m.Generate[name].Contents), secret: m.secret("generate", name), field: field}
		default:
			g.unknown = append(g.unknown, name)
		}
	}
	return g, errors.Join(problems...)
}

// checkClashes refuses a generated file that would take the place of the module's.
func (m *Module) checkClashes(s *Source) error {
	var problems []error
	for _, name := range m.names("generate") {
		field, full := m.field("generate", name), path.Join(s.root, name)
		own, exists := s.files[full]
		blocked := own.mode.IsDir() || s.dirs[full] != 0
		for dir := path.Dir(name); filepath.IsLocal(dir) && dir != "."; dir = path.Dir(dir) {
			above, found := s.files[path.Join(s.root, dir)]
			blocked = blocked || found && !above.mode.IsDir()
		}
		switch {
		case !filepath.IsLocal(name) || name == ".":
		case blocked:
			problems = append(problems, nodes.Refuse(field,
				"the module has a directory where %s would go, or a file on the way there; use another name", name))
		case exists && !m.Generate[name].Overwrite && m.known("generate", name, "overwrite"):
			problems = append(problems, nodes.Refuse(field, "the module has its own %s; use another name, "+
				"or replace it with {contents: …, overwrite: true}", name))
		}
	}
	return errors.Join(problems...)
}
