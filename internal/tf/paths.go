package tf

import (
	"encoding/json"
	"path"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// computed stands for a part of a string that is not known without evaluating.
const computed = "\x00"

var placeholder = regexp.MustCompile(`\$\{[^}]*\}|%(\[\d+\])?[sv]|[*?{]`)

// pathsInFile lists the paths that climb out of a directory in any string of a
// file. It errs towards too many: a file that is missing from the copy could
// make fileset or fileexists quietly give another answer.
func pathsInFile(f *hcl.File) []string {
	body, native := f.Body.(*hclsyntax.Body)
	if !native {
		var tree any
		_ = json.Unmarshal(f.Bytes, &tree) // The parser has reported any error.
		return pathsInData(tree)
	}
	var paths []string
	_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.TemplateExpr:
			paths = append(paths, pathsInText(templateText(node))...)
		case *hclsyntax.FunctionCallExpr:
			if up := parentOfModule(node); up != "" {
				paths = append(paths, up)
			}
		}
		return nil
	})
	return paths
}

func templateText(template *hclsyntax.TemplateExpr) string {
	var text strings.Builder
	for _, part := range template.Parts {
		if literal, ok := part.(*hclsyntax.LiteralValueExpr); ok && literal.Val.Type() == cty.String {
			text.WriteString(literal.Val.AsString())
		} else {
			text.WriteString(computed)
		}
	}
	return text.String()
}

// parentOfModule gives ".." for dirname(abspath(path.module)) and its like.
func parentOfModule(call *hclsyntax.FunctionCallExpr) string {
	up := ""
	var inner hclsyntax.Expression = call
	for {
		next, ok := inner.(*hclsyntax.FunctionCallExpr)
		if !ok || len(next.Args) != 1 || next.Name != "dirname" && next.Name != "abspath" {
			break
		}
		if next.Name == "dirname" {
			up = path.Join(up, "..")
		}
		inner = next.Args[0]
	}
	if name, ok := inner.(*hclsyntax.ScopeTraversalExpr); ok && name.Traversal.RootName() == "path" {
		return up
	}
	return ""
}

func pathsInData(tree any) []string {
	var paths []string
	data.Leaves(nil, tree, func(_ nodes.Path, leaf any) {
		if text, ok := leaf.(string); ok {
			paths = append(paths, pathsInText(text)...)
		}
	})
	return paths
}

// pathsInText reads text both as one path and as the words of a command. Where
// the end of a path is computed, its directory stands for it.
func pathsInText(text string) []string {
	if !strings.Contains(text, "..") {
		return nil
	}
	text = placeholder.ReplaceAllString(text, computed)
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'=;&|<>()", r) })
	var paths []string
	for _, word := range append(words, text) {
		before, _, found := strings.Cut(word, "..")
		if !found {
			continue
		}
		if i := strings.LastIndex(before, computed); i >= 0 {
			word = strings.TrimPrefix(word[i+1:], "/")
		}
		if known, _, cut := strings.Cut(word, computed); cut {
			word = known[:strings.LastIndex(known, "/")+1]
		}
		// Dots on their own in a sentence are not a path.
		if word == ".." && !strings.Contains(text, "/..") && text != ".." && !strings.Contains(text, "cd ..") {
			continue
		}
		if word = path.Clean(word); word == ".." || strings.HasPrefix(word, "../") {
			paths = append(paths, word)
		}
	}
	return data.Union(paths)
}
