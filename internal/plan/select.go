package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gobwas/glob"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/dag"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Selection narrows a command to some nodes. The zero value selects all.
type Selection struct {
	// Targets are names or globs. Up adds what they need, Down what needs them.
	Targets []string `json:"targets,omitempty"`
	// Dependents makes Up add what needs the targets as well.
	Dependents bool `json:"dependents,omitempty"`
	// Only is the one node to write, on its upstream's present outputs.
	Only string `json:"only,omitempty"`
	// Exclude has names or globs of nodes that are left unwritten.
	Exclude []string `json:"exclude,omitempty"`
}

// Narrowed reports whether the selection leaves nodes out.
func (s Selection) Narrowed() bool { return len(s.Targets) > 0 || s.Only != "" }

// Equal reports whether two selections are written the same.
func (s Selection) Equal(other Selection) bool {
	return slices.Equal(s.Targets, other.Targets) && s.Dependents == other.Dependents && s.Only == other.Only &&
		slices.Equal(s.Exclude, other.Exclude)
}

// match returns the names that patterns select. A pattern that is a name selects
// just that one, and a pattern that selects none is an error.
func match(flag string, patterns, names []string) ([]string, error) {
	var matched []string
	var errs []error
	for _, pattern := range patterns {
		if slices.Contains(names, pattern) {
			matched = append(matched, pattern)
			continue
		}
		count := len(matched)
		if compiled, err := glob.Compile(pattern); err == nil {
			matched = append(matched, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !compiled.Match(name) })...)
		}
		if len(matched) == count {
			errs = append(errs, fmt.Errorf("%s %q matches no node%s", flag, pattern, suggest.DidYouMean(pattern, names)))
		}
	}
	return matched, errors.Join(errs...)
}

// forUp returns the names of the nodes and orphans that an `up` works on.
func (s Selection) forUp(r *Records) (map[string]bool, error) {
	names := r.names()
	if s.Only != "" {
		if r.env.Node(s.Only) == nil {
			return nil, fmt.Errorf("--only %q is not a node of the file%s", s.Only, suggest.DidYouMean(s.Only, names))
		}
		return map[string]bool{s.Only: true}, nil
	}
	if s.Dependents && len(s.Targets) == 0 {
		return nil, errors.New("--dependents adds to --target; name a target, or leave it out")
	}
	if len(s.Targets) > 0 {
		var err error
		if names, err = match("--target", s.Targets, names); err != nil {
			return nil, err
		}
	}
	if s.Dependents {
		dependents := map[string][]string{}
		for _, node := range r.env.Nodes {
			for _, edge := range node.Needs {
				dependents[edge.From] = append(dependents[edge.From], node.Name)
			}
		}
		names = slices.Collect(maps.Keys(dag.Reach(names, func(name string) []string { return dependents[name] })))
	}
	return WithAncestors(r.env, names...), nil
}

// WithAncestors returns the names, and those of all the nodes that they need.
func WithAncestors(env *graph.Env, names ...string) map[string]bool {
	return dag.Reach(names, func(name string) (upstream []string) {
		if node := env.Node(name); node != nil {
			for _, edge := range node.Needs {
				upstream = append(upstream, edge.From)
			}
		}
		return upstream
	})
}

// ClusterField is the input through which a node says which cluster it lives in.
// It means the same in every kind that has it.
const ClusterField = "cluster"

// Hosts returns the upstream nodes that a node's cluster comes from.
func Hosts(node *graph.Node) []string {
	var hosts []string
	for _, edge := range node.Needs {
		if slices.ContainsFunc(edge.Flows, func(flow graph.Flow) bool { return nodes.Path{ClusterField}.Covers(flow.Field) }) {
			hosts = append(hosts, edge.From)
		}
	}
	return hosts
}
