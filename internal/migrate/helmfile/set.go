package helmfile

import (
	"cmp"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// setValues returns what the release's --set flags give. Helm takes those for --set first,
// then those for --set-string, and then those for --set-file.
func (r *release) setValues(layers []layer) map[string]any {
	values := map[string]any{}
	apply := func(entry *node, kind setKind) {
		if err := r.set(values, layers, entry, kind); err != nil {
			r.draft.Require(r.todoFor(entry.at, err), r.nodeName)
		}
	}
	var files []func()
	for _, field := range []string{"setTemplate", "set", "env", "setString"} {
		for _, entry := range r.get(field).list() {
			kind := setKind{templated: field == "setTemplate", fromEnv: field == "env", asString: field == "setString"}
			if kind.fromFile = entry.get("value").String() == "" && entry.get("file") != nil; kind.fromFile {
				files = append(files, func() { apply(entry, kind) })
			} else {
				apply(entry, kind)
			}
		}
	}
	for _, applyFile := range files {
		applyFile()
	}
	if len(values) == 0 {
		return nil
	}
	return r.valuesOf(plainDocument(cmp.Or(r.get("set"), r.node).at, ""), values)
}

type setKind struct{ templated, fromEnv, fromFile, asString bool }

func (r *release) set(values map[string]any, layers []layer, entry *node, kind setKind) (err error) {
	text := func(n *node) string {
		if !kind.templated {
			return n.String()
		}
		rendered, failed := r.rendered(n)
		err = cmp.Or(err, failed)
		return rendered
	}
	escape := strings.NewReplacer("{", `\{`, "}", `\}`, ",", `\,`).Replace
	scalar := func(value string) string {
		if value = r.marks.renumber(value, func(*mark) {}); !kind.asString {
			r.marks.noteSetValue(value)
		}
		return escape(value)
	}
	helper := &renderer{reader: r.reader, dir: r.state.dir, at: entry.at}
	name, value := escape(r.marks.insist(entry.at, "the name of a value", text(entry.get("name")))), text(entry.get("value"))
	parse := strvals.ParseInto
	switch {
	case kind.fromFile:
		content, failed := helper.readFile(r.marks.insist(entry.at, "this path", text(entry.get("file"))))
		value, err = "file", cmp.Or(err, failed)
		parse = func(line string, into map[string]any) error {
			return strvals.ParseIntoFile(line, into, func([]rune) (any, error) { return content, nil })
		}
	case kind.fromEnv:
		value = scalar(helper.variable(value, nil))
	case value != "":
		value = scalar(value)
	case len(entry.get("values").list()) > 0:
		value = "{" + strings.Join(each(entry.get("values").list(), func(n *node) string { return scalar(text(n)) }), ",") + "}"
	default:
		r.draft.NoteEach(entry.at, "these were left out, since helmfile does not set an empty value", name)
		return err
	}
	if kind.asString {
		parse = strvals.ParseIntoString
	}
	if err = cmp.Or(err, r.seedList(values, layers, entry.at, name)); err == nil && parse(name+"="+value, values) != nil {
		return &located{entry.at, "Helm cannot set " + name + "; correct its name"}
	}
	return err
}

// seedList copies the list that a name such as hosts[0].name reaches into from the layers.
// --set changes one element of it, whereas a list in `values` replaces it.
func (r *release) seedList(values map[string]any, layers []layer, at migrate.Position, name string) error {
	prefix, _, indexed := strings.Cut(name, "[")
	probe := map[string]any{}
	if !indexed || strvals.ParseInto(prefix+"=x", probe) != nil {
		return nil
	}
	var path []string
	for len(probe) == 1 {
		for key, inner := range probe {
			path = append(path, key)
			probe, _ = inner.(map[string]any)
		}
	}
	if _, seeded := valueAt(values, path); seeded {
		return nil
	}
	var list any
	for _, l := range layers {
		if l.contents == nil {
			return &located{at, name + " changes a list that a file of secrets may set, and that file cannot be read; put it in place"}
		}
		if found, ok := valueAt(l.contents, path); ok {
			list = found
		}
	}
	if _, isList := list.([]any); !isList {
		return nil
	}
	r.draft.Note(at, "%s changes one element of a list, so the whole list was copied into `values`", name)
	return strvals.ParseIntoFile(prefix+"=list", values, func([]rune) (any, error) { return r.marks.embedExactly(list), nil })
}

func valueAt(value any, path []string) (any, bool) {
	for _, key := range path {
		fields, _ := value.(map[string]any)
		var found bool
		if value, found = fields[key]; !found {
			return nil, false
		}
	}
	return value, true
}
