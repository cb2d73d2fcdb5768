package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/suggest"
)

// Reruns gives, for each node that the options name, what is to be done again in it.
// supported tells whether a node's kind has a meaning for that.
func (p *Planner) Reruns(supported func(node string) bool) (map[string][]string, error) {
	reruns := map[string][]string{}
	var errs []error
	for _, flag := range p.options.Rerun {
		name, what := p.splitRerun(flag)
		switch node := p.env.Node(name); {
		case node == nil:
			errs = append(errs, fmt.Errorf("--rerun: the file has no node %q%s", name, suggest.DidYouMean(name, p.names())))
		case !p.selected[name]:
			errs = append(errs, fmt.Errorf("--rerun: %s is not among the selected nodes; add it with --target", name))
		case p.Held(name) != "":
			errs = append(errs, fmt.Errorf("--rerun: %s is %s, so nothing runs in it", name, p.Held(name)))
		case !supported(name):
			errs = append(errs, fmt.Errorf("--rerun: %s is a %s node, and that kind has nothing to run again", name, node.Kind))
		case !slices.Contains(reruns[name], what):
			reruns[name] = append(reruns[name], what)
		}
	}
	return reruns, errors.Join(errs...)
}

// splitRerun reads NODE[:WHAT]. Either part may hold colons, so NODE is the longest
// name that fits.
func (p *Planner) splitRerun(flag string) (node, what string) {
	for end := len(flag); end > 0; end = strings.LastIndex(flag[:end], ":") {
		if p.env.Node(flag[:end]) != nil {
			return flag[:end], strings.TrimPrefix(flag[end:], ":")
		}
	}
	node, what, _ = strings.Cut(flag, ":")
	return node, what
}
