package ui_test

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"cuelang.org/go/cue/parser"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/orchestrate/orchestrate/test/harness"
)

// A page is what the tests need of a Markdown file.
type page struct {
	blocks         []block
	links, anchors []string
}

// A block is fenced code. A comment before it may say <!-- in: DIR -->, for a
// directory of the checkout to work in, or <!-- file: PATH -->, where it is saved.
type block struct {
	language, text string
	in, file       string
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	source := []byte(readFile(t, path))
	directive := regexp.MustCompile(`<!-- (in|file): (\S+) -->`)
	var p page
	notes := map[string]string{}
	root := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.HTMLBlock:
			for _, match := range directive.FindAllStringSubmatch(string(node.Lines().Value(source)), -1) {
				notes[match[1]] = match[2]
			}
		case *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, block{string(node.Language(source)), string(node.Lines().Value(source)), notes["in"], notes["file"]})
			clear(notes)
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			p.anchors = append(p.anchors, anchor(string(node.Lines().Value(source))))
		}
		return ast.WalkContinue, nil
	})
	return p
}

// anchor names a heading as GitHub does.
func anchor(heading string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
			return unicode.ToLower(r)
		default:
			return -1
		}
	}, heading)
}

// eachFile runs a subtest for each file below some places whose name matches a pattern.
func eachFile(t *testing.T, pattern string, places []string, test func(t *testing.T, path string)) {
	t.Helper()
	root, found := harness.Checkout(t), false
	for _, place := range places {
		err := fs.WalkDir(os.DirFS(root), place, func(path string, _ fs.DirEntry, err error) error {
			if match, _ := filepath.Match(pattern, filepath.Base(path)); match && err == nil && !strings.Contains(path, "/.") {
				found = true
				t.Run(path, func(t *testing.T) { test(t, filepath.Join(root, path)) })
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if !found {
		t.Fatalf("no %s in %q", pattern, places)
	}
}

func manual() []string { return []string{"README.md", "docs", "examples"} }

func TestEveryExampleIsValid(t *testing.T) {
	t.Parallel()
	eachFile(t, "env.cue", []string{"examples"}, func(t *testing.T, path string) {
		orchestrate(t, filepath.Dir(path), "validate")
	})
}

func TestEveryEnvironmentInTheManualIsValid(t *testing.T) {
	t.Parallel()
	name, nodes := regexp.MustCompile(`(?m)^name:`), regexp.MustCompile(`(?m)^nodes:`)
	eachFile(t, "*.md", manual(), func(t *testing.T, path string) {
		files := map[string]string{}
		for _, b := range readPage(t, path).blocks {
			if b.file != "" {
				files[b.file] = b.text
			}
			if b.language != "cue" {
				continue
			}
			if _, err := parser.ParseFile("block", b.text); err != nil {
				t.Errorf("%v:\n%s", err, b.text)
			} else if name.MatchString(b.text) && nodes.MatchString(b.text) {
				validateBlock(t, b, files)
			}
		}
	})
}

func validateBlock(t *testing.T, b block, files map[string]string) {
	t.Helper()
	dir := t.TempDir()
	if b.in != "" {
		if err := os.CopyFS(dir, os.DirFS(filepath.Join(harness.Checkout(t), b.in))); err != nil {
			t.Fatal(err)
		}
	}
	for name, content := range files {
		writeFile(t, filepath.Join(dir, name), content)
	}
	env := cmp.Or(b.file, "env.cue")
	writeFile(t, filepath.Join(dir, env), b.text)
	t.Logf("validating:\n%s", b.text)
	orchestrate(t, dir, "validate", env)
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	eachFile(t, "*.md", manual(), func(t *testing.T, path string) {
		for _, link := range readPage(t, path).links {
			if strings.Contains(link, "://") {
				continue
			}
			target, heading, _ := strings.Cut(link, "#")
			target = filepath.Join(filepath.Dir(path), cmp.Or(target, filepath.Base(path)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: no such file", link)
			} else if heading != "" && !slices.Contains(readPage(t, target).anchors, heading) {
				t.Errorf("%s: no such heading", link)
			}
		}
	})
}

func TestThePictureInTheReadmeIsCurrent(t *testing.T) {
	t.Parallel()
	root := harness.Checkout(t)
	if orchestrate(t, root, "graph", "examples/kafka/env.cue", "--format", "svg") != readFile(t, filepath.Join(root, "docs/images/kafka.svg")) {
		t.Error("docs/images/kafka.svg is stale; run `make docs`")
	}
}
