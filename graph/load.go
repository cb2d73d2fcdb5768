package graph

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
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
	l := &loader{cue: eval.NewLoader(files), env: newEnv(files, opts)}
	l.env.byName = map[string]member{}
	l.env.Digest, l.env.Warnings = files.Digest(), files.Warnings()
	l.readIdentity()
	l.readSettings()
	usable := len(l.cue.Errors()) == 0
	if l.env.cue = l.cue.Environment(); l.env.cue == nil {
		return nil, unusable(files, l.cue.Errors())
	}
	if errs = l.connect(); !usable {
		return nil, unusable(files, errs)
	}
	return l.env, join(errs)
}

// unusable joins the errors that leave no Env with the warnings that it would have had, since a
// file that was not read may be their cause.
func unusable(files *source.Files, errs []*diag.Error) error {
	err := join(errs)
	for _, warning := range files.Warnings() {
		err = errors.Join(err, errors.New(warning))
	}
	return err
}

// LoadState reads only an environment's Name, Dir, State and KeptRuns, so that its state
// can be reached while its nodes are broken. The files must still parse.
func LoadState(path string, opts Options) (env *Env, err error) {
	defer rescue(&err, "", false)
	files, errs := source.Read(path, opts.Tags)
	if len(errs) > 0 {
		return nil, join(errs)
	}
	l := &loader{cue: eval.NewLoader(files), env: newEnv(files, opts)}
	if l.readIdentity(); len(l.cue.Errors()) > 0 {
		return nil, unusable(files, l.cue.Errors())
	}
	return l.env, nil
}

func newEnv(files *source.Files, opts Options) *Env {
	return &Env{Dir: cmp.Or(opts.CopyOf, files.Dir), SourceDir: files.Dir, Tags: opts.Tags, files: files}
}

// connect checks what holds between nodes, and puts the sound ones in the Env. It
// returns all the problems of loading.
func (l *loader) connect() []*diag.Error {
	all := l.env.byName
	for _, n := range l.env.cue.Nodes {
		all[n.Name] = member{l.newNode(n), n}
	}
	l.checkMoves()
	l.orderHooks()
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
		Wanted: from.Wanted, Optional: from.Optional, Secrets: from.Secrets,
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
	n.Approval, _ = settings["approval"].(string)
	n.Paused, _ = settings["paused"].(bool)
	n.Retry = l.readRetry(from)
	for _, name := range []string{"group", "movedFrom", "completes"} {
		if settings[name] == "" {
			l.cue.Reportf(fieldOf(n.Name, name), "%s is empty; leave it out", name)
		}
	}
	n.Timeout = l.duration(fieldOf(n.Name, "timeout"), settings["timeout"], time.Nanosecond)
	n.Soak = l.duration(fieldOf(n.Name, "soak"), settings["soak"], 0)
	return n
}

func fieldOf(node string, path ...string) nodes.Path {
	return append(nodes.Path{"nodes", node}, path...)
}

// duration reads the value of a node's field, which may be missing.
func (l *loader) duration(at nodes.Path, value any, least time.Duration) time.Duration {
	text, ok := value.(string)
	if !ok {
		return 0
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		l.cue.Reportf(at, `%s: %q is not a duration such as "90s", "20m" or "1h30m"`, at[2:], text)
	} else if d < least {
		l.cue.Reportf(at, "%s: %q is too short", at[2:], text)
	}
	return d
}

const defaultRetryDelay = "5s"

func (l *loader) readRetry(n *eval.Node) *Retry {
	fields, ok := n.Settings["retry"].(map[string]any)
	if !ok {
		return nil
	}
	given := struct {
		Attempts int
		On       []string
		Delay    string
	}{Delay: defaultRetryDelay}
	if (nodes.Values{Data: fields}).Decode(&given) != nil {
		l.cue.Reportf(fieldOf(n.Name, "retry", "attempts"), "retry.attempts is too large")
	}
	retry := &Retry{Attempts: given.Attempts, Delay: l.duration(fieldOf(n.Name, "retry", "delay"), given.Delay, 0)}
	for i, text := range given.On {
		pattern, err := regexp.Compile(text)
		if err != nil {
			l.cue.Reportf(fieldOf(n.Name, "retry", "on", strconv.Itoa(i)), "retry.on: %v; to match a sign as it is, put \\\\ before it", err)
			continue
		}
		retry.On = append(retry.On, pattern)
	}
	return retry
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
