// Package redact masks known secrets in text.
//
// Masking goes by value, so a secret that is an ordinary word would hide that
// word wherever it stands. That is common with documents: a secret values file
// holds a password, but also "ConfigMap", "release" and the name of a node. So
// each secret has a rank, and the lower ranks give way to public words, which are
// orchestrate's own vocabulary and the names of nodes and objects.
//
//	rank      example                      masked in
//	given     secrets.db.value             everything
//	value     an input that is a secret    values and logs; messages and names, unless it is public
//	part      a string in a secret struct  logs; values and messages, unless it is public
//
// A value that is marked as secret is withheld by its mark, whatever it holds.
package redact

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// Mask stands in for a secret.
const Mask = "(secret)"

// MinLength is the size in bytes of the shortest secret that is masked in free
// text. Shorter ones match by chance, and the masks would give them away.
const MinLength = 4

type rank int

const (
	part rank = iota + 1
	value
	given
)

// A policy says which secrets are masked in one sort of text: those above the
// rank ignored, except public words up to the rank yielding.
type policy struct{ ignored, yielding rank }

var (
	inLogs     = policy{}
	inValues   = policy{yielding: part}
	inMessages = policy{yielding: value}
	inNames    = policy{ignored: part, yielding: value}
)

// A Masker holds the known secrets. It is safe for concurrent use, and the cost
// of masking does not grow with their number.
type Masker struct {
	mu sync.RWMutex
	// added holds the secrets as they came, and texts every form of them.
	added, texts map[string]rank
	// lengths has, for the first MinLength bytes of texts, their sorted lengths.
	lengths map[string][]int
	// starts marks the first two bytes of texts, to skip most positions cheaply.
	starts  [1 << 16]bool
	longest int
	names   map[string]bool
}

// New returns a Masker that knows no secret.
func New() *Masker {
	return &Masker{
		added: map[string]rank{}, texts: map[string]rank{}, lengths: map[string][]int{}, names: map[string]bool{},
	}
}

// Add makes secrets known, with their JSON, Go, URL and base64 encodings and
// each of their lines.
func (m *Masker) Add(secrets ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, secret := range secrets {
		m.add(secret, given)
	}
}

func (m *Masker) add(secret string, r rank) {
	if len(secret) < MinLength || m.added[secret] >= r {
		return
	}
	m.added[secret] = r
	for _, text := range forms(secret) {
		m.index(text, r)
	}
	for _, text := range lineForms(secret) {
		m.index(text, part)
	}
}

func (m *Masker) index(text string, r rank) {
	if len(text) < MinLength || strings.TrimSpace(text) == "" {
		return
	}
	m.texts[text] = max(m.texts[text], r)
	m.starts[pair(text)] = true
	m.longest = max(m.longest, len(text))
	prefix := text[:MinLength]
	if i, found := slices.BinarySearch(m.lengths[prefix], len(text)); !found {
		m.lengths[prefix] = slices.Insert(m.lengths[prefix], i, len(text))
	}
}

func pair(text string) int { return int(text[0])<<8 | int(text[1]) }

// AddValues adds the strings and numbers under the Secret paths of values that
// the file gives.
func (m *Masker) AddValues(values nodes.Values) { m.addMarked(values, true) }

// AddOutputs is AddValues for what a driver gives. A driver marks each field to
// which a part of a document has spread, and that makes it no more than a part.
func (m *Masker) AddOutputs(outputs nodes.Values) { m.addMarked(outputs, false) }

func (m *Masker) addMarked(values nodes.Values, promotes bool) {
	if len(values.Secret) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, mark := range values.Secret {
		marked, _ := values.Get(mark...)
		data.Leaves(mark, marked, func(path nodes.Path, leaf any) {
			text, _ := leaf.(string)
			if number, ok := leaf.(json.Number); ok {
				text = number.String()
			}
			if len(path) == len(mark) && (promotes || m.added[text] == 0) {
				m.add(text, value)
			} else {
				m.add(text, part)
			}
		})
	}
}

// Learn adds a driver's secret outputs, and returns them with a mark on any other
// output in which a known secret turns up.
func (m *Masker) Learn(outputs nodes.Values) nodes.Values {
	m.AddOutputs(outputs)
	outputs.Secret = slices.Clone(outputs.Secret)
	data.Leaves(nil, outputs.Data, func(path nodes.Path, leaf any) {
		text, _ := leaf.(string)
		// A shorter number, such as a port, is likely to be equal by chance.
		if number, ok := leaf.(json.Number); ok && len(number) > len("65535") {
			text = number.String()
		}
		if text != "" && m.Contains(text) && !outputs.IsSecret(path...) {
			outputs.Secret = append(outputs.Secret, path)
		}
	})
	return outputs
}

// Mask replaces every known secret in a message. Masking twice changes nothing more.
func (m *Masker) Mask(message string) string { return m.mask(message, inMessages) }

// MaskName masks the name of a node, a resource or an object. What is left of it
// is public from then on.
func (m *Masker) MaskName(name string) string {
	name = m.mask(name, inNames)
	m.mu.Lock()
	defer m.mu.Unlock()
	for word := range strings.FieldsFuncSeq(name, separates) {
		m.names[word] = true
	}
	return name
}

// MaskValues returns the data without what is marked as secret or holds a known secret.
func (m *Masker) MaskValues(values nodes.Values) map[string]any {
	var masked func(at nodes.Path, value any) any
	masked = func(at nodes.Path, value any) any {
		if len(at) > 0 && slices.ContainsFunc(values.Secret, func(mark nodes.Path) bool { return mark.Covers(at) }) {
			return Mask
		}
		switch value := value.(type) {
		case map[string]any:
			fields := map[string]any{}
			for _, key := range slices.Sorted(maps.Keys(value)) {
				fields[m.Mask(key)] = masked(data.Below(at, key), value[key])
			}
			return fields
		case []any:
			list := make([]any, len(value))
			for i, element := range value {
				list[i] = masked(data.Below(at, strconv.Itoa(i)), element)
			}
			return list
		case string:
			return m.mask(value, inValues)
		}
		return value
	}
	return masked(nil, values.Data).(map[string]any)
}

// Contains reports whether a value holds a known secret.
func (m *Masker) Contains(text string) bool {
	spans, _ := m.find(text, inValues)
	return len(spans) > 0
}

func (m *Masker) mask(text string, p policy) string {
	spans, _ := m.find(text, p)
	return cover(text, spans)
}

type span struct{ from, to int }

// find returns where the secrets are, in order and with overlaps merged, and the
// length of the longest that it looked for.
func (m *Masker) find(text string, p policy) (spans []span, longest int) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.longest == 0 {
		return nil, 0
	}
	for i := 0; i+MinLength <= len(text); i++ {
		if !m.starts[pair(text[i:])] {
			continue
		}
		found := m.matchAt(text, i, p)
		last := len(spans) - 1
		switch {
		case found.to == i || insideMask(text, found):
		case last >= 0 && i < spans[last].to:
			spans[last].to = max(spans[last].to, found.to)
		default:
			spans = append(spans, found)
		}
	}
	return spans, m.longest
}

// matchAt returns the longest secret to be masked that begins at a position.
func (m *Masker) matchAt(text string, at int, p policy) span {
	for _, n := range slices.Backward(m.lengths[text[at:at+MinLength]]) {
		found := span{at, at + n}
		if found.to > len(text) {
			continue
		}
		if r := m.texts[text[at:found.to]]; r > p.ignored && (r > p.yielding || !m.isPublic(text, found)) {
			return found
		}
	}
	return span{at, at}
}

func insideMask(text string, s span) bool {
	from, to := max(0, s.to-len(Mask)), min(len(text), s.from+len(Mask))
	return s.to-s.from <= len(Mask) && strings.Contains(text[from:to], Mask)
}

func cover(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	done := 0
	for _, s := range spans {
		out.WriteString(text[done:s.from])
		out.WriteString(Mask)
		done = s.to
	}
	out.WriteString(text[done:])
	return out.String()
}
