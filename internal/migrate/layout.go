package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/format"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/problem"
)

// A layout puts a draft's declarations in the order in which a person reads them.
type layout struct {
	*printer
	draft *Draft
	refs  *references
	decls []ast.Decl
}

func (d *Draft) render(refs *references, notes []Note) ([]byte, error) {
	l := &layout{printer: &printer{names: refs.names, imports: map[string]bool{}}, draft: d, refs: refs}
	l.add("name", ast.NewString(d.Name))
	l.addTodos()
	l.addSettings()
	l.addSecrets()
	l.addNodes()
	for _, named := range refs.named {
		value := l.expr(named.Value)
		l.add(refs.names[Identity(named)], value)
	}
	if len(notes) > 0 {
		lines := []string{"Notes from the import, to delete once they are read:"}
		for _, line := range grouped(notes, func(at Position) string { return at.from(d.Out) }) {
			lines = append(lines, "", line)
		}
		remarks := comment(lines...)
		remarks.Doc = false
		ast.SetRelPos(remarks, token.NewSection)
		l.decls = append(l.decls, remarks)
	}
	if l.err != nil {
		return nil, l.err
	}
	text, err := format.Node(&ast.File{Decls: append(l.preamble(), l.decls...)})
	if err != nil {
		return nil, err
	}
	// Columns are aligned by the positions that only parsing gives.
	return format.Source(text)
}

func (l *layout) preamble() []ast.Decl {
	clause := &ast.Package{Name: ast.NewIdent("env")}
	ast.AddComment(clause, comment("Imported from "+l.draft.Origin+"."))
	if len(l.imports) == 0 {
		return []ast.Decl{clause}
	}
	imports := &ast.ImportDecl{}
	for _, path := range slices.Sorted(maps.Keys(l.imports)) {
		imports.Specs = append(imports.Specs, ast.NewImport(nil, path))
	}
	return []ast.Decl{clause, imports}
}

func (l *layout) add(name string, value ast.Expr, about ...string) {
	field := &ast.Field{Label: ast.NewIdent(name), Value: value}
	ast.SetRelPos(field, token.NewSection)
	if len(about) > 0 {
		remarks := comment(about...)
		ast.SetRelPos(remarks, token.NewSection)
		ast.SetRelPos(field, token.Newline)
		ast.AddComment(field, remarks)
	}
	l.decls = append(l.decls, field)
}

// comment wraps paragraphs, so that no line end in them can end the comment.
func comment(paragraphs ...string) *ast.CommentGroup {
	const width = 100
	group := &ast.CommentGroup{Doc: true}
	for _, paragraph := range paragraphs {
		line := "//"
		for _, word := range strings.Fields(strings.Map(printable, paragraph)) {
			if len(line)+len(word) >= width && line != "//" {
				group.List, line = append(group.List, &ast.Comment{Text: line}), "//"
			}
			line += " " + word
		}
		group.List = append(group.List, &ast.Comment{Text: line})
	}
	return group
}

func printable(r rune) rune {
	if r < ' ' || r == '\uFEFF' {
		return ' '
	}
	return r
}

func (l *layout) addTodos() {
	var fields []ast.Decl
	for _, todo := range l.refs.todos {
		message := ast.NewString(todo.At.from(l.draft.Out) + ": " + todo.Text)
		field := &ast.Field{Label: l.label(l.names[todo]), Value: ast.NewCall(ast.NewIdent("error"), message)}
		if len(todo.Nodes) > 0 {
			ast.AddComment(field, comment("For "+problem.Few(todo.Nodes)+"."))
		}
		fields = append(fields, field)
	}
	if len(fields) > 0 {
		l.add("todo", block(fields...), "What could not be translated. Replace each error with the value that it stands for, "+
			"or delete it once it is dealt with. If its nodes need different values, write those in the nodes.")
	}
}

func (l *layout) addSettings() {
	var fields []ast.Decl
	for _, tag := range l.refs.tags {
		kind, attribute, about := "string", tag.flag(), "Stands for "+tag.Origin+"."
		switch tag.Value.(type) {
		case bool:
			kind, attribute = "bool", attribute+",type=bool"
		case json.Number:
			kind, attribute = "number", attribute+",type=number"
		}
		value := Compute("*$0 | "+kind, tag.Value)
		if at, fixed := l.draft.choices.fixed[tag.Name]; tag.Value == nil {
			value.Form = kind
		} else if fixed {
			value.Form, about = "$0", fmt.Sprintf("%s It decided %s, so import again for another value.", about, at.from(l.draft.Out))
		}
		field := &ast.Field{Label: l.label(l.names[tag]), Value: l.expr(value), Attrs: []*ast.Attribute{{Text: "@tag(" + attribute + ")"}}}
		ast.AddComment(field, comment(about))
		fields = append(fields, field)
	}
	if len(fields) > 0 {
		l.add("settings", block(fields...), "Change one with -t NAME=VALUE.")
	}
}

func (l *layout) addSecrets() {
	sources := map[string]any{}
	for _, secret := range l.refs.secrets {
		sources[l.names[secret]] = secret.source
	}
	if len(sources) > 0 {
		l.add("secrets", l.expr(sources))
	}
}

func (l *layout) addNodes() {
	nodes := l.draft.Nodes
	s := share(nodes)
	inNodes := func(label ast.Label, value ast.Expr) ast.Expr {
		return &ast.StructLit{Elts: []ast.Decl{&ast.Field{Label: label, Value: value}}}
	}
	anyString := ast.NewIdent("string")
	if len(s.pattern) > 0 {
		l.add("nodes", inNodes(ast.NewList(anyString), l.body(s.pattern, usesUnit(s.pattern), anyString)), "What every node has.")
	}
	bases, needsUnit := make([][]ast.Expr, len(nodes)), make([]bool, len(nodes))
	for _, t := range s.templates {
		name := l.refs.hidden.claim("_" + identifier(t.name))
		l.add(name, l.body(t.leaves, usesUnit(t.leaves), anyString))
		for _, i := range t.members {
			bases[i], needsUnit[i] = append(bases[i], ast.NewIdent(name)), needsUnit[i] || usesUnit(t.leaves)
		}
	}
	for i, node := range nodes {
		body := l.body(s.own[i], needsUnit[i] || usesUnit(s.pattern), ast.NewString(node.Unit))
		l.add("nodes", inNodes(l.label(node.Name), ast.NewBinExpr(token.AND, append(bases[i], body)...)))
	}
}

func usesUnit(leaves []leaf) bool {
	return slices.ContainsFunc(leaves, func(l leaf) bool { return slices.Contains(Find[Bound](l.value), unitField) })
}

// body writes leaves as a node's fields, after the unit's field if that is wanted.
func (l *layout) body(leaves []leaf, wantsUnit bool, unit ast.Expr) ast.Expr {
	order := strings.Fields("kind cluster name namespace source chart version binary workspace dependsOn protect timeout " +
		"rollback crds retry backend backendConfig varFiles vars valuesFiles values env generate")
	tree := map[string]any{}
	for _, one := range leaves {
		at := tree
		for _, label := range one.path[:len(one.path)-1] {
			if at[label] == nil {
				at[label] = map[string]any{}
			}
			at = at[label].(map[string]any)
		}
		at[one.path[len(one.path)-1]] = one.value
	}
	defer l.indent()()
	var fields []ast.Decl
	if wantsUnit {
		fields = append(fields, &ast.Field{Label: ast.NewIdent(string(unitField)), Value: unit})
	}
	for _, name := range slices.SortedFunc(maps.Keys(tree), func(a, b string) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a), slices.Index(order, b)), cmp.Compare(a, b))
	}) {
		fields = append(fields, &ast.Field{Label: l.label(name), Value: l.expr(tree[name])})
	}
	return block(fields...)
}
