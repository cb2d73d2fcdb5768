package helm

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"strconv"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

const valuesField, filesField = "values", "valuesFiles"

// Layers are a node's values, from the weakest: each of valuesFiles, and then values.
type layers []layer

type layer struct {
	// at is the input that it comes from.
	at     nodes.Path
	fields map[string]any
}

func hasSecretValues(req *nodes.Request) bool {
	return req.Inputs.IsSecret(valuesField) || req.Inputs.IsSecret(filesField)
}

// readLayers passes over what is unknown. It reads no file for a recorded node.
func readLayers(req *nodes.Request) (layers, error) {
	var all layers
	var errs []error
	files, _ := req.Inputs.Data[filesField].([]any)
	for i, entry := range files {
		l := layer{at: nodes.Path{filesField, strconv.Itoa(i)}}
		l.fields, _ = entry.(map[string]any)
		if name, isFile := entry.(string); isFile && !req.Recorded {
			var err error
			l.fields, err = readValuesFile(req.SourceRoot(), name, l.at)
			errs = append(errs, err)
		}
		all = append(all, l)
	}
	top, _ := req.Inputs.Data[valuesField].(map[string]any)
	return append(all, layer{nodes.Path{valuesField}, top}), errors.Join(errs...)
}

func readValuesFile(dir, name string, at nodes.Path) (map[string]any, error) {
	text, err := os.ReadFile(localfs.Resolve(dir, name))
	switch {
	case name == "" || errors.Is(err, fs.ErrNotExist):
		return nil, nodes.Refuse(at, "the values file %q does not exist", name)
	case err != nil:
		return nil, nodes.Refuse(at, "%v", err)
	}
	fields, err := loader.LoadValues(data.Decoded(bytes.NewReader(text)))
	if err != nil {
		return nil, nodes.Refuse(at, "%s is not a YAML struct of values: %v", name, errors.Unwrap(err))
	}
	return fields, nil
}

// files returns the paths of the user's files, and what was read from them.
func (all layers) files(req *nodes.Request) (paths []string, read []any) {
	for _, l := range all {
		entry, _ := req.Inputs.Get(l.at...)
		if name, isFile := entry.(string); isFile {
			paths, read = append(paths, localfs.Resolve(req.SourceRoot(), name)), append(read, l.fields)
		}
	}
	return paths, read
}

// merged returns the values as Helm takes them. Each call makes a copy.
func (all layers) merged() map[string]any {
	return all.mapped(func(_ nodes.Path, leaf any) any { return leaf })
}

// mapped is merged that passes each scalar, with its path in the inputs, through change.
func (all layers) mapped(change func(nodes.Path, any) any) map[string]any {
	merged := map[string]any{}
	for _, l := range all {
		fields, _ := convert(l.at, l.fields, change).(map[string]any)
		merged = loader.MergeMaps(merged, fields)
	}
	return merged
}

func convert(at nodes.Path, value any, change func(nodes.Path, any) any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = convert(data.Below(at, key), field, change)
		}
		return fields
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = convert(data.Below(at, strconv.Itoa(i)), element, change)
		}
		return list
	case json.Number:
		// As with --set, an integer in values stays one, so that a template does not print
		// a million as 1e+06. As with -f, every other number is a float.
		if whole, err := value.Int64(); err == nil && at[0] == valuesField {
			return change(at, whole)
		}
		fraction, _ := value.Float64() // Out of range it is an infinity, which Helm refuses.
		return change(at, fraction)
	}
	return change(at, value)
}

// asFloats is merged as if values were a file too.
func (all layers) asFloats() map[string]any {
	return all.mapped(func(_ nodes.Path, leaf any) any {
		if whole, ok := leaf.(int64); ok {
			return float64(whole)
		}
		return leaf
	})
}

// identity is what a revision's digest covers of the values. JSON does not tell 3 from
// 3.0 and a template does, so the whole numbers that come from files are listed.
func (all layers) identity() []any {
	merged := all.merged()
	var floats []string
	data.Leaves(nil, merged, func(at nodes.Path, leaf any) {
		if number, ok := leaf.(float64); ok && len(all) > 1 && number == math.Trunc(number) {
			floats = append(floats, at.String())
		}
	})
	if floats == nil {
		return []any{merged}
	}
	return []any{merged, floats}
}

// field is the input to blame for values that the chart's schema refuses.
func (all layers) field() nodes.Path {
	if len(all) > 1 && len(all[len(all)-1].fields) == 0 {
		return nodes.Path{filesField}
	}
	return nodes.Path{valuesField}
}
