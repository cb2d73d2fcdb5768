package starter

import (
	"fmt"
	"os"
	"path/filepath"

	"cuelang.org/go/cue/parser"

	"github.com/orchestrate/orchestrate/schemas"
)

// BindingFile applies the schemas to the files beside it.
const BindingFile = "orchestrate_schema.cue"

const (
	importPath  = "github.com/orchestrate/orchestrate/schemas"
	moduleText  = "module: \"environment.example\"\nlanguage: version: \"v0.17.0\"\n"
	bindingText = `// For editors and "cue vet". orchestrate applies its own copy of the schemas.
%simport "` + importPath + `"

schemas.#Env

nodes: [string]: kind: or([for name, _ in schemas.#Kinds {name}])
`
)

// WriteSchemas makes the schemas importable in the CUE module that holds dir,
// which it starts if there is none, and applies them to the environment in dir.
// It replaces only its own earlier copy of the schemas. It returns what it wrote.
func WriteSchemas(dir string) ([]string, error) {
	var written []string
	root, found := moduleRoot(dir)
	if !found {
		written = append(written, filepath.Join(root, "cue.mod", "module.cue"))
		if err := create(written[0], moduleText); err != nil {
			return nil, err
		}
	}
	generated := filepath.Join(root, "cue.mod", "gen", filepath.FromSlash(importPath))
	if err := os.RemoveAll(generated); err != nil {
		return written, err
	}
	if err := os.CopyFS(generated, schemas.FS()); err != nil {
		return written, err
	}
	written = append(written, generated+string(filepath.Separator))

	binding := filepath.Join(dir, BindingFile)
	if exists(binding) {
		return written, nil
	}
	clause := ""
	if name := Package(dir); name != "" {
		clause = "package " + name + "\n\n"
	}
	return append(written, binding), create(binding, fmt.Sprintf(bindingText, clause))
}

// moduleRoot finds the directory at or above dir that has a cue.mod.
func moduleRoot(dir string) (root string, found bool) {
	for at := dir; ; at = filepath.Join(at, "..") {
		if exists(filepath.Join(at, "cue.mod")) {
			return at, true
		}
		if absolute, err := filepath.Abs(at); err != nil || absolute == filepath.Dir(absolute) {
			return dir, false
		}
	}
}

// Package returns the name in the package clause of the CUE files in dir, if any.
func Package(dir string) string {
	entries, _ := os.ReadDir(dir) // A missing directory has no package.
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".cue" {
			continue
		}
		file, err := parser.ParseFile(filepath.Join(dir, entry.Name()), nil, parser.PackageClauseOnly)
		if err == nil && file.PackageName() != "" {
			return file.PackageName()
		}
	}
	return ""
}
