package nodes

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Path leads into Values.Data. A list index is written in decimal, and the
// empty path means the whole.
type Path []string

var bareLabel = regexp.MustCompile(`^[\pL\pN_-]+$`)

// String joins the labels with dots, quoting those that need it.
func (p Path) String() string {
	labels := slices.Clone(p)
	for i, label := range labels {
		if !bareLabel.MatchString(label) {
			labels[i] = strconv.Quote(label)
		}
	}
	return strings.Join(labels, ".")
}

// Covers reports whether q is p or lies below it.
func (p Path) Covers(q Path) bool {
	return len(p) <= len(q) && slices.Equal(p, q[:len(p)])
}

// Overlaps reports whether either path covers the other.
func (p Path) Overlaps(q Path) bool { return p.Covers(q) || q.Covers(p) }

// Values are a node's inputs or outputs. They are not modified once shared.
type Values struct {
	// Data holds nil, bool, string, json.Number, []any and map[string]any.
	Data map[string]any `json:"data,omitempty"`
	// Unknown lists what is not known yet. Data has no field there, or a nil
	// list element. The empty path makes every field unknown.
	Unknown []Path `json:"unknown,omitempty"`
	// Secret lists what must never be shown.
	Secret []Path `json:"secret,omitempty"`
	// Volatile lists outputs, such as a kubeconfig's path, that hold only on
	// this machine or for now. Before deleting a node that was given one, the
	// engine plans the upstream node to fetch it afresh.
	Volatile []Path `json:"volatile,omitempty"`
}

// Get returns the value at a path, and whether there is one.
func (v Values) Get(path ...string) (any, bool) {
	var at any = v.Data
	for _, label := range path {
		switch parent := at.(type) {
		case map[string]any:
			child, ok := parent[label]
			if !ok {
				return nil, false
			}
			at = child
		case []any:
			i, err := strconv.Atoi(label)
			if err != nil || i < 0 || i >= len(parent) {
				return nil, false
			}
			at = parent[i]
		default:
			return nil, false
		}
	}
	return at, true
}

// IsKnown reports whether nothing at, above or below the path is unknown.
func (v Values) IsKnown(path ...string) bool {
	return !slices.ContainsFunc(v.Unknown, Path(path).Overlaps)
}

// IsSecret reports whether anything at, above or below the path is secret.
func (v Values) IsSecret(path ...string) bool {
	return slices.ContainsFunc(v.Secret, Path(path).Overlaps)
}

// Decode fills a struct from Data by its JSON tags. A number that lands in an
// interface stays a json.Number, so no digit is lost.
func (v Values) Decode(into any) error {
	text, err := json.Marshal(v.Data)
	if err != nil {
		return err
	}
	return decodeExactly(text, into)
}

// UnmarshalJSON keeps numbers exact.
func (v *Values) UnmarshalJSON(text []byte) error {
	type fields Values
	return decodeExactly(text, (*fields)(v))
}

func decodeExactly(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}
