// Package refdoc writes the pages of docs/reference from the CUE schemas.
//
// It reads syntax and not values, because a reference should show a field as its
// author wrote it: in order, with its comment, and with definitions by name.
package refdoc

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/parser"
)

const notice = "<!-- Generated from schemas/ by `make docs`. Edit the schema, not this file. -->\n\n"

// A topic is a definition that has a page of its own.
type topic struct{ definition, page, title, noun string }

func topics() []topic {
	return []topic{
		{"#Env", "environment.md", "The environment", "environment"},
		{"#Node", "node.md", "Every node", "node"},
		{"#Cluster", "cluster.md", "Clusters", "cluster"},
		{"#Check", "check.md", "Checks", "check"},
		{"#Runner", "runner.md", "Runners", "runner"},
		{"#Ignore", "ignore.md", "Ignored fields", "rule"},
	}
}

// A library holds the top-level declarations of the schemas.
type library struct {
	definitions, kinds map[string]*ast.Field
}

// Pages returns the content of each page by its file name.
func Pages(schemas fs.FS) (map[string]string, error) {
	lib, err := read(schemas)
	if err != nil {
		return nil, err
	}
	pages := map[string]string{}
	index := notice + "# Reference\n\n| Page | Subject |\n|---|---|\n"
	for _, t := range topics() {
		if field := lib.definitions[t.definition]; field != nil {
			about := strings.Replace(comment(field), t.definition, "`"+t.definition+"`", 1)
			pages[t.page] = fmt.Sprintf("%s# %s\n\n%s\n\n%s", notice, t.title, prose(about), inputTable(lib.rows("", field.Value, nil)))
			index += fmt.Sprintf("| [%s](%s) | %s |\n", t.title, t.page, cell(firstSentence(about)))
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(lib.kinds)) {
		pages[kind+".md"] = lib.kindPage(kind)
		index += fmt.Sprintf("| [`%s`](%[1]s.md) | %s |\n", kind, cell(firstSentence(comment(lib.kinds[kind]))))
	}
	pages["README.md"] = index
	return pages, nil
}

func read(schemas fs.FS) (*library, error) {
	names, err := fs.Glob(schemas, "*.cue")
	if err != nil {
		return nil, err
	}
	lib := &library{definitions: map[string]*ast.Field{}, kinds: map[string]*ast.Field{}}
	for _, name := range names {
		text, err := fs.ReadFile(schemas, name)
		if err != nil {
			return nil, err
		}
		file, err := parser.ParseFile(name, text, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, field := range fields(file.Decls) {
			if body, ok := field.Value.(*ast.StructLit); ok && label(field) == "#Kinds" {
				for _, kind := range fields(body.Elts) {
					lib.kinds[label(kind)] = &ast.Field{Label: kind.Label, Value: kind.Value}
					ast.SetComments(lib.kinds[label(kind)], slices.Concat(ast.Comments(field), ast.Comments(kind)))
				}
			} else {
				lib.definitions[label(field)] = field
			}
		}
	}
	delete(lib.kinds, "")
	return lib, nil
}

func (lib *library) kindPage(kind string) string {
	var inputs, outputs []row
	common := "It also has the fields of [every node](node.md)."
	anyOutput := "The outputs are not fixed."
	for _, r := range lib.rows("", lib.kinds[kind].Value, nil) {
		switch name, isOutput := strings.CutPrefix(r.path, "outputs."); {
		case isOutput:
			r.path = name
			outputs = append(outputs, r)
		case r.path == "timeout":
			common += " The default `timeout` is " + r.fallback + "."
		case r.path == "outputs" && r.about != "":
			anyOutput = r.about
		case r.path != "kind" && r.path != "outputs":
			inputs = append(inputs, r)
		}
	}
	page := fmt.Sprintf("%s# `%s`\n\n%s\n\nThe [guide](../%s) describes how it behaves.\n%s\n\n## Inputs\n\n%s\n## Outputs\n\n",
		notice, kind, prose(comment(lib.kinds[kind])), guide(kind), common, inputTable(inputs))
	if len(outputs) == 0 {
		return page + prose(anyOutput) + "\n"
	}
	page += "| Output | Type | Meaning |\n|---|---|---|\n"
	for _, r := range outputs {
		page += fmt.Sprintf("| `%s` | %s | %s |\n", r.path, cell(r.typ), cell(r.about))
	}
	return page
}

// guide returns the page of the manual that explains a kind.
func guide(kind string) string {
	if kind == "export" || kind == "import" {
		return "teams.md"
	}
	return "kinds/" + kind + ".md"
}

func inputTable(rows []row) string {
	table := "| Field | Type | Default | Meaning |\n|---|---|---|---|\n"
	for _, r := range rows {
		table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", r.path, cell(r.typ), cell(r.fallback), cell(r.about))
	}
	return table
}

// prose keeps a comment from being read as HTML or as mathematics.
func prose(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer("<", "&lt;", "$", `\$`, "*", `\*`, "~", `\~`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

func cell(text string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(prose(text)), " "), "|", `\|`)
}

func firstSentence(text string) string {
	first, _, _ := strings.Cut(strings.Join(strings.Fields(text), " "), ". ")
	return strings.TrimSuffix(first, ".") + "."
}
