package source

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/cue/diag"
)

func messages(errs []*diag.Error) string {
	var lines []string
	for _, e := range errs {
		lines = append(lines, e.Error())
	}
	return strings.Join(lines, "\n")
}

func TestAllowListIsForThisCUE(t *testing.T) {
	if got := cue.LanguageVersion(); got != languageVersion {
		t.Errorf("CUE is at %s and the analysis at %s; follow the package comment of internal/cue", got,
			languageVersion)
	}
}

// The experiments stand in for a later CUE, in which they need no attribute.
func TestUnknownSyntaxIsRefusedWithItsPosition(t *testing.T) {
	for _, c := range []struct{ experiment, text, want string }{
		{"try", `a: {if true {b: 1} else {b: 2}}`,
			"2:5: orchestrate cannot follow this syntax (Comprehension.Fallback)"},
		{"try", `a: {try {b: 1}}`, "2:5: orchestrate cannot follow this syntax (TryClause)"},
		{"aliasv2", `a~X: {b: 1}`, "2:1: orchestrate cannot follow this syntax (Field.Alias)"},
		{"aliasv2", `a: {b: 1, c: self.b}`, "2:14: orchestrate cannot follow the predeclared name self"},
		{"explicitopen", `#A: {}, a: #A...`, "2:12: orchestrate cannot follow this syntax (PostfixExpr)"},
	} {
		file, err := parser.ParseFile("env.cue", "@experiment("+c.experiment+")\n"+c.text)
		if err != nil {
			t.Fatal(err)
		}
		want := "env.cue:" + c.want + "; write this in the syntax of CUE " + languageVersion
		if got := messages(newAllowList(diag.Places{}).check(file)); got != want {
			t.Errorf("%s:\n got: %s\nwant: %s", c.text, got, want)
		}
	}
}

func TestUnknownOperatorIsRefused(t *testing.T) {
	x := ast.NewBinExpr(token.ARROW, ast.NewNull(), ast.NewNull())
	if got := newAllowList(diag.Places{}).unknownIn(x); got != "the operator <-" {
		t.Errorf("got %q", got)
	}
}

func TestAllKnownSyntaxIsAccepted(t *testing.T) {
	file, err := parser.ParseFile("env.cue", `// A comment.
@attribute()
package env
import s "strings"
let L = 1
X="a": Y={b?: int & >=0 | *-1, c!: _|_, [N=string]: N, (s.ToUpper("d")): "\(L)" @go(D), Y.b, ...}
e: [for k, v in X if !(k =~ "a") let w = v {w}, ...uint8][0:1][0]
f: __len(typo) + 1.5K
`, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	if errs := newAllowList(diag.Places{}).check(file); len(errs) > 0 {
		t.Error(messages(errs))
	}
	unseen := knownSyntax()
	ast.Walk(file, func(n ast.Node) bool { delete(unseen, reflect.TypeOf(n).Elem().Name()); return true }, nil)
	if len(unseen) > 0 {
		t.Errorf("the file has none of %v", unseen)
	}
}

func TestNewerLanguageIsRefusedWithItsPosition(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("cue.mod", 0o700); err != nil {
		t.Fatal(err)
	}
	for version, want := range map[string]string{
		"v0.9.0": "", languageVersion: "",
		"v0.99.0": "cue.mod/module.cue:2:11: language version v0.99.0 is newer than " + languageVersion,
	} {
		for name, text := range map[string]string{
			"env.cue":            "package env\n",
			"cue.mod/module.cue": "\ufeffmodule: \"example.com/m\"\r\nlanguage: version: \"" + version + "\"\r\n",
		} {
			if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		_, errs := Read(".", nil)
		if got, _, _ := strings.Cut(messages(errs), ", the newest"); got != want {
			t.Errorf("%s: got %q", version, got)
		}
	}
	// A module that is imported has a version of its own.
	imported := &ast.File{LanguageVersion: "v0.99.0"}
	if got := messages(newAllowList(diag.Places{}).check(imported)); !strings.Contains(got, "v0.99.0 is newer") {
		t.Errorf("got %q", got)
	}
}
