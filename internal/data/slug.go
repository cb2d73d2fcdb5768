package data

import (
	"cmp"
	"regexp"
	"strings"
)

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// Slug is safe as a label value and on a file system that ignores case.
// Different names give different slugs, none of which has an underscore.
func Slug(name string) string {
	const longest = 40
	plain := notInSlug.ReplaceAllString(strings.ToLower(name), "-")
	plain = strings.Trim(plain[:min(len(plain), longest)], "-")
	if plain == name && name != "" {
		return name
	}
	return cmp.Or(plain, "node") + "--" + Digest(name)[:10]
}
