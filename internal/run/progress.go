package run

import (
	"maps"
	"sync"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// progress is what one pass over the graph has learnt about each node: planned
// values in the preview, and real ones in the pass that writes.
type progress struct {
	mu     sync.RWMutex
	byName map[string]result
}

// A result is what a node hands to its dependents.
type result struct {
	// id is that of the record under which the node is written.
	id string
	// outputs is nil while nothing is known.
	outputs *nodes.Values
	// lastWrite is the latest Record.Written of the node and its ancestors.
	lastWrite uint64
	// writtenThisRun is set if this run writes the node or an ancestor.
	writtenThisRun bool
	// deviates is set if the node or an ancestor gave other outputs than were planned.
	deviates bool
	healthy  bool
}

func newProgress(from map[string]result) *progress {
	p := &progress{byName: map[string]result{}}
	maps.Copy(p.byName, from)
	return p
}

func (p *progress) get(node string) result {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.byName[node]
}

func (p *progress) set(node string, r result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byName[node] = r
}

// with returns a copy in which a node has another result.
func (p *progress) with(node string, r result) *progress {
	p.mu.RLock()
	defer p.mu.RUnlock()
	other := newProgress(p.byName)
	other.byName[node] = r
	return other
}

// outputs is an evaluate.Outputs.
func (p *progress) outputs(node string) (nodes.Values, bool) {
	if r := p.get(node); r.outputs != nil {
		return *r.outputs, true
	}
	return nodes.Values{}, false
}

// upstream is a placement.Upstream.
func (p *progress) upstream(node string) (string, nodes.Values) {
	outputs, _ := p.outputs(node)
	return p.get(node).id, outputs
}

// inherited starts a node's result from those of its upstream.
func (p *progress) inherited(node *graph.Node) (r result) {
	for _, edge := range node.Needs {
		upstream := p.get(edge.From)
		r.lastWrite = max(r.lastWrite, upstream.lastWrite)
		r.writtenThisRun, r.deviates = r.writtenThisRun || upstream.writtenThisRun, r.deviates || upstream.deviates
	}
	return r
}

// ids returns the record IDs of some nodes, sorted.
func (p *progress) ids(names []string) []string {
	var ids []string
	for _, name := range names {
		ids = append(ids, p.get(name).id)
	}
	return data.Union(ids)
}

// rewritten lists the fields of a node that lead to one written since prior was
// last healthy.
func (p *progress) rewritten(node *graph.Node, prior *state.Record) []string {
	var fields []string
	for _, edge := range node.Needs {
		if prior == nil || p.get(edge.From).lastWrite <= prior.Confirmed {
			continue
		}
		for _, flow := range edge.Flows {
			if len(flow.Field) > 0 {
				fields = append(fields, flow.Field[0])
			}
		}
	}
	return data.Union(fields)
}

func upstreamNames(node *graph.Node) []string {
	names := make([]string, len(node.Needs))
	for i, edge := range node.Needs {
		names[i] = edge.From
	}
	return names
}
