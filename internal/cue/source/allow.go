package source

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"
	"github.com/Masterminds/semver/v3"

	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
)

// languageVersion is the newest version of the language that the analysis is tested with.
// The package comment of internal/cue says what to check before raising it.
const languageVersion = "v0.17.1"

// knownSyntax lists the types of syntax that the analysis follows, and for each the
// fields, other than positions, that may be set. Whatever CUE adds is not here, and so
// is refused, where it would otherwise be skipped.
func knownSyntax() map[string]string {
	return map[string]string{
		"File": "Filename Decls Unresolved LanguageVersion", "Package": "Name", "ImportDecl": "Specs",
		"ImportSpec": "Name Path", "Attribute": "Text", "CommentGroup": "Doc Line Position List", "Comment": "Text",

		"Field": "Label Constraint Value Attrs", "Alias": "Ident Expr", "EmbedDecl": "Expr", "Ellipsis": "Type",
		"Comprehension": "Clauses Value", "ForClause": "Key Value Source", "IfClause": "Condition",
		"LetClause": "Ident Expr",

		"StructLit": "Elts", "ListLit": "Elts", "BasicLit": "Kind Value", "BottomLit": "", "Interpolation": "Elts",
		"Ident": "Name Scope Node", "ParenExpr": "X", "SelectorExpr": "X Sel", "IndexExpr": "X Index",
		"SliceExpr": "X Low High", "CallExpr": "Fun Args", "UnaryExpr": "Op X", "BinaryExpr": "X Op Y",
	}
}

// knownOperators and knownNames are likewise all that the analysis has been made for. A
// new predeclared name may refer to a value, as `self` does.
const (
	knownOperators = "+ - * / & | && || ! == != < <= > >= =~ !~"
	knownNames     = "_ string bytes bool int float number rune float32 float64 " +
		"int8 int16 int32 int64 int128 uint uint8 uint16 uint32 uint64 uint128 " +
		"error len close matchIf matchN and or div mod quo rem"
)

// An allowList finds the syntax that the analysis does not know.
type allowList struct {
	places diag.Places
	syntax map[string]string
	// unknownFields holds, for each type seen, the fields that must not be set.
	unknownFields map[reflect.Type][]reflect.StructField
	// unknownNames holds, for each undeclared name seen, whether it is new to CUE.
	unknownNames map[string]bool
}

func newAllowList(places diag.Places) *allowList {
	return &allowList{
		places: places, syntax: knownSyntax(),
		unknownFields: map[reflect.Type][]reflect.StructField{}, unknownNames: map[string]bool{},
	}
}

func (a *allowList) check(file *ast.File) []*diag.Error {
	if isTooNew(file.LanguageVersion) {
		return []*diag.Error{versionError(a.places, file.Pos(), file.LanguageVersion)}
	}
	var errs []*diag.Error
	refuse := func(n ast.Node, what string) {
		errs = append(errs, a.places.Errorf(n.Pos(),
			"orchestrate cannot follow %s; write this in the syntax of CUE %s", what, languageVersion))
	}
	ast.Walk(file, func(n ast.Node) bool {
		what := a.unknownIn(n)
		if what != "" {
			refuse(n, what)
		}
		return what == ""
	}, nil)
	for _, id := range file.Unresolved {
		if id.Scope == nil && id.Node == nil && a.isUnknownName(id.Name) {
			refuse(id, "the predeclared name "+id.Name)
		}
	}
	return errs
}

// unknownIn describes what is unknown in one node of syntax, or returns "".
func (a *allowList) unknownIn(n ast.Node) string {
	value := reflect.ValueOf(n).Elem()
	name := value.Type().Name()
	if _, ok := a.syntax[name]; !ok {
		return "this syntax (" + name + ")"
	}
	for _, field := range a.unknownFieldsOf(value.Type()) {
		if !value.FieldByIndex(field.Index).IsZero() {
			return fmt.Sprintf("this syntax (%s.%s)", name, field.Name)
		}
	}
	var op token.Token
	switch n := n.(type) {
	case *ast.UnaryExpr:
		op = n.Op
	case *ast.BinaryExpr:
		op = n.Op
	}
	if op != token.ILLEGAL && !isWordOf(knownOperators, op.String()) {
		return "the operator " + op.String()
	}
	return ""
}

func (a *allowList) unknownFieldsOf(t reflect.Type) []reflect.StructField {
	fields, ok := a.unknownFields[t]
	if !ok {
		fields = slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
			return !f.IsExported() || f.Type == reflect.TypeFor[token.Pos]() || isWordOf(a.syntax[t.Name()], f.Name)
		})
		a.unknownFields[t] = fields
	}
	return fields
}

// isUnknownName reports whether CUE predeclares a name that the analysis does not know.
// A name that nothing declares is left for CUE to report.
func (a *allowList) isUnknownName(name string) bool {
	unknown, ok := a.unknownNames[name]
	if !ok && !isWordOf(knownNames, strings.TrimPrefix(name, "__")) {
		err := cuecontext.New().BuildExpr(ast.NewList(ast.NewIdent(name))).Err()
		unknown = err == nil || diag.UnknownName(err.Error()) == ""
	}
	a.unknownNames[name] = unknown
	return unknown
}

func isWordOf(words, word string) bool { return strings.Contains(" "+words+" ", " "+word+" ") }

// checkModuleVersion refuses a module in a newer language. Any other fault in the
// module's file is left for CUE's loader to report.
func (s *Files) checkModuleVersion() *diag.Error {
	dirs := s.packageDirs()
	name := filepath.Join(dirs[len(dirs)-1], "cue.mod", "module.cue")
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil
	}
	file, err := parser.ParseFile(name, nil)
	if err != nil {
		return nil
	}
	value := convert.Lookup(cuecontext.New().BuildFile(file), cue.Str("language"), cue.Str("version"))
	if version, _ := value.String(); isTooNew(version) {
		return versionError(s.Places, value.Pos(), version)
	}
	return nil
}

func isTooNew(version string) bool {
	v, err := semver.NewVersion(version)
	return err == nil && v.GreaterThan(semver.MustParse(languageVersion))
}

func versionError(places diag.Places, pos token.Pos, version string) *diag.Error {
	return places.Errorf(pos, "language version %s is newer than %s, the newest that orchestrate can follow; "+
		"lower language.version in cue.mod/module.cue, or upgrade orchestrate", version, languageVersion)
}
