package engine

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

func offlineRequest(env *graph.Env, node *graph.Node, inputs nodes.Values) *nodes.Request {
	return &nodes.Request{
		Environment: env.Name,
		Node:        node.Name,
		ID:          slug(node.Name),
		Dir:         env.Dir,
		Inputs:      inputs,
		Wanted:      node.Wanted,
		Save:        func(json.RawMessage) error { return errors.New("state cannot be saved while only reading") },
		Progress:    func(string) {},
		Conceal:     func(...string) {},
		Log:         io.Discard,
	}
}

// request describes a node to its driver. prior may be nil.
func (e *Engine) request(node *graph.Node, id string, inputs nodes.Values, prior *state.Record) *nodes.Request {
	req := offlineRequest(e.Env, node, inputs)
	req.ID = id
	req.WorkDir = e.workDir(id)
	req.CacheDir = e.CacheDir
	req.Storage = e.Store.Storage(id)
	req.Conceal = e.Masker.Add
	req.Log = e.log(id)
	if prior != nil {
		req.Prior = &nodes.Prior{
			Inputs:     prior.Inputs,
			Outputs:    prior.Provided,
			Memo:       prior.Memo,
			Unfinished: prior.Phase == state.Applying || prior.Phase == state.Deleting,
			Source: func(ctx context.Context) ([]byte, error) {
				if prior.Source == "" {
					return nil, nil
				}
				return e.Store.Source(ctx, prior.Source)
			},
		}
	}
	return req
}

// recordedRequest describes a node from its record alone.
func (e *Engine) recordedRequest(record *state.Record, inputs nodes.Values) *nodes.Request {
	req := e.request(&graph.Node{Name: record.Name}, record.ID, inputs, record)
	req.Recorded = true
	for id := range reach(record.Hosts, e.ledger.needs) {
		if host := e.ledger.get(id); host != nil && host.Written > record.Confirmed {
			req.Rewritten = []string{clusterField}
		}
	}
	return req
}

// arm lets a driver report progress and save its memo into record.
func (e *Engine) arm(ctx context.Context, req *nodes.Request, record *state.Record) {
	about := Event{Node: record.Name, Kind: record.Kind, Retired: record.Retired, Event: Progress}
	req.Progress = func(step string) {
		event := about
		event.Message = step
		e.emit(event)
	}
	if req.Prior != nil {
		req.Prior.Memo = record.Memo
	}
	req.Save = func(memo json.RawMessage) error {
		record.Memo = slices.Clone(memo)
		if req.Prior != nil {
			req.Prior.Memo = record.Memo
		}
		return e.ledger.put(ctx, *record)
	}
}

func (e *Engine) workDir(id string) string {
	environment := slug(e.Env.Name) + "-" + data.Digest([]string{e.Env.Dir, e.Env.State.URL})[:12]
	return filepath.Join(e.CacheDir, "work", environment, id)
}

// rewritten lists the fields of m that lead to a node written since prior was
// last healthy.
func (e *Engine) rewritten(m *member, prior *state.Record) []string {
	if prior == nil {
		return nil
	}
	var fields []string
	for _, edge := range m.Needs {
		if e.members[edge.From].written <= prior.Confirmed {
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

// inherit starts m's account of writes from those of its upstream nodes.
func (e *Engine) inherit(m *member) {
	m.written, m.stirred = 0, false
	for _, edge := range m.Needs {
		upstream := e.members[edge.From]
		m.written = max(m.written, upstream.written)
		m.stirred = m.stirred || upstream.stirred
	}
}

// hosts returns the upstream nodes that m's cluster comes from.
func (e *Engine) hosts(m *member) []*member {
	var hosts []*member
	for _, edge := range m.Needs {
		if slices.ContainsFunc(edge.Flows, func(flow graph.Flow) bool { return nodes.Path{clusterField}.Covers(flow.Field) }) {
			hosts = append(hosts, e.members[edge.From])
		}
	}
	return hosts
}
