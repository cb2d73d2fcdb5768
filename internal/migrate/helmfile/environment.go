package helmfile

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// An environment is what templates see as .Environment, so its fields have helmfile's names.
type environment struct {
	Name, KubeContext string
	// Defaults come from a helmfile's own `values`, and CLIOverrides from --state-values-set.
	Defaults, Values, CLIOverrides map[string]any
}

func (e environment) overlaid(over environment) environment {
	if over.KubeContext != "" {
		e.KubeContext = over.KubeContext
	}
	e.Defaults, e.Values = mergeValues(e.Defaults, over.Defaults, false), mergeValues(e.Values, over.Values, false)
	e.CLIOverrides = mergeValues(e.CLIOverrides, over.CLIOverrides, false)
	return e
}

// merged returns a copy of all the values, which a template is free to change.
func (e environment) merged() map[string]any {
	return deepCopy(mergeValues(mergeValues(e.Defaults, e.Values, false), e.CLIOverrides, false)).(map[string]any)
}

func deepCopy(value any) any {
	switch value := value.(type) {
	case []any:
		return each(value, deepCopy)
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = deepCopy(field)
		}
		return fields
	}
	return value
}

// mergeValues merges mappings at every depth. helmfile lets a null override a value between
// the files of one list, and not between parts or bases.
func mergeValues(base, over map[string]any, nullWins bool) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, base)
	for key, value := range over {
		below, isMap := merged[key].(map[string]any)
		if above, ok := value.(map[string]any); ok && isMap {
			merged[key] = mergeValues(below, above, nullWins)
		} else if value != nil || nullWins || merged[key] == nil {
			merged[key] = value
		}
	}
	return merged
}

// templateData is the dot of a template.
type templateData struct {
	Environment                   environment
	Values, StateValues           map[string]any
	Namespace, KubeContext, Chart string
	// Release is nil outside a release.
	Release *releaseData
}

type releaseData struct {
	Name, Namespace, Chart, ChartVersion, KubeContext string
	Labels                                            map[string]string
}

func (r *reader) templateData(e environment) templateData {
	values := e.merged()
	return templateData{Environment: e, Values: values, StateValues: values, Namespace: r.options.Namespace}
}

// loadEnvironment adds what one part of a helmfile says to the environment so far.
func (r *reader) loadEnvironment(dir string, part *node, e environment) (environment, error) {
	spec := part.get("environments", e.Name)
	handler := spec.get("missingFileHandler")
	fallback := spec.get("mergeStrategy").String() == "fallback"
	values, err := r.loadValues(dir, spec.get("values").list(), e, handler, fallback)
	if err != nil {
		return e, err
	}
	for _, entry := range spec.get("secrets").list() {
		names, err := r.findFiles(dir, entry, overlay(part.get("missingFileHandler"), handler, false))
		if err != nil {
			return e, err
		}
		for _, name := range names {
			outline, err := r.draft.Outline(entry.at, name)
			if err != nil {
				return e, entry.at.Errorf("the secrets in %s cannot be imported: %w", entry.text, err)
			}
			values = mergeValues(values, r.marks.embed(outline).(map[string]any), true)
		}
	}
	defaults, err := r.loadValues(dir, part.get("values").list(), e, nil, false)
	loaded := e.overlaid(environment{Values: values})
	if loaded.Defaults = mergeValues(loaded.Defaults, defaults, true); loaded.KubeContext == "" {
		loaded.KubeContext = spec.get("kubeContext").String()
	}
	return loaded, err
}

// loadValues merges a list of state values. With fallback, the first to set a value wins.
func (r *reader) loadValues(dir string, entries []*node, e environment, handler *node, fallback bool) (map[string]any, error) {
	values := map[string]any{}
	add := func(layer *node) {
		if fields := layer.data(r.stateScalar).(map[string]any); fallback {
			values = mergeValues(fields, values, false)
		} else {
			values = mergeValues(values, fields, true)
		}
	}
	for _, entry := range entries {
		if entry.fields != nil {
			add(entry)
			continue
		}
		names, err := r.findFiles(dir, entry, handler)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if filepath.Ext(name) == ".hcl" {
				return nil, entry.at.Errorf("state values in HCL cannot be imported; rewrite %s in YAML", entry.text)
			}
			data := r.templateData(e)
			if fallback {
				data.Values = mergeValues(values, data.Values, true)
			}
			rendered, err := r.renderFile(name, data)
			if err != nil {
				return nil, err
			}
			layers, err := r.marks.parse(rendered)
			if err != nil {
				return nil, err
			}
			if len(layers) > 0 {
				add(r.guardState(entry.at, name, rendered.text, layers[0]))
			}
		}
	}
	return values, nil
}

// guardState takes the strings of a file that holds secrets in the clear from that file at each run.
func (r *reader) guardState(at migrate.Position, name, text string, values *node) *node {
	whole := r.draft.FileText(at, name, text)
	if _, public := whole.(string); public || filepath.Ext(name) == templateExtension {
		return values
	}
	var conceal func(n *node, form any)
	conceal = func(n *node, form any) {
		if n == nil {
			return
		}
		for _, key := range n.keys() {
			conceal(n.fields[key], migrate.Select{From: form, Key: key})
		}
		for i, item := range n.items {
			conceal(item, migrate.Select{From: form, Key: json.Number(strconv.Itoa(i))})
		}
		if text, _ := n.scalar.(string); text != "" {
			n.scalar = r.marks.add(mark{text: form})
		}
	}
	conceal(values, migrate.Compute("yaml.Unmarshal($0)", whole))
	return values
}

// stateScalar settles a tag that YAML takes for something other than a string, since a
// template may go on to compute with it.
func (r *reader) stateScalar(n *node) any {
	if _, typed := r.marks.scalars[n.text]; !typed || !n.plain {
		return n.scalar
	}
	var value any
	if sample, known := r.marks.sample(n.text); known && yaml.Unmarshal([]byte(sample), &value) == nil {
		r.draft.Fix(n.at, r.marks.text(n.text))
		return value
	}
	return n.scalar
}

func isRemote(address string) bool {
	return strings.Contains(address, "://") || strings.Contains(address, "::")
}

// glob takes the directory's own name literally.
func glob(dir, pattern string) ([]string, error) {
	if filepath.IsAbs(pattern) {
		return filepath.Glob(pattern)
	}
	return filepath.Glob(filepath.Join(strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(dir), pattern))
}

// findFiles returns the files that an entry names. None is an error, unless the handler allows it.
func (r *reader) findFiles(dir string, entry, handler *node) ([]string, error) {
	pattern, todo := r.marks.settle(entry.at, "this path", entry.text)
	switch {
	case todo != nil:
		return nil, &located{todo.At, todo.Text}
	case pattern == "":
		return nil, &located{entry.at, "this has to name a file"}
	case isRemote(pattern):
		return nil, &located{entry.at, "an import fetches no remote file; download it, and name the copy"}
	}
	names, _ := glob(dir, pattern)
	if len(names) == 0 && !slices.Contains([]string{"Warn", "Info", "Debug"}, handler.String()) {
		return nil, &located{entry.at, "there is no file " + pattern + "; correct the path"}
	}
	if len(names) == 0 {
		r.draft.NoteEach(entry.at, "these optional files do not exist, and were left out", pattern)
	}
	return names, nil
}
