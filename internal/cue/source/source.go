// Package source reads an environment's files, and refuses those that the analysis
// could misread: beyond a limit, or in syntax that it does not know.
package source

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/load"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

// The limits, which docs/environment.md states.
const (
	maxFileSize = 16 << 20
	maxNesting  = 100
)

// Files are the parsed files of an environment.
type Files struct {
	Places diag.Places
	// Dir is the absolute directory of the environment.
	Dir string
	// Main is the user's package, and leads to those that it imports.
	Main *build.Instance
	// Schemas is one more file for Main, which CUE is given once the nodes' kinds are known.
	Schemas *ast.File

	// alone is the absolute name of the file, when a file was named and not a package.
	alone string
	tags  []string

	mu sync.Mutex
	// sums holds a hash of each file read, by absolute name.
	sums map[string][sha256.Size]byte
	// texts holds the files themselves, and the embedded ones.
	texts map[string][]byte
	// embedded hashes the values of @embed attributes, in order.
	embedded []byte
}

// Read parses a file or a package, and the packages that it imports.
func Read(path string, tags []string) (*Files, []*diag.Error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, []*diag.Error{{Message: fmt.Sprintf("finding the working directory: %v", err)}}
	}
	s := &Files{
		Places: diag.Places{WorkingDir: cwd}, Dir: localfs.Resolve(cwd, path),
		tags: tags, sums: map[string][sha256.Size]byte{}, texts: map[string][]byte{},
	}
	if s.Schemas, err = schemaFile(); err != nil {
		return nil, []*diag.Error{{Message: err.Error()}}
	}
	config := &load.Config{Tags: tags, ParseFile: s.parse}
	args, problem := s.locate(path, config)
	if problem == nil {
		problem = s.checkModuleVersion()
	}
	if problem != nil {
		return nil, []*diag.Error{problem}
	}
	config.Dir = s.Dir
	s.Main = load.Instances(args, config)[0]
	if noFiles := new(load.NoFilesError); errors.As(s.Main.Err, &noFiles) && args[0] == "." {
		config.Package = "_"
		s.Main = load.Instances(args, config)[0]
	}
	if s.Main.Err != nil {
		return nil, s.Places.FromCUE(s.Main.Err)
	}
	if s.Main.Root != "" {
		s.keep(s.Main.Root, "cue.mod/module.cue")
	}
	var errs []*diag.Error
	allowed := newAllowList(s.Places)
	for _, pkg := range append([]*build.Instance{s.Main}, s.Main.Dependencies()...) {
		for _, file := range pkg.Files {
			errs = slices.Concat(errs, s.prepare(pkg, file, allowed))
		}
	}
	return s, errs
}

// locate sets the directory, and returns the loader's arguments.
func (s *Files) locate(path string, config *load.Config) ([]string, *diag.Error) {
	info, err := os.Stat(s.Dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		const advice = "name an environment's file or directory, or run `orchestrate init`"
		return nil, &diag.Error{Message: path + " does not exist; " + advice}
	case err != nil:
		return nil, &diag.Error{Message: err.Error()}
	case info.IsDir():
		if names, _ := fs.Glob(os.DirFS(s.Dir), "*.cue"); len(names) == 0 {
			return nil, &diag.Error{Message: path + " holds no .cue file"}
		}
		return []string{"."}, s.checkSizes(s.Dir, "*.cue")
	case !info.Mode().IsRegular():
		return nil, &diag.Error{Message: path + " is not a regular file"}
	case info.Size() > maxFileSize:
		return nil, tooLarge(path)
	}
	name := filepath.Base(s.Dir)
	s.alone, s.Dir = s.Dir, filepath.Dir(s.Dir)
	// The loader gives a meaning to ":", "#" and suffixes in its arguments.
	if filepath.Ext(name) == ".cue" && !strings.ContainsAny(name, ":#") && !isToolOrTest(name) {
		return []string{"./" + name}, nil
	}
	text, err := os.ReadFile(filepath.Join(s.Dir, name))
	if err != nil {
		return nil, &diag.Error{Message: err.Error()}
	}
	const alias = diag.Generated + ".cue"
	file, err := s.parseAny(filepath.Join(s.Dir, name), text)
	if err != nil {
		return nil, s.Places.FromCUE(err)[0]
	}
	s.sums[filepath.Join(s.Dir, alias)] = s.sums[file.Filename]
	config.Overlay = map[string]load.Source{filepath.Join(s.Dir, alias): load.FromFile(file)}
	return []string{"./" + alias}, nil
}

func tooLarge(name string) *diag.Error {
	const format = "%s is larger than %d MiB, which is the limit for one file"
	return &diag.Error{Message: fmt.Sprintf(format, name, maxFileSize>>20)}
}

func (s *Files) checkSizes(dir, pattern string) *diag.Error {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // Whoever reads the files reports a bad pattern.
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Size() > maxFileSize {
			return tooLarge(s.Places.Relative(filepath.Join(dir, name)))
		}
	}
	return nil
}

// parse is the loader's hook for each CUE file.
func (s *Files) parse(name string, src any, config parser.Config) (*ast.File, error) {
	text, err := readAll(name, src)
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, tooLarge(s.Places.Relative(name))
	}
	text = s.record(name, text)
	if at := bareReturn.FindIndex(text); at != nil {
		file := token.NewFile(name, -1, len(text))
		file.SetLinesForContent(text)
		return nil, s.Places.Errorf(file.Pos(at[0], token.NoRelPos),
			"a line ends in a bare CR; save the file with LF or CRLF line ends")
	}
	return parser.ParseFile(name, text, config)
}

// An editor shows a new line after a bare CR, but for CUE a comment goes on, and
// would hide the nodes that follow.
var bareReturn = regexp.MustCompile(`\r[^\r\n]`)

// record notes a file for the digest, and returns it without a BOM or CRs, which
// are never part of a value.
func (s *Files) record(name string, text []byte) []byte {
	text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sums[name], s.texts[name] = sha256.Sum256(text), text
	return text
}

// Digest covers the files that were used, in the loader's order, and the tags. Saved
// plans hold it, so it must stay the same for the same files.
func (s *Files) Digest() string {
	sum := sha256.New()
	for _, pkg := range append([]*build.Instance{s.Main}, s.Main.Dependencies()...) {
		for _, file := range pkg.Files {
			fmt.Fprintf(sum, "%x\n", s.sums[file.Filename])
		}
	}
	fmt.Fprintf(sum, "%x\n%q", s.embedded, slices.Sorted(slices.Values(s.tags)))
	return hex.EncodeToString(sum.Sum(nil))
}

// prepare refuses what the analysis cannot follow, and resolves embedded files.
func (s *Files) prepare(pkg *build.Instance, file *ast.File, allowed *allowList) []*diag.Error {
	var errs []*diag.Error
	file.Decls = slices.DeleteFunc(file.Decls, func(decl ast.Decl) bool {
		attribute, ok := decl.(*ast.Attribute)
		if !ok {
			return false
		}
		name, body := attribute.Split()
		if name == "experiment" || name == "extern" && body != "embed" {
			errs = append(errs, s.Places.Errorf(attribute.Pos(),
				"%s is not supported; write the file in stable CUE", attribute.Text))
		}
		return name == "extern"
	})
	if len(errs) == 0 {
		errs = allowed.check(file)
	}
	if len(errs) > 0 {
		return errs
	}
	if pkg != s.Main && ast.ParseImportPath(pkg.ImportPath).Path == schemaImportPath {
		neutralise(file)
	}
	errs = append(errs, s.resolveEmbeds(pkg, file)...)
	if pos, ok := tooDeep(file); ok {
		const format = "values nest more than %d levels deep, which is the limit"
		errs = append(errs, s.Places.Errorf(pos, format, maxNesting))
	}
	return errs
}

func tooDeep(file *ast.File) (pos token.Pos, found bool) {
	depth := 0
	nests := func(n ast.Node) int {
		switch n.(type) {
		case *ast.StructLit, *ast.ListLit, *ast.ParenExpr, *ast.CallExpr, *ast.UnaryExpr, *ast.Interpolation:
			return 1
		}
		return 0
	}
	ast.Walk(file, func(n ast.Node) bool {
		if found {
			return false
		}
		if n.Pos().HasAbsPos() {
			pos = n.Pos()
		}
		depth += nests(n)
		found = depth > maxNesting
		return !found
	}, func(n ast.Node) { depth -= nests(n) })
	return pos, found
}
