package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gobwas/glob"

	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/internal/suggest"
)

// A Selection narrows a command to some nodes. The zero value selects all.
type Selection struct {
	// Targets are names or globs. Up adds what they need, Down what needs them.
	Targets []string `json:"targets,omitempty"`
	// Dependents makes Up add what needs the targets as well.
	Dependents bool `json:"dependents,omitempty"`
	// Only is the one node to write, on its upstream's present outputs.
	Only string `json:"only,omitempty"`
}

// Narrowed reports whether the selection leaves nodes out.
func (s Selection) Narrowed() bool { return len(s.Targets) > 0 || s.Only != "" }

// Equal reports whether two selections are written the same.
func (s Selection) Equal(other Selection) bool {
	return slices.Equal(s.Targets, other.Targets) && s.Dependents == other.Dependents && s.Only == other.Only
}

// names lists the nodes of the file and the orphans.
func (e *Engine) names() []string {
	var names []string
	for _, node := range e.Env.Nodes {
		names = append(names, node.Name)
	}
	for _, orphan := range e.orphans {
		names = append(names, orphan.Name)
	}
	return names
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

// selectForUp sets the members and orphans that Preview and Up work on.
func (e *Engine) selectForUp() error {
	names := e.names()
	allowed, err := match("--allow-destroy", e.AllowDestroy, names)
	if err != nil {
		return err
	}
	e.AllowDestroy = allowed
	chosen, err := e.chosenForUp(names)
	if err != nil {
		return err
	}
	for _, node := range e.Env.Nodes {
		if m := e.members[node.Name]; chosen[node.Name] {
			m.selected = true
			e.order = append(e.order, m)
		}
	}
	e.orphans = slices.DeleteFunc(e.orphans, func(orphan *state.Record) bool { return !chosen[orphan.Name] })
	return nil
}

func (e *Engine) chosenForUp(names []string) (map[string]bool, error) {
	if e.Only != "" {
		if e.members[e.Only] == nil {
			return nil, fmt.Errorf("--only %q is not a node of the file%s", e.Only, suggest.DidYouMean(e.Only, names))
		}
		return map[string]bool{e.Only: true}, nil
	}
	if e.Dependents && len(e.Targets) == 0 {
		return nil, errors.New("--dependents adds to --target; name a target, or leave it out")
	}
	if len(e.Targets) > 0 {
		var err error
		if names, err = match("--target", e.Targets, names); err != nil {
			return nil, err
		}
	}
	if e.Dependents {
		dependents := map[string][]string{}
		for _, node := range e.Env.Nodes {
			for _, edge := range node.Needs {
				dependents[edge.From] = append(dependents[edge.From], node.Name)
			}
		}
		for name := range reach(names, func(name string) []string { return dependents[name] }) {
			names = append(names, name)
		}
	}
	return reach(names, e.upstream), nil
}

func (e *Engine) upstream(name string) []string {
	if m := e.members[name]; m != nil {
		return upstreamNames(m.Node)
	}
	return nil
}
