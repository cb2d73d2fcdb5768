package migrate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	camelHump = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	wordOf    = regexp.MustCompile(`[a-z0-9]+`)
	notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

// words splits a name in any style: "dbPassword" and "DB_PASSWORD" both give db and password.
func words(name string) []string {
	return wordOf.FindAllString(strings.ToLower(camelHump.ReplaceAllString(name, "$1 $2")), -1)
}

// identifier returns a name in snake case that CUE takes without quotes.
func identifier(name string) string {
	joined := cmp.Or(strings.Join(words(name), "_"), "value")
	if joined[0] <= '9' {
		return "n" + joined
	}
	return joined
}

// A nameSet hands out names, each once.
type nameSet map[string]bool

func (taken nameSet) claim(name string) string {
	free := name
	for i := 2; taken[free]; i++ {
		free = fmt.Sprintf("%s_%d", name, i)
	}
	taken[free] = true
	return free
}

// NodeNames gives each of some paths a short name of its own. That is its last segment if
// those all differ, and otherwise the segments that tell it from the others:
//
//	prod/eu/vpc, prod/eu/db   →  vpc, db
//	prod/eu/db, stage/eu/db   →  prod-db, stage-db
func NodeNames(paths [][]string) []string {
	last := map[string]bool{}
	for _, path := range paths {
		last[path[len(path)-1]] = true
	}
	taken, names := nameSet{}, make([]string, len(paths))
	for i, path := range paths {
		var kept []string
		for j, segment := range path {
			differs := func(other []string) bool { return j >= len(other) || other[j] != segment }
			if j == len(path)-1 || len(last) < len(paths) && segment != "" && slices.ContainsFunc(paths, differs) {
				kept = append(kept, segment)
			}
		}
		names[i] = taken.claim(PlainName(strings.Join(slices.Compact(kept), "-")))
	}
	return names
}

// PlainName returns a name that needs no quoting in a shell.
func PlainName(name string) string {
	return cmp.Or(strings.Trim(notInName.ReplaceAllString(name, "-"), "-_"), "main")
}

// VariableName returns the name of an environment variable for something.
func VariableName(name string) string { return strings.ToUpper(identifier(name)) }
