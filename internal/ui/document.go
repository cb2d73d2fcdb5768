package ui

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"go.yaml.in/yaml/v3"
	strictjson "sigs.k8s.io/json"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A document is a JSON or YAML struct or list that a string holds, as an IAM policy
// or a chart's values do.
type document struct {
	format string
	value  any
	// remarks are YAML's comments and anchors, which the value does not show.
	remarks []string
}

func parseDocument(value any) (document, bool) {
	text, _ := value.(string)
	var d document
	if trimmed := strings.TrimSpace(text); json.Valid([]byte(trimmed)) {
		// A struct cannot show a repeated key.
		if repeated, _ := strictjson.UnmarshalStrict([]byte(trimmed), new(any), strictjson.DisallowDuplicateFields); repeated != nil {
			return d, false
		}
		d.format = "JSON"
		_ = data.Unmarshal([]byte(trimmed), &d.value) // It is valid.
	} else if strings.Contains(trimmed, "\n") || strings.HasPrefix(trimmed, "{") {
		d = parseYAML(text)
	}
	switch d.value.(type) {
	case map[string]any, []any:
		return d, true
	}
	return d, false
}

// parseYAML gives several documents as a list, and no value for what is not YAML.
func parseYAML(text string) document {
	d := document{format: "YAML"}
	var values []any
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return document{}
		}
		value, ok := d.plain(&node)
		if _, isText := value.(string); !ok || isText {
			return document{}
		}
		if value != nil {
			values = append(values, value)
		}
	}
	if len(values) == 1 {
		d.value = values[0]
	} else if len(values) > 1 {
		d.value = values
	}
	return d
}

// plain keeps each scalar as it is spelt, because programs differ on what 1.10, 0755
// and "on" mean. It reports false for a mapping that no struct can stand for.
func (d *document) plain(node *yaml.Node) (value any, ok bool) {
	if remark := node.HeadComment + node.LineComment + node.FootComment + node.Anchor; remark != "" {
		d.remarks = append(d.remarks, remark)
	}
	parts := make([]any, len(node.Content))
	for i, child := range node.Content {
		if parts[i], ok = d.plain(child); !ok {
			return nil, false
		}
	}
	switch node.Kind {
	case yaml.DocumentNode:
		return parts[0], true
	case yaml.AliasNode:
		return "*" + node.Value, true
	case yaml.SequenceNode:
		value = parts
	case yaml.MappingNode:
		fields := map[string]any{}
		for i := 0; i < len(parts); i += 2 {
			fields[node.Content[i].Value] = parts[i+1]
		}
		if value = fields; len(fields) < len(parts)/2 {
			return nil, false
		}
	default:
		return scalar(node), true
	}
	if node.Style&yaml.TaggedStyle != 0 {
		value = map[string]any{node.Tag: value}
	}
	return value, true
}

func scalar(node *yaml.Node) any {
	var value any
	switch tag := node.ShortTag(); {
	case node.Style&yaml.TaggedStyle != 0:
		return tag + " " + node.Value
	case tag == "!!null":
		return nil
	case node.Style == 0 && slices.Contains([]string{"y", "n", "yes", "no", "on", "off"}, strings.ToLower(node.Value)):
		return "!!bool " + node.Value
	case tag == "!!str" || tag == "!!merge":
		return node.Value
	case json.Valid([]byte(node.Value)) && data.Unmarshal([]byte(node.Value), &value) == nil:
		return value
	default:
		return tag + " " + node.Value
	}
}

// documentChanges compares two strings as documents. It reports false if they are
// not, or if that would hide a difference.
func documentChanges(from, to any) (format string, changes []nodes.Change, ok bool) {
	before, wasDocument := parseDocument(from)
	after, isDocument := parseDocument(to)
	if !wasDocument || !isDocument || before.format != after.format || !slices.Equal(before.remarks, after.remarks) {
		return "", nil, false
	}
	changes = compare(nil, before.value, after.value)
	return after.format, changes, len(changes) > 0 || after.format == "JSON"
}

func compare(at nodes.Path, from, to any) []nodes.Change {
	if data.Text(from) == data.Text(to) {
		return nil
	}
	oldFields, wasStruct := from.(map[string]any)
	fields, isStruct := to.(map[string]any)
	oldItems, wasList := from.([]any)
	items, isList := to.([]any)
	switch {
	case wasList && isList:
		return compareLists(at, oldItems, items)
	case !wasStruct || !isStruct:
		return []nodes.Change{{Path: at.String(), Op: nodes.Modify, From: from, To: to}}
	}
	var changes []nodes.Change
	for _, key := range data.Union(slices.Collect(maps.Keys(oldFields)), slices.Collect(maps.Keys(fields))) {
		path := data.Below(at, key)
		before, had := oldFields[key]
		switch after, has := fields[key]; {
		case !had:
			changes = append(changes, nodes.Change{Path: path.String(), Op: nodes.Add, To: after})
		case !has:
			changes = append(changes, nodes.Change{Path: path.String(), Op: nodes.Remove, From: before})
		default:
			changes = append(changes, compare(path, before, after)...)
		}
	}
	return changes
}

// compareLists pairs the items that are equal, so that one insertion is one change,
// and then those in between by their order. A removal has its old index.
func compareLists(at nodes.Path, from, to []any) (changes []nodes.Change) {
	texts := func(items []any) []string {
		all := make([]string, len(items))
		for i, item := range items {
			all[i] = data.Text(item)
		}
		return all
	}
	for _, span := range difflib.NewMatcherWithJunk(texts(from), texts(to), false, nil).GetOpCodes() {
		for i, j := span.I1, span.J1; span.Tag != 'e' && (i < span.I2 || j < span.J2); i, j = i+1, j+1 {
			switch {
			case i >= span.I2:
				changes = append(changes, nodes.Change{Path: data.Below(at, strconv.Itoa(j)).String(), Op: nodes.Add, To: to[j]})
			case j >= span.J2:
				changes = append(changes, nodes.Change{Path: data.Below(at, strconv.Itoa(i)).String(), Op: nodes.Remove, From: from[i]})
			default:
				changes = append(changes, compare(data.Below(at, strconv.Itoa(j)), from[i], to[j])...)
			}
		}
	}
	return changes
}
