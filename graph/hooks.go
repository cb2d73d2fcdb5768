package graph

import (
	"maps"
	"slices"

	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// orderHooks adds the edges that `before` implies. A hook is a node with that field. It
// runs in the turn of the node that it names, which therefore waits for all that the
// hook needs. The hook comes after that node, since it may read its present outputs:
//
//	as written    bucket → backup (before: "db")
//	with edges    bucket → db → backup
func (l *loader) orderHooks() {
	var hooks []*Node
	for _, declared := range l.env.cue.Nodes {
		if n := l.env.Node(declared.Name); l.cue.IsSound(n.Name) && l.cue.Decode(&n.Before, fieldOf(n.Name, "before")...) {
			hooks = append(hooks, n)
		}
	}
	for _, hook := range hooks {
		at := fieldOf(hook.Name, "before")
		switch subject := l.env.Node(hook.Before); {
		case subject == nil:
			names := slices.Collect(maps.Keys(l.env.byName))
			l.cue.Reportf(at, "before: there is no node %q%s", hook.Before, suggest.DidYouMean(hook.Before, names))
		case subject.Before != "":
			l.cue.Reportf(at, "before: %q has that field too; name the node whose change both precede", hook.Before)
		case hook.Group != "":
			l.cue.Reportf(at, "before: the node runs in the turn of %q, so give `group` to that one alone", hook.Before)
		default:
			l.orderHook(hook, subject)
		}
	}
}

func (l *loader) orderHook(hook, subject *Node) {
	at := l.env.Position(hook.Name, nodes.Path{"before"})
	for _, edge := range hook.Needs {
		if upstream := l.env.Node(edge.From); upstream != nil && upstream != subject && upstream.Before != subject.Name {
			subject.comeAfter(edge.From, at)
		}
	}
	hook.comeAfter(subject.Name, at)
}
