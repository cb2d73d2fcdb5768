package redact

import (
	_ "embed" // For the vocabulary.
	"strings"
	"sync"
	"unicode"
)

// vocabularyText lists the words of the product's messages. `make docs` writes it.
//
//go:embed vocabulary.txt
var vocabularyText string

var vocabulary = sync.OnceValue(func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(vocabularyText) {
		words[word] = true
	}
	return words
})

// separates reports whether a character is no part of a word. "db-main" is one word.
func separates(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_'
}

// isPublic reports whether a span lies in public words: "conf" in "configuration",
// or "prod" in the name "prod-db". A word of the vocabulary is not public where it
// stands in quotes, since that is how programs print a value.
func (m *Masker) isPublic(text string, s span) bool {
	quoted := s.from > 0 && s.to < len(text) && text[s.from-1] == text[s.to] && strings.ContainsRune(`"'`, rune(text[s.to]))
	s.from = len(strings.TrimRightFunc(text[:s.from], func(r rune) bool { return !separates(r) }))
	s.to = len(text) - len(strings.TrimLeftFunc(text[s.to:], func(r rune) bool { return !separates(r) }))
	alone := s.to-s.from == len(text)
	found := false
	for word := range strings.FieldsFuncSeq(text[s.from:s.to], func(r rune) bool { return strings.ContainsRune(" ./", r) }) {
		if found = m.names[word] || !quoted && !alone && vocabulary()[word]; !found {
			break
		}
	}
	return found
}
