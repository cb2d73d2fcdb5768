package source

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/format"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"
	"cuelang.org/go/encoding/json"
	"cuelang.org/go/encoding/yaml"

	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
)

// readAll returns the source that the loader hands to its hook.
func readAll(name string, src any) ([]byte, error) {
	switch src := src.(type) {
	case []byte:
		return src, nil
	case string:
		return []byte(src), nil
	case io.Reader:
		return io.ReadAll(io.LimitReader(src, maxFileSize+1))
	}
	return os.ReadFile(name)
}

// parseAny reads an environment that is written as CUE, JSON or YAML.
func (s *Files) parseAny(name string, text []byte) (*ast.File, error) {
	text = s.record(name, text)
	switch strings.ToLower(filepath.Ext(name)) {
	case ".yaml", ".yml":
		return yaml.Extract(name, bytes.ReplaceAll(text, []byte("\r"), []byte("\n")))
	case ".json":
		x, err := json.Extract(name, text)
		return &ast.File{Filename: name, Decls: []ast.Decl{&ast.EmbedDecl{Expr: x}}}, err
	}
	return parser.ParseFile(name, text)
}

// resolveEmbeds replaces each @embed attribute with the value that it names, so
// that a file is read once, and its fields can be followed like any others.
func (s *Files) resolveEmbeds(pkg *build.Instance, file *ast.File) []*diag.Error {
	var errs []*diag.Error
	value := func(attribute *ast.Attribute) ast.Expr {
		x, problem := s.embed(pkg, attribute)
		if problem != nil {
			errs = append(errs, problem)
			return ast.NewIdent("_")
		}
		return x
	}
	inDecls := func(decls []ast.Decl) {
		for i, decl := range decls {
			if attribute, ok := decl.(*ast.Attribute); ok && attribute.Name() == "embed" {
				decls[i] = &ast.EmbedDecl{Expr: value(attribute)}
			}
		}
	}
	ast.Walk(file, nil, func(n ast.Node) {
		switch n := n.(type) {
		case *ast.File:
			inDecls(n.Decls)
		case *ast.StructLit:
			inDecls(n.Elts)
		case *ast.Field:
			for _, attribute := range n.Attrs {
				if attribute.Name() == "embed" {
					n.Value, n.Attrs = ast.NewBinExpr(token.AND, n.Value, value(attribute)), nil
				}
			}
		}
	})
	return errs
}

var embeddedName = regexp.MustCompile(`(?:file|glob)\s*=\s*(?:"([^"]*)"|([^,)\s]*))`)

// embed has CUE read one attribute's files, in a program that holds nothing else.
func (s *Files) embed(pkg *build.Instance, attribute *ast.Attribute) (x ast.Expr, problem *diag.Error) {
	defer func() {
		// CUE's YAML decoder panics when lines end in a bare CR.
		if recover() != nil {
			problem = s.Places.Errorf(attribute.Pos(),
				"%s: cannot read the file; check that its lines end in LF or CRLF", attribute.Text)
		}
	}()
	dir := filepath.Dir(attribute.Pos().Filename())
	if match := embeddedName.FindStringSubmatch(attribute.Text); match != nil {
		if problem := s.checkSizes(dir, match[1]+match[2]); problem != nil {
			problem.Pos = s.Places.Position(attribute.Pos())
			return nil, problem
		}
		s.keep(dir, match[1]+match[2])
	}
	program := build.NewContext().NewInstance(dir, nil)
	// CUE embeds only in a module; a single file is one of its own.
	program.Module, program.Root = "embedded.invalid", dir
	if pkg.Root != "" {
		program.Root = pkg.Root
	}
	program.Files = []*ast.File{{Decls: []ast.Decl{
		&ast.Attribute{Text: "@extern(embed)"},
		&ast.Package{Name: ast.NewIdent("embedded")},
		&ast.Field{Label: ast.NewIdent("value"), Value: ast.NewIdent("_"), Attrs: []*ast.Attribute{attribute}},
	}}}
	v := convert.Lookup(cuecontext.New().BuildInstance(program), cue.Str("value"))
	if err := v.Validate(); err != nil {
		reason := strings.TrimPrefix(s.Places.FromCUE(err)[0].Message, "@embed: ")
		return nil, s.Places.Errorf(attribute.Pos(), "%s: %s", attribute.Text, reason)
	}
	x, ok := v.Syntax(cue.Final()).(ast.Expr)
	if !ok {
		return nil, s.Places.Errorf(attribute.Pos(), "%s does not give plain data", attribute.Text)
	}
	text, err := format.Node(x)
	if err != nil {
		return nil, s.Places.Errorf(attribute.Pos(), "%s: %v", attribute.Text, err)
	}
	sum := sha256.Sum256(append(s.embedded, text...))
	s.embedded = sum[:]
	return x, nil
}
