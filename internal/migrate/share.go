package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
)

// A leaf is a part of a node that is shared whole or not at all, such as one variable.
type leaf struct {
	path  []string
	value any
}

// A template is the leaves that the same nodes have. The one that all nodes have is written
// as a pattern, and each other as a hidden field that its members are unified with:
//
//	nodes: [string]: {kind: "terraform", _unit: string, backend: s3: key: "\(_unit)/state"}
//	_prod: {vars: {size: "large", zones: 3}}
//	nodes: "prod-db": _prod & {_unit: "prod/db", source: "../modules/db"}
type template struct {
	name    string
	members []int
	leaves  []leaf
}

// sharing is the nodes of a draft, with what they have in common taken out.
type sharing struct {
	pattern   []leaf
	templates []*template
	// own has what is left of each node.
	own [][]leaf
}

// unitField holds a node's Unit.
const unitField = Bound("_unit")

// leavesOf splits the fields that hold settings by name, and the backend inside its type.
func leavesOf(at []string, fields map[string]any) (leaves []leaf) {
	for _, label := range slices.Sorted(maps.Keys(fields)) {
		below := append(slices.Clone(at), label)
		inner, _ := fields[label].(map[string]any)
		whole := label == "chart" || label == "retry"
		if len(inner) > 0 && (len(at) == 0 && !whole || len(at) == 1 && at[0] == "backend") {
			leaves = append(leaves, leavesOf(below, inner)...)
		} else {
			leaves = append(leaves, leaf{below, fields[label]})
		}
	}
	return leaves
}

// leafAt returns a leaf as the importer made it.
func (n *Node) leafAt(path []string) leaf {
	var value any = n.Fields
	for _, label := range path {
		value = value.(map[string]any)[label]
	}
	return leaf{path, value}
}

// Identity is equal for values that are written alike.
func Identity(value any) string {
	var text strings.Builder
	Walk(value, func(part any) {
		switch part := part.(type) {
		case map[string]any:
			fmt.Fprintf(&text, "%q", slices.Sorted(maps.Keys(part)))
		case []any:
			fmt.Fprint(&text, "list", len(part))
		case Text:
			fmt.Fprint(&text, "text", len(part))
		case Formula:
			fmt.Fprintf(&text, "form%q", part.Form)
		case *Tag, *Todo, *Secret:
			fmt.Fprintf(&text, "%p", part)
		case Select, Named:
			fmt.Fprintf(&text, "%T", part)
		default:
			fmt.Fprintf(&text, "%T%#v", part, part)
		}
		text.WriteByte(';')
	})
	return data.Checksum([]byte(text.String()))
}

func (l leaf) identity() string { return fmt.Sprintf("%q", l.path) + Identity(l.value) }

// isShareable keeps in its node what a reader looks for there: where it comes from, where
// it goes and what it needs.
func (l leaf) isShareable() bool {
	return !slices.Contains([]string{"source", "chart", "version", "name", "namespace", "dependsOn", "protect"}, l.path[0]) &&
		len(Find[Output](l.value)) == 0
}

func share(nodes []*Node) sharing {
	all := make([][]leaf, len(nodes))
	for i, node := range nodes {
		all[i] = leavesOf(nil, node.Fields)
	}
	generalize(nodes, all)

	holders := map[string][]int{}
	for i, leaves := range all {
		for _, l := range leaves {
			if id := l.identity(); l.isShareable() {
				holders[id] = append(holders[id], i)
			}
		}
	}
	s := sharing{own: make([][]leaf, len(nodes))}
	byMembers := map[string]*template{}
	var candidates []*template
	for i, leaves := range all {
		for _, l := range leaves {
			members := holders[l.identity()]
			if key := fmt.Sprint(members); len(members) < 2 {
				s.own[i] = append(s.own[i], nodes[i].leafAt(l.path))
			} else if members[0] == i {
				if byMembers[key] == nil {
					byMembers[key] = &template{members: members}
					candidates = append(candidates, byMembers[key])
				}
				byMembers[key].leaves = append(byMembers[key].leaves, l)
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b *template) int { return cmp.Compare(len(b.members), len(a.members)) })
	for _, t := range candidates {
		s.place(t, nodes)
	}
	return s
}

func (s *sharing) place(t *template, nodes []*Node) {
	const leastSavedLines = 5
	lines := 0
	for _, l := range t.leaves {
		lines += lineCount(l.value)
	}
	switch {
	case len(t.members) == len(nodes):
		s.pattern = t.leaves
	case lines*(len(t.members)-1) >= leastSavedLines:
		t.name = templateName(t, nodes)
		s.templates = append(s.templates, t)
	default:
		for _, i := range t.members {
			for _, l := range t.leaves {
				s.own[i] = append(s.own[i], nodes[i].leafAt(l.path))
			}
		}
	}
}

// lineCount is about how many lines a value takes.
func lineCount(value any) int {
	count := 1
	Walk(value, func(part any) {
		switch part := part.(type) {
		case string:
			count += strings.Count(part, "\n")
		case map[string]any:
			count += len(part)
		}
	})
	return count
}

// templateName is a directory that the members are in and no other node is, or else says
// what the template sets.
func templateName(t *template, nodes []*Node) string {
	unit := nodes[t.members[0]].Dir
	candidates := strings.Split(unit, "/")
	for dir := unit; strings.Contains(dir, "/"); dir = path.Dir(dir) {
		candidates = append(candidates, dir)
	}
	for _, dir := range candidates {
		var inside []int
		for i, node := range nodes {
			if strings.Contains("/"+node.Dir+"/", "/"+dir+"/") {
				inside = append(inside, i)
			}
		}
		if slices.Equal(inside, t.members) {
			return dir
		}
	}
	first := t.leaves[0]
	name := strings.TrimPrefix(first.path[len(first.path)-1], "TF_VAR_")
	if text, _ := first.value.(string); text != "" && len(text) <= 20 {
		name += " " + text
	}
	return name
}

// generalize rewrites the texts that differ between nodes only in their units, so that
// they become equal: "prod/db/state" and "prod/app/state" are both "\(_unit)/state".
func generalize(nodes []*Node, all [][]leaf) {
	// A leaf takes the form that fits the most nodes.
	forms, fitting := make([][][]leaf, len(all)), map[string]int{}
	for i, leaves := range all {
		forms[i] = make([][]leaf, len(leaves))
		for j, l := range leaves {
			if l.isShareable() {
				forms[i][j] = generalForms(l, nodes[i].Unit)
			}
			for _, form := range forms[i][j] {
				fitting[form.identity()]++
			}
		}
	}
	for i := range all {
		for j := range all[i] {
			best := 0
			for _, form := range forms[i][j] {
				if count := fitting[form.identity()]; count > best {
					all[i][j], best = form, count
				}
			}
		}
	}
}

// generalForms returns a leaf as it is, and then with the unit's field for all occurrences
// of the unit, and for each alone. A unit called "s3" is also in `backend "s3"` by chance.
func generalForms(l leaf, unit string) []leaf {
	const mostOccurrences = 8
	forms := []leaf{l}
	if unit == "" || l.path[0] == "kind" || len(Find[Named](l.value)) > 0 {
		return forms
	}
	occurrences := 0
	for _, text := range Find[string](l.value) {
		occurrences += strings.Count(text, unit)
	}
	replacing := func(wanted func(int) bool) leaf {
		seen := 0
		return leaf{l.path, MapStrings(l.value, func(text string) any {
			pieces := strings.Split(text, unit)
			parts := []any{pieces[0]}
			for _, piece := range pieces[1:] {
				var part any = unit
				if seen++; wanted(seen) {
					part = unitField
				}
				parts = append(parts, part, piece)
			}
			return Join(parts...)
		})}
	}
	if occurrences > 0 {
		forms = append(forms, replacing(func(int) bool { return true }))
	}
	for i := 1; occurrences > 1 && i <= min(occurrences, mostOccurrences); i++ {
		forms = append(forms, replacing(func(seen int) bool { return seen == i }))
	}
	return forms
}
