package tf

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// parseShown reads what `show -json` prints of a plan.
func parseShown(text []byte) (*tfjson.Plan, error) {
	// The configuration and the prior state are most of the text, and unused.
	var parts struct {
		FormatVersion   string                    `json:"format_version"`
		ResourceChanges []*tfjson.ResourceChange  `json:"resource_changes"`
		ResourceDrift   []*tfjson.ResourceChange  `json:"resource_drift"`
		OutputChanges   map[string]*tfjson.Change `json:"output_changes"`
	}
	err := data.Unmarshal(text, &parts)
	shown := &tfjson.Plan{
		FormatVersion: parts.FormatVersion, ResourceChanges: parts.ResourceChanges,
		ResourceDrift: parts.ResourceDrift, OutputChanges: parts.OutputChanges,
	}
	if err == nil {
		err = shown.Validate()
	}
	return shown, err
}

// secretsInPlan returns the variables, and every value that is marked sensitive
// in the prior state, data sources included, or in a change.
func secretsInPlan(text []byte) (map[string]any, error) {
	var shown struct {
		Variables       map[string]any
		PriorState      any `json:"prior_state"`
		ResourceChanges any `json:"resource_changes"`
		OutputChanges   any `json:"output_changes"`
	}
	if err := data.Unmarshal(text, &shown); err != nil {
		return nil, err
	}
	var sensitive []string
	var visit func(tree any)
	visit = func(tree any) {
		list, _ := tree.([]any)
		fields, _ := tree.(map[string]any)
		for value, marks := range map[string]string{
			"values": "sensitive_values", "value": "sensitive",
			"before": "before_sensitive", "after": "after_sensitive",
		} {
			for _, path := range marked(nodes.Path{value}, fields[marks]) {
				secret, _ := nodes.Values{Data: fields}.Get(path...)
				sensitive = append(sensitive, data.Text(secret))
			}
		}
		for _, inner := range slices.AppendSeq(slices.Clip(list), maps.Values(fields)) {
			visit(inner)
		}
	}
	visit([]any{shown.PriorState, shown.ResourceChanges, shown.OutputChanges})
	return map[string]any{"variables": shown.Variables, "sensitive": data.Union(sensitive)}, nil
}

// priorDigests covers the refreshed values of each object.
func priorDigests(shown *tfjson.Plan) map[string]string {
	digests := map[string]string{}
	for _, resource := range shown.ResourceChanges {
		if resource.Change != nil {
			digests[objectAddress(resource.Address, resource.DeposedKey)] = data.Digest(resource.Change.Before)
		}
	}
	return digests
}

// nameDeposed gives the removal of each deposed object an address of its own. The
// machine-readable UI lists it under that of the current object.
func nameDeposed(changes []nodes.Change, shown *tfjson.Plan) {
	var deposed []*tfjson.ResourceChange
	for _, resource := range shown.ResourceChanges {
		if resource.DeposedKey != "" && resource.Change != nil && !resource.Change.Actions.NoOp() {
			deposed = append(deposed, resource)
		}
	}
	// Of equal changes the last is named first, which keeps them sorted.
	slices.SortFunc(deposed, func(a, b *tfjson.ResourceChange) int {
		return strings.Compare(b.DeposedKey, a.DeposedKey)
	})
	for _, resource := range deposed {
		for i, change := range slices.Backward(changes) {
			destroys := resource.Change.Actions.Delete()
			if change.Path == resource.Address && change.Op == nodes.Remove && change.Destructive == destroys {
				changes[i].Path = objectAddress(resource.Address, resource.DeposedKey)
				break
			}
		}
	}
}

// marked lists where a tree of marks, as for unknown or sensitive, says true.
func marked(at nodes.Path, marks any) []nodes.Path {
	var paths []nodes.Path
	data.Leaves(at, marks, func(path nodes.Path, mark any) {
		if mark == true {
			paths = append(paths, path)
		}
	})
	return paths
}

func plannedOutputs(shown *tfjson.Plan) nodes.Values {
	outputs := nodes.Values{Data: map[string]any{}}
	for _, name := range slices.Sorted(maps.Keys(shown.OutputChanges)) {
		change := shown.OutputChanges[name]
		if change.Actions.Delete() {
			continue
		}
		if value, known := knownPart(nodes.Path{name}, change.After, change.AfterUnknown, &outputs.Unknown); known {
			outputs.Data[name] = value
		}
		if len(marked(nil, change.AfterSensitive)) > 0 {
			outputs.Secret = append(outputs.Secret, nodes.Path{name})
		}
	}
	return outputs
}

// knownPart drops what is unknown from a value. An array with anything unknown
// in it goes whole: it may be a set, whose order and length are then open too.
func knownPart(at nodes.Path, value, marks any, unknown *[]nodes.Path) (any, bool) {
	if len(marked(nil, marks)) == 0 {
		return value, true
	}
	fieldMarks, isObject := marks.(map[string]any)
	if !isObject {
		*unknown = append(*unknown, at)
		return nil, false
	}
	old, _ := value.(map[string]any)
	fields := map[string]any{}
	maps.Copy(fields, old)
	for _, name := range slices.Sorted(maps.Keys(fieldMarks)) {
		if field, known := knownPart(data.Below(at, name), old[name], fieldMarks[name], unknown); known {
			fields[name] = field
		} else {
			delete(fields, name)
		}
	}
	return fields, true
}

// addDetails gives resources their attributes and outputs their values.
func addDetails(changes []nodes.Change, shown *tfjson.Plan, outputs nodes.Values, unedited bool) {
	planned, drifted := byAddress(shown.ResourceChanges), byAddress(shown.ResourceDrift)
	secrets := sensitiveTexts(shown)
	names := map[string]string{}
	for name := range shown.OutputChanges {
		names[outputPath(name)] = name
	}
	for i := range changes {
		change := &changes[i]
		if name, ok := names[change.Path]; ok {
			output := shown.OutputChanges[name]
			change.From, change.Unknown = output.Before, !outputs.IsKnown(name)
			if !change.Unknown {
				change.To = output.After
			}
			change.Secret = change.Secret || len(marked(nil, []any{output.BeforeSensitive, output.AfterSensitive})) > 0
		} else if resource := planned[change.Path]; resource != nil && change.Op != nodes.Remove {
			change.Fields = attributeChanges(resource, secrets)
			if drift := drifted[change.Path]; drift != nil && !unedited && change.Op != nodes.Add {
				markDrift(change, attributeChanges(drift, nil))
			}
		}
	}
}

func byAddress(resources []*tfjson.ResourceChange) map[string]*tfjson.Change {
	found := map[string]*tfjson.Change{}
	for _, resource := range resources {
		if resource.DeposedKey == "" && resource.Change != nil {
			found[resource.Address] = resource.Change
		}
	}
	return found
}

// markDrift tells drift from edits in a resource that may have both.
func markDrift(change *nodes.Change, drift []nodes.Change) {
	for i, field := range change.Fields {
		if !field.Unknown && slices.ContainsFunc(drift, func(d nodes.Change) bool { return d.Path == field.Path }) {
			change.Fields[i].Drift, change.Drift = true, true
		}
	}
}

func sides(change *tfjson.Change) (before, after nodes.Values) {
	before.Data, _ = withoutNulls(change.Before).(map[string]any)
	after.Data, _ = withoutNulls(change.After).(map[string]any)
	before.Secret, after.Secret = marked(nil, change.BeforeSensitive), marked(nil, change.AfterSensitive)
	after.Unknown = marked(nil, change.AfterUnknown)
	return before, after
}

// withoutNulls drops unset attributes, of which most resources have dozens.
func withoutNulls(value any) any {
	fields, ok := value.(map[string]any)
	if !ok {
		return value
	}
	fields = maps.Clone(fields)
	maps.DeleteFunc(fields, func(_ string, field any) bool { return field == nil })
	return fields
}

func attributeChanges(change *tfjson.Change, secrets []string) []nodes.Change {
	var fields []nodes.Change
	before, after := sides(change)
	data.EachDiff(before, after, func(path nodes.Path, field nodes.Change) {
		field.Secret = field.Secret || holdsAny([]any{field.From, field.To}, secrets)
		if forcesReplacement(change, path) {
			field.Detail = "forces replacement"
		}
		fields = append(fields, field)
	})
	return fields
}

func forcesReplacement(change *tfjson.Change, attribute nodes.Path) bool {
	return slices.ContainsFunc(change.ReplacePaths, func(steps any) bool {
		var path nodes.Path
		data.Leaves(nil, steps, func(_ nodes.Path, step any) { path = append(path, fmt.Sprint(step)) })
		return path.Overlaps(attribute)
	})
}

// sensitiveTexts collects the plan's sensitive strings. A provider that echoes
// one in a computed attribute, as terraform_data does, drops its mark.
func sensitiveTexts(shown *tfjson.Plan) []string {
	var texts []string
	for _, change := range byAddress(shown.ResourceChanges) {
		before, after := sides(change)
		for _, side := range []nodes.Values{before, after} {
			for _, path := range side.Secret {
				value, _ := side.Get(path...)
				data.Leaves(nil, value, func(_ nodes.Path, leaf any) { texts = append(texts, leafText(leaf)) })
			}
		}
	}
	return slices.DeleteFunc(data.Union(texts), func(text string) bool { return text == "" })
}

func leafText(leaf any) string {
	switch leaf := leaf.(type) {
	case string:
		return leaf
	case json.Number:
		return leaf.String()
	case bool:
		return strconv.FormatBool(leaf)
	}
	return ""
}

// holdsAny looks inside strings only for texts too long to be there by chance.
func holdsAny(value any, texts []string) bool {
	const distinctive = 6
	found := false
	data.Leaves(nil, value, func(_ nodes.Path, leaf any) {
		text := leafText(leaf)
		found = found || slices.ContainsFunc(texts, func(secret string) bool {
			return text == secret || len(secret) >= distinctive && strings.Contains(text, secret)
		})
	})
	return found
}
