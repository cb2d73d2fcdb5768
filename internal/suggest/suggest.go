// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agext/levenshtein"
)

// DidYouMean returns ` (did you mean "x"?)` for the nearest of names, or "" if
// none is near.
func DidYouMean(name string, names []string) string {
	length := utf8.RuneCountInString(name)
	best, limit := "", max(2, length/3)+1
	for _, candidate := range slices.Sorted(slices.Values(names)) {
		distance := levenshtein.Distance(strings.ToLower(name), strings.ToLower(candidate), nil)
		if distance < limit && distance < max(length, utf8.RuneCountInString(candidate)) {
			best, limit = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}
