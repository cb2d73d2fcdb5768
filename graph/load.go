package graph

import (
	"maps"
	"slices"
	"time"

	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/cue/eval"
	"github.com/orchestrate/orchestrate/internal/cue/source"
	"github.com/orchestrate/orchestrate/nodes"
)

// A loader builds an Env. It reports problems through cue, at paths from the top level.
type loader struct {
	cue *eval.Loader
	env *Env
	// hasGroups is set if env.Groups are all that there are, and unset after an error in them.
	hasGroups bool
}

// Load reads the environment in a file or a package directory. It reports every
// problem that it can find, as joined *Error values in order of position. When
// only some nodes are at fault, it also returns an Env of the others, which is
// fit for finding more problems and for nothing else.
func Load(path string, opts Options) (env *Env, err error) {
	defer rescue(&err, "", false)
	files, errs := source.Read(path, opts.Tags)
	if len(errs) > 0 {
		return nil, join(errs)
	}
	l := &loader{cue: eval.NewLoader(files), env: &Env{Dir: files.Dir, byName: map[string]member{}}}
	l.env.Digest, l.env.Warnings = files.Digest(), files.Warnings()
	l.readIdentity()
	l.readSettings()
	usable := len(l.cue.Errors()) == 0
	if l.env.cue = l.cue.Environment(); l.env.cue == nil {
		return nil, join(l.cue.Errors())
	}
	err = join(l.connect())
	if !usable {
		return nil, err
	}
	return l.env, err
}

// LoadState reads only an environment's Name, Dir and State, so that its state
// can be reached while its nodes are broken. The files must still parse.
func LoadState(path string, opts Options) (env *Env, err error) {
	defer rescue(&err, "", false)
	files, errs := source.Read(path, opts.Tags)
	if len(errs) > 0 {
		return nil, join(errs)
	}
	l := &loader{cue: eval.NewLoader(files), env: &Env{Dir: files.Dir}}
	if l.readIdentity(); len(l.cue.Errors()) > 0 {
		return nil, join(l.cue.Errors())
	}
	return l.env, nil
}

// connect checks what holds between nodes, and puts the sound ones in the Env. It
// returns all the problems of loading.
func (l *loader) connect() []*diag.Error {
	all := l.env.byName
	for _, n := range l.env.cue.Nodes {
		all[n.Name] = member{l.newNode(n), n}
	}
	l.checkMoves()
	l.orderCompleters()
	cycles, inCycle := findCycles(all)
	l.orderGroups(func(name string) bool { return l.cue.IsSound(name) && !inCycle[name] })
	maps.DeleteFunc(all, func(name string, _ member) bool { return !l.cue.IsSound(name) || inCycle[name] })
	for _, m := range all {
		m.node.Needs = slices.DeleteFunc(m.node.Needs, func(e Edge) bool { return all[e.From].node == nil })
	}
	l.env.Nodes = inDependencyOrder(all)
	return slices.Concat(l.cue.Errors(), cycles)
}

func (l *loader) newNode(from *eval.Node) *Node {
	n := &Node{
		Name: from.Name, Kind: from.Kind, Pos: Position(l.env.cue.Position(from, nil)),
		Wanted: from.Wanted, Optional: from.Optional,
	}
	for _, edge := range from.Needs {
		flows := make([]Flow, len(edge.Flows))
		for i, flow := range edge.Flows {
			flows[i] = Flow{Field: flow.Field, Source: flow.Source, Pos: Position(flow.Pos)}
		}
		n.Needs = append(n.Needs, Edge{From: edge.From, Flows: flows})
	}
	settings := from.Settings
	n.Group, _ = settings["group"].(string)
	n.Protect, _ = settings["protect"].(bool)
	n.OnDelete, _ = settings["onDelete"].(string)
	n.MovedFrom, _ = settings["movedFrom"].(string)
	n.Completes, _ = settings["completes"].(string)
	for _, name := range []string{"group", "movedFrom", "completes"} {
		if settings[name] == "" {
			l.cue.Reportf(fieldOf(n.Name, name), "%s is empty; leave it out", name)
		}
	}
	n.Timeout, n.Soak = l.duration(from, "timeout", time.Nanosecond), l.duration(from, "soak", 0)
	return n
}

func fieldOf(node, name string) nodes.Path { return nodes.Path{"nodes", node, name} }

func (l *loader) duration(n *eval.Node, name string, least time.Duration) time.Duration {
	text, ok := n.Settings[name].(string)
	if !ok {
		return 0
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		l.cue.Reportf(fieldOf(n.Name, name), `%s: %q is not a duration such as "90s", "20m" or "1h30m"`, name, text)
	} else if d < least {
		l.cue.Reportf(fieldOf(n.Name, name), "%s: %q is too short", name, text)
	}
	return d
}

func (l *loader) checkMoves() {
	claimed := map[string]string{}
	for _, declared := range l.env.cue.Nodes {
		n, at := l.env.Node(declared.Name), fieldOf(declared.Name, "movedFrom")
		switch other, taken := claimed[n.MovedFrom]; {
		case n.MovedFrom == "":
		case n.MovedFrom == n.Name:
			l.cue.Reportf(at, "movedFrom names the node itself; give its former name")
		case l.env.Node(n.MovedFrom) != nil:
			const format = "movedFrom: %q is still a node; finish the move with one `up` before using that name again"
			l.cue.Reportf(at, format, n.MovedFrom)
		case taken:
			l.cue.Reportf(at, "movedFrom: %q was moved to %q already", n.MovedFrom, other)
		default:
			claimed[n.MovedFrom] = n.Name
		}
	}
}
