package engine

import (
	"maps"
	"slices"
)

// sortAfter returns the keys so that each comes after those that before gives
// for it, and otherwise in the given order. Edges that would close a cycle are
// left out, and returned. Keys that were not given are ignored.
func sortAfter(keys []string, before func(string) []string) (sorted []string, cut [][2]string) {
	const unseen, open, done = 1, 2, 3
	marks := make(map[string]int, len(keys))
	for _, key := range keys {
		marks[key] = unseen
	}
	var visit func(string)
	visit = func(key string) {
		marks[key] = open
		for _, earlier := range before(key) {
			switch marks[earlier] {
			case unseen:
				visit(earlier)
			case open:
				cut = append(cut, [2]string{key, earlier})
			}
		}
		marks[key] = done
		sorted = append(sorted, key)
	}
	for _, key := range keys {
		if marks[key] == unseen {
			visit(key)
		}
	}
	return sorted, cut
}

// reach returns the start keys and all that next leads to from them.
func reach(start []string, next func(string) []string) map[string]bool {
	seen := map[string]bool{}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]] = true
			queue = append(queue, next(queue[0])...)
		}
	}
	return seen
}

func sortedKeys[V any](set map[string]V) []string { return slices.Sorted(maps.Keys(set)) }

// union returns the sorted, distinct strings of the lists.
func union(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
