// Package redact masks known secrets in free text.
package redact

import (
	"encoding/json"
	"slices"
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

// A Masker holds the known secrets. It is safe for concurrent use, and the cost
// of masking does not grow with their number.
type Masker struct {
	mu sync.RWMutex
	// added holds the secrets as given, and texts every form of them.
	added, texts map[string]bool
	// lengths has, for the first MinLength bytes of texts, their sorted lengths.
	lengths map[string][]int
	// starts marks the first two bytes of texts, to skip most positions cheaply.
	starts  [1 << 16]bool
	longest int
}

// New returns a Masker that knows no secret.
func New() *Masker {
	return &Masker{added: map[string]bool{}, texts: map[string]bool{}, lengths: map[string][]int{}}
}

// Add makes secrets known, with their JSON, Go, URL and base64 encodings and
// each of their lines.
func (m *Masker) Add(secrets ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, secret := range secrets {
		if len(secret) < MinLength || m.added[secret] {
			continue
		}
		m.added[secret] = true
		for _, text := range forms(secret) {
			m.index(text)
		}
	}
}

func (m *Masker) index(text string) {
	if len(text) < MinLength || strings.TrimSpace(text) == "" {
		return
	}
	m.texts[text] = true
	m.starts[pair(text)] = true
	m.longest = max(m.longest, len(text))
	prefix := text[:MinLength]
	if i, found := slices.BinarySearch(m.lengths[prefix], len(text)); !found {
		m.lengths[prefix] = slices.Insert(m.lengths[prefix], i, len(text))
	}
}

func pair(text string) int { return int(text[0])<<8 | int(text[1]) }

// AddValues adds the strings and numbers under the Secret paths.
func (m *Masker) AddValues(values nodes.Values) {
	for _, path := range values.Secret {
		value, _ := values.Get(path...)
		data.Leaves(path, value, func(_ nodes.Path, leaf any) {
			switch leaf := leaf.(type) {
			case string:
				m.Add(leaf)
			case json.Number:
				m.Add(leaf.String())
			}
		})
	}
}

// Mask replaces every known secret in text. Masking twice changes nothing more.
func (m *Masker) Mask(text string) string {
	spans, _ := m.find(text)
	return cover(text, spans)
}

// Contains reports whether text holds a known secret.
func (m *Masker) Contains(text string) bool {
	spans, _ := m.find(text)
	return len(spans) > 0
}

type span struct{ from, to int }

// find returns where the secrets are, in order and with overlaps merged, and the
// length of the longest that it looked for.
func (m *Masker) find(text string) (spans []span, longest int) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.longest == 0 {
		return nil, 0
	}
	for i := 0; i+MinLength <= len(text); i++ {
		if !m.starts[pair(text[i:])] {
			continue
		}
		found := span{i, i + m.matchAtStart(text[i:])}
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

// matchAtStart returns the length of the longest secret that text begins with.
func (m *Masker) matchAtStart(text string) int {
	for _, n := range slices.Backward(m.lengths[text[:MinLength]]) {
		if n <= len(text) && m.texts[text[:n]] {
			return n
		}
	}
	return 0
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
