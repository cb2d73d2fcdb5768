package graph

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

	"github.com/orchestrate/orchestrate/internal/localfs"
)

// The limits, which docs/environment.md states.
const (
	maxFileSize        = 16 << 20
	maxNesting         = 100
	maxNodes           = 20_000
	maxValues          = 2_000_000
	maxEvaluationDepth = 400
)

// sources are the parsed files of an environment.
type sources struct {
	places
	// dir is absolute.
	dir  string
	main *build.Instance

	mu sync.Mutex
	// sums holds a hash of each file read, by absolute name.
	sums map[string][sha256.Size]byte
	// embedded hashes the values of @embed attributes, in order.
	embedded []byte
}

// readSources parses a file or a package, and the packages that it imports.
func readSources(path string, tags []string) (*sources, []*Error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, []*Error{{Message: fmt.Sprintf("finding the working directory: %v", err)}}
	}
	s := &sources{places: places{cwd}, dir: localfs.Resolve(cwd, path), sums: map[string][sha256.Size]byte{}}
	config := &load.Config{Tags: tags, ParseFile: s.parse}
	args, problem := s.locate(path, config)
	if problem != nil {
		return nil, []*Error{problem}
	}
	config.Dir = s.dir
	s.main = load.Instances(args, config)[0]
	if noFiles := new(load.NoFilesError); errors.As(s.main.Err, &noFiles) && args[0] == "." {
		config.Package = "_"
		s.main = load.Instances(args, config)[0]
	}
	if s.main.Err != nil {
		return nil, s.loadErrors(s.main.Err)
	}
	var errs []*Error
	for _, pkg := range append([]*build.Instance{s.main}, s.main.Dependencies()...) {
		for _, file := range pkg.Files {
			errs = append(errs, s.prepare(pkg, file)...)
		}
	}
	return s, errs
}

// locate sets the directory, and returns the loader's arguments.
func (s *sources) locate(path string, config *load.Config) ([]string, *Error) {
	info, err := os.Stat(s.dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, &Error{Message: fmt.Sprintf("%s does not exist; name an environment's file or directory, or run `orchestrate init`", path)}
	case err != nil:
		return nil, &Error{Message: err.Error()}
	case info.IsDir():
		if names, _ := fs.Glob(os.DirFS(s.dir), "*.cue"); len(names) == 0 {
			return nil, &Error{Message: path + " holds no .cue file"}
		}
		return []string{"."}, s.checkSizes(s.dir, "*.cue")
	case !info.Mode().IsRegular():
		return nil, &Error{Message: path + " is not a regular file"}
	case info.Size() > maxFileSize:
		return nil, tooLarge(path)
	}
	name := filepath.Base(s.dir)
	s.dir = filepath.Dir(s.dir)
	// The loader gives a meaning to ":", "#" and suffixes in its arguments.
	if filepath.Ext(name) == ".cue" && !strings.ContainsAny(name, ":#") && !strings.HasSuffix(name, "_test.cue") && !strings.HasSuffix(name, "_tool.cue") {
		return []string{"./" + name}, nil
	}
	text, err := os.ReadFile(filepath.Join(s.dir, name))
	if err != nil {
		return nil, &Error{Message: err.Error()}
	}
	const alias = generated + ".cue"
	file, err := s.parseAny(filepath.Join(s.dir, name), text)
	if err != nil {
		return nil, s.loadErrors(err)[0]
	}
	s.sums[filepath.Join(s.dir, alias)] = s.sums[file.Filename]
	config.Overlay = map[string]load.Source{filepath.Join(s.dir, alias): load.FromFile(file)}
	return []string{"./" + alias}, nil
}

func tooLarge(name string) *Error {
	return &Error{Message: fmt.Sprintf("%s is larger than %d MiB, which is the limit for one file", name, maxFileSize>>20)}
}

func (s *sources) checkSizes(dir, pattern string) *Error {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // Whoever reads the files reports a bad pattern.
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Size() > maxFileSize {
			return tooLarge(s.relative(filepath.Join(dir, name)))
		}
	}
	return nil
}

// parse is the loader's hook for each CUE file.
func (s *sources) parse(name string, src any, config parser.Config) (*ast.File, error) {
	text, err := readAll(name, src)
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, tooLarge(s.relative(name))
	}
	text = s.record(name, text)
	if at := bareReturn.FindIndex(text); at != nil {
		file := token.NewFile(name, -1, len(text))
		file.SetLinesForContent(text)
		return nil, s.errorf(file.Pos(at[0], token.NoRelPos), "a line ends in a bare CR; save the file with LF or CRLF line ends")
	}
	return parser.ParseFile(name, text, config)
}

// An editor shows a new line after a bare CR, but for CUE a comment goes on, and
// would hide the nodes that follow.
var bareReturn = regexp.MustCompile(`\r[^\r\n]`)

// record notes a file for the digest, and returns it without a BOM or CRs, which
// are never part of a value.
func (s *sources) record(name string, text []byte) []byte {
	text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sums[name] = sha256.Sum256(text)
	return text
}

// digest covers the files that were used, in the loader's order, and the tags.
func (s *sources) digest(tags []string) string {
	sum := sha256.New()
	for _, pkg := range append([]*build.Instance{s.main}, s.main.Dependencies()...) {
		for _, file := range pkg.Files {
			fmt.Fprintf(sum, "%x\n", s.sums[file.Filename])
		}
	}
	fmt.Fprintf(sum, "%x\n%q", s.embedded, slices.Sorted(slices.Values(tags)))
	return hex.EncodeToString(sum.Sum(nil))
}

// prepare refuses what the analysis cannot follow, and resolves embedded files.
func (s *sources) prepare(pkg *build.Instance, file *ast.File) []*Error {
	var errs []*Error
	file.Decls = slices.DeleteFunc(file.Decls, func(decl ast.Decl) bool {
		attribute, ok := decl.(*ast.Attribute)
		if !ok {
			return false
		}
		name, body := attribute.Split()
		if name == "experiment" || name == "extern" && body != "embed" {
			errs = append(errs, s.errorf(attribute.Pos(), "%s is not supported; write the file in stable CUE", attribute.Text))
		}
		return name == "extern"
	})
	if pkg != s.main && ast.ParseImportPath(pkg.ImportPath).Path == schemaImportPath {
		disarm(file)
	}
	errs = append(errs, s.resolveEmbeds(pkg, file)...)
	if pos, ok := tooDeep(file); ok {
		errs = append(errs, s.errorf(pos, "values nest more than %d levels deep, which is the limit", maxNesting))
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
