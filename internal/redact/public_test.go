package redact_test

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/nodes"
)

var update = flag.Bool("update", false, "rewrite vocabulary.txt")

func TestVocabularyIsThatOfTheSource(t *testing.T) {
	var words []string
	word := regexp.MustCompile(`%\S*?[a-zA-Z]|(-*\pL[\pL_-]*)`)
	collect := func(node ast.Node) bool {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value)
			for _, match := range word.FindAllStringSubmatch(text, -1) {
				words = append(words, match[1])
			}
		}
		_, isImport := node.(*ast.ImportSpec)
		_, isField := node.(*ast.Field)
		return !isImport && !isField
	}
	for _, root := range []string{"../../graph", "../../internal", "../../nodes"} {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err == nil {
				ast.Inspect(file, collect)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	want := strings.TrimSpace(strings.Join(data.Union(words), "\n")) + "\n"
	if *update {
		if err := os.WriteFile("vocabulary.txt", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile("vocabulary.txt"); err != nil || string(got) != want {
		t.Errorf("vocabulary.txt is out of date (%v); run `make docs`", err)
	}
}

func TestADocumentHidesNoPublicWord(t *testing.T) {
	m := redact.New()
	m.MaskName("prod-db")
	m.AddValues(nodes.Values{Secret: []nodes.Path{{"values"}, {"token"}}, Data: map[string]any{
		"token":  "tok3n-of-monday",
		"values": []any{"release", "conf", "prod", "settings", "hunter2", "is protected"},
	}})
	// What a driver reports of the document does not make it more secret.
	m.Learn(nodes.Values{Data: map[string]any{"field": "settings"}, Secret: []nodes.Path{{"field"}}})

	for name, want := range map[string]string{
		"ConfigMap prod/settings":     "ConfigMap prod/settings",
		"Secret prod/tok3n-of-monday": "Secret prod/(secret)",
	} {
		if got := m.MaskName(name); got != want {
			t.Errorf("the name %q became %q, want %q", name, got, want)
		}
	}
	for message, want := range map[string]string{
		"prod-db: the release is protected":  "prod-db: the release is protected",
		"another configuration":              "another configuration",
		`node "prod-db" has prod/settings`:   `node "prod-db" has prod/settings`,
		"password hunter2, tok3n-of-monday":  "password (secret), (secret)",
		"'release' does not match a pattern": "'(secret)' does not match a pattern",
	} {
		if got := m.Mask(message); got != want {
			t.Errorf("the message %q became %q, want %q", message, got, want)
		}
	}
	for text, want := range map[string]bool{"release": true, "hunter2": true, "prod-db": false} {
		if m.Contains(text) != want {
			t.Errorf("Contains(%q) is not %t", text, want)
		}
	}
	var log strings.Builder
	w := m.Writer(&log)
	if _, err := w.Write([]byte("user release\n")); err != nil || log.String() != "user (secret)\n" {
		t.Errorf("the log has %q, %v", log.String(), err)
	}
}

func TestAGivenSecretIsMaskedEvenIfItIsAPublicWord(t *testing.T) {
	m := masker("release")
	m.MaskName("release")
	if got := m.Mask("the release"); got != "the (secret)" {
		t.Errorf("got %q", got)
	}
}

func TestThePasswordOfAURLIsMaskedAlone(t *testing.T) {
	if got := masker("postgres://admin:hunter2@db/").Mask("bad password hunter2"); got != "bad password (secret)" {
		t.Errorf("got %q", got)
	}
}
