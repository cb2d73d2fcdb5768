package helmfile

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

// A layer is an element of valuesFiles.
type layer struct {
	value any
	// contents are its values, with secrets for those of an encrypted file. They are nil if
	// they cannot be had.
	contents map[string]any
}

// layers returns the values in Helm's order: valuesTemplate, values, and then secrets.
func (r *release) layers() (layers []layer) {
	for _, field := range []string{"valuesTemplate", "values", "secrets"} {
		for _, entry := range r.get(field).list() {
			var found []layer
			var err error
			switch {
			case field == "secrets":
				found, err = r.secretLayer(entry)
			case entry.fields == nil:
				found, err = r.fileLayer(entry)
			default:
				found, err = r.inlineLayer(entry, field == "valuesTemplate")
			}
			if layers = append(layers, found...); err != nil {
				layers = append(layers, layer{value: r.todoFor(entry.at, err)})
			}
		}
	}
	return layers
}

// valuesOf returns the values that were parsed from a document as they are written.
func (r *release) valuesOf(from document, parsed any) map[string]any {
	at := from.position(1)
	// A reference is resolved first, since it may hold a token.
	embedded := migrate.MapStrings(parsed, func(text string) any {
		ref := refPattern.FindString(text)
		if ref == "" {
			return text
		}
		before, _, _ := strings.Cut(from.text, ref)
		return r.marks.embedExactly(r.resolveRefs(from.position(1+strings.Count(before, "\n")), r.state.dir, text))
	})
	values, _ := r.draft.Guard(at, r.Name, r.marks.expand(at, embedded)).(map[string]any)
	return values
}

func (r *release) inlineLayer(entry *node, isTemplate bool) ([]layer, error) {
	if isTemplate {
		text, err := toYAML(entry.data(r.stateScalar))
		if err != nil {
			return nil, err
		}
		rendered, err := r.render(r.state.dir, entry.at, text, r.data())
		if err != nil {
			return nil, err
		}
		documents, err := r.marks.parse(rendered)
		if err != nil || len(documents) == 0 {
			return nil, err
		}
		entry = documents[0]
	}
	values := r.valuesOf(plainDocument(entry.at, ""), entry.data(asParsed))
	return []layer{{values, values}}, nil
}

// fileOf returns "" for an optional file that is missing.
func (r *release) fileOf(entry, handler *node) (string, error) {
	path, err := r.rendered(entry)
	if err != nil {
		return "", err
	}
	names, err := r.findFiles(r.state.dir, &node{at: entry.at, text: r.get("valuesPathPrefix").String() + path}, handler)
	if len(names) > 1 {
		return "", &located{entry.at, "this names several files, which helmfile refuses too; list each"}
	}
	return append(names, "")[0], err
}

// fileLayer names a plain file, and holds what a template renders.
func (r *release) fileLayer(entry *node) ([]layer, error) {
	name, err := r.fileOf(entry, cmp.Or(r.get("missingFileHandler"), r.state.get("missingFileHandler")))
	if name == "" {
		return nil, err
	}
	rendered, err := r.renderFile(name, r.data())
	if err != nil {
		return nil, err
	}
	at := migrate.Position{File: name}
	r.marks.noteScalars(rendered)
	// Helm's YAML is not helmfile's: here `no` is false, and a key may be given twice.
	parsed, err := loader.LoadValues(strings.NewReader(rendered.text))
	if err != nil {
		_, cause, _ := strings.Cut(err.Error(), "yaml: ")
		return nil, rendered.failure(cmp.Or(cause, "it is not a mapping"))
	}
	if filepath.Ext(name) != templateExtension && !refPattern.MatchString(rendered.text) {
		return []layer{{r.draft.Path(name), r.marks.expand(at, parsed).(map[string]any)}}, nil
	}
	values := r.valuesOf(rendered, parsed)
	r.draft.Note(at, "this was rendered into the nodes that use it, so later edits to it, or to the state's values, have no effect")
	if len(values) == 0 {
		return nil, nil
	}
	stem, _, _ := strings.Cut(filepath.Base(name), ".")
	if slices.Contains([]string{"values", r.state.env.Name}, stem) {
		stem = r.nodeName
	}
	return []layer{{migrate.Named{Name: stem + " values", Value: values}, values}}, nil
}

// secretLayer reads the whole file at each run, so that a key which is added later counts.
func (r *release) secretLayer(entry *node) ([]layer, error) {
	if entry.fields != nil {
		return nil, &located{entry.at, "secrets inside the helmfile cannot be imported; move them to a file of their own"}
	}
	name, err := r.fileOf(entry, r.get("missingFileHandler"))
	if path, _ := r.rendered(entry); err != nil && !isRemote(path) && !tokenPattern.MatchString(path) && !strings.ContainsAny(path, "*?") && path != "" {
		// Such files are often in a repository of their own, and only plan and up need them.
		name, err = localfs.Resolve(r.state.dir, r.get("valuesPathPrefix").String()+path), nil
		r.draft.Note(entry.at, "this file of secrets is not here now, and plan and up will need it")
	}
	if name == "" {
		return nil, err
	}
	if filepath.Ext(name) == templateExtension {
		return nil, &located{entry.at, "an encrypted template cannot be rendered without decrypting it; make it plain YAML"}
	}
	outline, err := r.draft.Outline(entry.at, name)
	if err != nil && migrate.IsFile(name) {
		r.draft.Note(entry.at, "sops has not encrypted this file of secrets, so it is read as it is")
		return []layer{{value: migrate.Compute("yaml.Unmarshal($0)", r.draft.Secret(entry.at, r.Name, map[string]any{"file": r.draft.Path(name)}))}}, nil
	}
	return []layer{{migrate.Compute("yaml.Unmarshal($0)", r.draft.SOPS(entry.at, r.nodeName, name)), outline}}, nil
}
