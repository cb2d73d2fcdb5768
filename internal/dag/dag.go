// Package dag sorts and searches a graph that is given as a function from a key
// to its neighbours.
package dag

import "slices"

// SortAfter returns the keys so that each comes after those that before gives
// for it, and otherwise in the given order. Edges that would close a cycle are
// ignored, and so are keys that were not given.
func SortAfter(keys []string, before func(string) []string) (sorted []string) {
	unseen := make(map[string]bool, len(keys))
	for _, key := range keys {
		unseen[key] = true
	}
	var visit func(string)
	visit = func(key string) {
		if !unseen[key] {
			return
		}
		delete(unseen, key)
		for _, earlier := range before(key) {
			visit(earlier)
		}
		sorted = append(sorted, key)
	}
	for _, key := range keys {
		visit(key)
	}
	return sorted
}

// Reach returns the start keys and all that next leads to from them.
func Reach(start []string, next func(string) []string) map[string]bool {
	seen := map[string]bool{}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]] = true
			queue = append(queue, next(queue[0])...)
		}
	}
	return seen
}

// ShortestCycle returns keys from start to start, of which each leads to the next, or nil.
func ShortestCycle(start string, next func(string) []string) []string {
	cameFrom := map[string]string{}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		for _, key := range next(queue[0]) {
			if key == start {
				cycle := []string{start}
				for at := queue[0]; at != start; at = cameFrom[at] {
					cycle = append(cycle, at)
				}
				cycle = append(cycle, start)
				slices.Reverse(cycle)
				return cycle
			}
			if _, seen := cameFrom[key]; !seen {
				cameFrom[key], queue = queue[0], append(queue, key)
			}
		}
	}
	return nil
}
