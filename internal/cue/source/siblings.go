package source

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cuelang.org/go/cue/parser"
)

// Warnings names the rest of the package, when one of its files is run alone.
func (s *Files) Warnings() []string {
	if s.alone == "" || len(s.Main.Files) == 0 {
		return nil
	}
	pkg := s.Main.Files[0].PackageName()
	if pkg == "" || pkg == "_" {
		return nil
	}
	var siblings []string
	for _, dir := range s.packageDirs() {
		entries, _ := os.ReadDir(dir) // What cannot be listed cannot be loaded as a package either.
		for _, entry := range entries {
			if name := filepath.Join(dir, entry.Name()); name != s.alone && belongsTo(name, pkg) {
				siblings = append(siblings, s.Places.Relative(name))
			}
		}
	}
	if len(siblings) == 0 {
		return nil
	}
	return []string{fmt.Sprintf(
		"%s is read alone, without the rest of package %s (%s); to read the whole package, name its directory: %s",
		s.Places.Relative(s.alone), pkg, strings.Join(siblings, ", "), s.Places.Relative(s.Dir))}
}

// packageDirs returns the environment's directory and, in a module, those above it as
// far as the module's own.
func (s *Files) packageDirs() []string {
	var dirs []string
	for dir := s.Dir; ; dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
		if _, err := os.Stat(filepath.Join(dir, "cue.mod")); err == nil {
			return dirs
		}
		if dir == filepath.Dir(dir) {
			return dirs[:1]
		}
	}
}

// belongsTo reports whether CUE would count a file as part of a package.
func belongsTo(name, pkg string) bool {
	base := filepath.Base(name)
	if filepath.Ext(base) != ".cue" || strings.ContainsAny(base[:1], "._") || isToolOrTest(base) {
		return false
	}
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return false
	}
	file, _ := parser.ParseFile(name, nil, parser.PackageClauseOnly) // A broken file may still name its package.
	return file != nil && file.PackageName() == pkg
}

func isToolOrTest(name string) bool {
	return strings.HasSuffix(name, "_test.cue") || strings.HasSuffix(name, "_tool.cue")
}
