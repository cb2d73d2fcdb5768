// Package data converts, walks and compares the plain data of nodes.Values.
package data

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrate/orchestrate/nodes"
)

// Unmarshal is json.Unmarshal that keeps numbers as json.Number.
func Unmarshal(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// Plain turns a struct or a map into plain data, by its JSON encoding.
func Plain(value any) (map[string]any, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var plain map[string]any
	err = Unmarshal(text, &plain)
	return plain, err
}

// Text gives a value as JSON on one line, without HTML escapes.
func Text(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// Digest is the SHA-256 of a value's JSON, in hexadecimal.
func Digest(value any) string { return Checksum([]byte(Text(value))) }

// Checksum is the SHA-256 of some bytes, in hexadecimal.
func Checksum(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// Union returns the sorted, distinct strings of the lists.
func Union(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// Fields returns the sorted names in the struct at a path, those whose values are
// not known yet included.
func Fields(values nodes.Values, path ...string) []string {
	value, _ := values.Get(path...)
	fields, _ := value.(map[string]any)
	names := slices.Collect(maps.Keys(fields))
	for _, unknown := range values.Unknown {
		if len(unknown) > len(path) && nodes.Path(path).Covers(unknown) {
			names = append(names, unknown[len(path)])
		}
	}
	return Union(names)
}

// Equal compares plain data. Numbers are equal by value, however spelt.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case json.Number:
		b, ok := b.(json.Number)
		return ok && (a == b || sameNumber(a, b))
	default:
		return Text(a) == Text(b)
	}
}

func sameNumber(a, b json.Number) bool {
	x, okX := new(big.Rat).SetString(string(a))
	y, okY := new(big.Rat).SetString(string(b))
	return okX && okY && x.Cmp(y) == 0
}

// Leaves calls visit, in a stable order, for each scalar in a value found at path.
func Leaves(path nodes.Path, value any, visit func(nodes.Path, any)) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			Leaves(Below(path, key), value[key], visit)
		}
	case []any:
		for i, element := range value {
			Leaves(Below(path, strconv.Itoa(i)), element, visit)
		}
	default:
		visit(path, value)
	}
}

// Below returns a new path: path followed by labels.
func Below(path nodes.Path, labels ...string) nodes.Path {
	return slices.Concat(path, labels)
}

// With returns a copy of tree that has value at path. Only the containers along
// the path are copied. A path that leaves the tree's lists changes nothing.
func With(tree map[string]any, path nodes.Path, value any) map[string]any {
	result, _ := with(tree, path, value).(map[string]any)
	return result
}

func with(tree any, path nodes.Path, value any) any {
	if len(path) == 0 {
		return value
	}
	if list, ok := tree.([]any); ok {
		i, err := strconv.Atoi(path[0])
		if err != nil || i < 0 || i >= len(list) {
			return tree
		}
		list = slices.Clone(list)
		list[i] = with(list[i], path[1:], value)
		return list
	}
	old, _ := tree.(map[string]any)
	fields := make(map[string]any, len(old)+1)
	maps.Copy(fields, old)
	fields[path[0]] = with(old[path[0]], path[1:], value)
	return fields
}

// Merge adds derived outputs to provided ones, which win where both have a value.
func Merge(provided, derived nodes.Values) nodes.Values {
	merged := nodes.Values{
		Data:    provided.Data,
		Unknown: slices.Concat(provided.Unknown, derived.Unknown),
		Secret:  slices.Concat(provided.Secret, derived.Secret),
	}
	var add func(path nodes.Path, value any)
	add = func(path nodes.Path, value any) {
		fields, isStruct := value.(map[string]any)
		if _, exists := provided.Get(path...); !exists {
			merged.Data = With(merged.Data, path, value)
		} else if isStruct {
			for key, field := range fields {
				add(Below(path, key), field)
			}
		}
	}
	add(nil, derived.Data)
	return merged
}
