// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// DidYouMean returns ` (did you mean "x"?)` for the nearest of names, or "" if
// none is near.
func DidYouMean(name string, names []string) string {
	best, limit := "", max(2, len(name)/3)+1
	for _, candidate := range slices.Sorted(slices.Values(names)) {
		distance := levenshtein.Distance(strings.ToLower(name), strings.ToLower(candidate), nil)
		if distance < limit && distance < max(len(name), len(candidate)) {
			best, limit = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}
