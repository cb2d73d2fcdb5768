// Package export writes an environment's graph as data, text or a picture.
//
// A Graph is what every format shows: nodes, edges and clusters, optionally
// marked from a plan or from live health. A Format writes one. Equal graphs give
// equal bytes, and no name is ever read as markup.
package export

import (
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Graph is an environment, prepared for showing.
type Graph struct {
	env *graph.Env
	// nodes are in dependency order.
	nodes  []*node
	edges  []*edge
	byName map[string]*node
	// clusters is filled by findClusters, which JSON does without.
	clusters []*cluster
	links    []Link
}

type node struct {
	index      int
	name, kind string
	// declared is nil for a node that only a plan or the state knows.
	declared *graph.Node
	needs    []*edge
	cluster  *cluster
	// outputs names those that the kind provides, as far as they are known.
	outputs []string
	// source is what an import reads, and readers are the environments that read an export.
	source  string
	readers []string
	// mark is an action or a health, and remark says more about it.
	mark, remark string
	destructive  bool
}

type edge struct {
	from, to *node
	flows    []graph.Flow
	// stub is set when a picture names the upstream node instead of reaching it.
	stub bool
}

// New prepares an environment. It reads nothing but the environment.
func New(env *graph.Env) *Graph {
	g := &Graph{env: env, byName: make(map[string]*node, len(env.Nodes))}
	for _, declared := range env.Nodes {
		n := g.node(declared.Name, declared.Kind)
		n.declared = declared
		for _, need := range declared.Needs {
			e := &edge{from: g.byName[need.From], to: n, flows: need.Flows}
			n.needs, g.edges = append(n.needs, e), append(g.edges, e)
		}
	}
	return g
}

func (g *Graph) node(name, kind string) *node {
	if g.byName[name] == nil {
		g.byName[name] = &node{index: len(g.nodes), name: name, kind: kind}
		g.nodes = append(g.nodes, g.byName[name])
	}
	return g.byName[name]
}

// DeclareOutputs names the outputs that a node's kind provides, for the page to
// list beside those that are used.
func (g *Graph) DeclareOutputs(node string, outputs []string) {
	if n := g.byName[node]; n != nil {
		n.outputs = outputs
	}
}

// MarkPlan marks each node with its action, and adds the nodes to be deleted.
func (g *Graph) MarkPlan(report *plan.Report) {
	for _, planned := range report.Nodes {
		if planned.Deposed && g.byName[planned.Name] != nil && g.byName[planned.Name].mark != "" {
			continue
		}
		n := g.node(planned.Name, planned.Kind)
		n.mark, n.destructive = string(planned.Action), planned.Destructive
		if planned.Keep && planned.Action == nodes.Delete {
			n.mark = "forget"
		} else if planned.Adopt && planned.Action == nodes.None {
			n.mark = "adopt"
		}
		n.remark = strings.TrimSpace(strings.Join(planned.Because, "\n") + "\n" + planned.Error)
	}
}

// MarkHealth marks each node with its health, and adds the orphans.
func (g *Graph) MarkHealth(statuses []event.Status) {
	for _, status := range statuses {
		n := g.node(status.Name, status.Kind)
		n.mark, n.remark = string(status.Health), status.Message
	}
}

// badge is the word that shows a node's mark to those who cannot see its colour.
func (n *node) badge() string {
	switch {
	case n.mark == string(nodes.None):
		return "unchanged"
	case n.destructive && n.mark == string(nodes.Update):
		return "update, destructive"
	default:
		return n.mark
	}
}

// caption is a node's second line.
func (n *node) caption() string {
	if n.mark == "" {
		return n.role()
	}
	return n.role() + ", " + n.badge()
}

func isOrder(flow graph.Flow) bool { return nodes.Path{"dependsOn"}.Covers(flow.Field) }

// orderOnly reports whether no value travels along the edge.
func (e *edge) orderOnly() bool {
	return !slices.ContainsFunc(e.flows, func(flow graph.Flow) bool { return !isOrder(flow) })
}

const arrow = " → "

// label says briefly what flows, a line each: "uri → ZOOKEEPER_URI".
func (e *edge) label() []string {
	var lines []string
	for _, flow := range e.flows {
		if isOrder(flow) && !e.orderOnly() {
			continue
		}
		source, field := flow.Source, flow.Field
		if len(source) > 1 && source[0] == "outputs" {
			source = source[1:]
		}
		line := brief(field)
		if from := source.String(); from != "" && from != line {
			line = from + arrow + line
		}
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// brief keeps the last label of a path that is not a list index.
func brief(path nodes.Path) string {
	for _, label := range slices.Backward(path) {
		if strings.Trim(label, "0123456789") != "" {
			return label
		}
	}
	return path.String()
}
