package tf

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// computed stands for a part of a string that is not known without evaluating.
const computed = "\x00"

var (
	placeholder = regexp.MustCompile(`\$\{[^}]*\}|%(\[\d+\])?[sv]|[*?{]`)
	// proseName and commandName match the names of attributes, keys and variables.
	proseName   = regexp.MustCompile(`(?i)^(//|deprecated|error_message|(default_)?tags|(.*_)?(description|comment)s?)$`)
	commandName = regexp.MustCompile(`(?i)(^|_)(commands?|cmds?|scripts?|program|interpreter|args|arguments)(_|$)`)
	// patternFunction matches those whose later arguments are text to look for.
	patternFunction = regexp.MustCompile(`^(replace|startswith|endswith|strcontains|trimprefix|trimsuffix|trim)$`)
)

// A use is what a string is for, which decides where in it a path may be.
type use int

const (
	// asValue finds a path that is the whole string, or follows "${…}/".
	asValue use = iota
	// asCommand finds one in each word too.
	asCommand
	// asProse finds none.
	asProse
)

// A pathFinder lists the paths that climb out of a directory. It errs towards too
// many, since a file that is missing from the copy could make fileset or fileexists
// quietly give another answer. It holds the names of the variables and local values
// that commands are made from.
type pathFinder map[string]bool

// newPathFinder reads the files of one module.
func newPathFinder(files []*hcl.File) pathFinder {
	var attributes []*hclsyntax.Attribute
	for _, f := range files {
		if body, native := f.Body.(*hclsyntax.Body); native {
			_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
				if attribute, ok := node.(*hclsyntax.Attribute); ok {
					attributes = append(attributes, attribute)
				}
				return nil
			})
		}
	}
	p := pathFinder{}
	for known := -1; known < len(p); {
		known = len(p)
		attributes = slices.DeleteFunc(attributes, func(attribute *hclsyntax.Attribute) bool {
			if p.use(asValue, attribute.Name) != asCommand {
				return false
			}
			for _, t := range attribute.Expr.Variables() {
				if root, name := reference(t); root == "var" || root == "local" {
					p[name] = true
				}
			}
			return true
		})
	}
	return p
}

// use returns that of what has a name, inside something of another use.
func (p pathFinder) use(outer use, name string) use {
	switch {
	case outer != asValue:
		return outer
	case proseName.MatchString(name):
		return asProse
	case p[name] || commandName.MatchString(name):
		return asCommand
	}
	return asValue
}

func (p pathFinder) inFile(f *hcl.File) []string {
	body, native := f.Body.(*hclsyntax.Body)
	if !native {
		var tree any
		_ = json.Unmarshal(f.Bytes, &tree) // The parser has reported any error.
		return p.inData(tree)
	}
	return p.inSyntax(body, asValue)
}

func (p pathFinder) inData(tree any) []string {
	var paths []string
	data.Leaves(nil, tree, func(at nodes.Path, leaf any) {
		text, _ := leaf.(string)
		if !strings.Contains(text, "..") {
			return
		}
		as := asValue
		for _, name := range at {
			as = p.use(as, name)
		}
		paths = append(paths, pathsInText(text, as)...)
		// In a JSON file, an expression is inside a string.
		if strings.Contains(text, "${") {
			if template, problems := hclsyntax.ParseTemplate([]byte(text), "", hcl.InitialPos); !problems.HasErrors() {
				paths = append(paths, p.inSyntax(template, as)...)
			}
		}
	})
	return paths
}

func (p pathFinder) inSyntax(node hclsyntax.Node, as use) []string {
	w := &pathWalker{finder: p, uses: []use{as}, inner: map[hcl.Range]use{}}
	_ = hclsyntax.Walk(node, w)
	return w.paths
}

type pathWalker struct {
	finder pathFinder
	// uses has that of each node from the top down to the present one. inner has
	// those that a node has given to its parts.
	uses  []use
	inner map[hcl.Range]use
	paths []string
}

func (w *pathWalker) Enter(node hclsyntax.Node) hcl.Diagnostics {
	as := w.uses[len(w.uses)-1]
	if _, isExpression := node.(hclsyntax.Expression); isExpression && len(w.inner) > 0 {
		if given, found := w.inner[node.Range()]; found {
			as = given
		}
	}
	switch node := node.(type) {
	case *hclsyntax.Block:
		if node.Type == "variable" && len(node.Labels) == 1 && node.Body.Attributes["default"] != nil {
			w.give(node.Body.Attributes["default"].Expr, as, w.finder.use(as, node.Labels[0]))
		}
	case *hclsyntax.Attribute:
		as = w.finder.use(as, node.Name)
	case *hclsyntax.ObjectConsExpr:
		for _, item := range node.Items {
			if key, _ := item.KeyExpr.Value(nil); key.Type() == cty.String && key.IsKnown() && !key.IsNull() {
				w.give(item.ValueExpr, as, w.finder.use(as, key.AsString()))
			}
		}
	case *hclsyntax.FunctionCallExpr:
		if up := parentOfModule(node); up != "" {
			w.paths = append(w.paths, up)
		}
		switch {
		case as == asProse && (strings.HasPrefix(node.Name, "file") || node.Name == "templatefile"):
			as = asValue
		case patternFunction.MatchString(node.Name) && len(node.Args) > 1:
			w.give(node.Args[1], as, asProse)
		}
	case *hclsyntax.TemplateExpr:
		w.paths = append(w.paths, pathsInText(templateText(node), as)...)
	}
	w.uses = append(w.uses, as)
	return nil
}

func (w *pathWalker) give(part hclsyntax.Expression, outer, as use) {
	if as != outer {
		w.inner[part.Range()] = as
	}
}

func (w *pathWalker) Exit(hclsyntax.Node) hcl.Diagnostics {
	w.uses = w.uses[:len(w.uses)-1]
	return nil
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

// pathsInText takes a path whose end is computed for its directory.
func pathsInText(text string, as use) []string {
	if as == asProse || !strings.Contains(text, "..") {
		return nil
	}
	text = placeholder.ReplaceAllString(text, computed)
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'=;&|<>()", r) })
	if as != asCommand {
		words = slices.DeleteFunc(words, func(word string) bool { return !strings.Contains(word, computed+"/") })
	}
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
		// Dots on their own, as in "1 .. 9", are not a path.
		if word == ".." && !strings.Contains(text, "/..") && text != ".." && !strings.Contains(text, "cd ..") {
			continue
		}
		if word = path.Clean(word); word == ".." || strings.HasPrefix(word, "../") {
			paths = append(paths, word)
		}
	}
	return data.Union(paths)
}
