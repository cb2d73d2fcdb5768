package placement

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/dag"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Route is the calls that may reach a recorded node, best first: with the
// cluster that the file names now, with the recorded one and fresh credentials,
// and with the recorded credentials. A driver uses no cluster but the recorded
// one, so trying a wrong call does no harm.
type Route struct {
	calls []runner.Call
	stale error
}

// Route returns the way to a node from its record. Only credentials and the runner are taken
// from the file: everything else is as the last `up` left it.
func (c *Credentials) Route(ctx context.Context, record *state.Record) Route {
	return c.route(ctx, record, []string{record.ID})
}

func (c *Credentials) route(ctx context.Context, record *state.Record, waiting []string) Route {
	var route Route
	call := runner.Call{Kind: record.Kind, ID: record.ID, Node: record.Name, Prior: record, Recorded: true}
	call.Inputs, route.stale = c.refresh(ctx, record.Inputs, waiting, record.Origins)
	if c.hostWrittenSince(record) {
		call.Rewritten = []string{plan.ClusterField}
	}
	declared, stale := c.declared(ctx, record, waiting)
	route.stale = problem.InFileOrder(route.stale, stale)
	for _, mark := range record.Inputs.Secret {
		value, found := declared.Get(mark...)
		if found && declared.IsKnown(mark...) && declared.IsSecret(mark...) && !mark.Overlaps(nodes.Path{plan.ClusterField}) {
			call.Inputs.Data = data.With(call.Inputs.Data, mark, value)
		}
	}
	// The recorded image is of an earlier release, and the recorded cluster may be gone.
	if declared.Data != nil && declared.IsKnown(plan.RunnerField) {
		call.Inputs = withField(plan.WithoutRunner(call.Inputs), declared, plan.RunnerField)
	}
	if _, lives := call.Inputs.Get(plan.ClusterField); !lives {
		route.calls = []runner.Call{call}
		return route
	}
	editions := []nodes.Values{call.Inputs, record.Inputs}
	if _, found := declared.Get(plan.ClusterField); found && declared.IsKnown(plan.ClusterField) {
		editions = slices.Insert(editions, 0, declared)
	}
	for i, edition := range editions {
		if !slices.ContainsFunc(editions[:i], func(tried nodes.Values) bool {
			return data.Equal(tried.Data[plan.ClusterField], edition.Data[plan.ClusterField])
		}) {
			call.Inputs = withField(call.Inputs, edition, plan.ClusterField)
			route.calls = append(route.calls, call)
		}
	}
	return route
}

// withField returns inputs with a field of other inputs, if they have it, and its secret marks.
func withField(inputs, other nodes.Values, name string) nodes.Values {
	value, has := other.Data[name]
	if !has {
		return inputs
	}
	field := nodes.Path{name}
	inputs.Data = data.With(inputs.Data, field, value)
	inputs.Secret = slices.DeleteFunc(slices.Clone(inputs.Secret), field.Covers)
	for _, mark := range other.Secret {
		if field.Covers(mark) {
			inputs.Secret = append(inputs.Secret, mark)
		}
	}
	return inputs
}

// untraced names the secret inputs that only the text of a node could renew.
func untraced(record *state.Record) error {
	var fields []string
	for _, mark := range record.Inputs.Secret {
		if !slices.ContainsFunc(record.Origins, func(origin state.Origin) bool { return mark.Overlaps(origin.Input) }) {
			fields = append(fields, mark.String())
		}
	}
	if len(fields) == 0 {
		return nil
	}
	advice := ""
	if !record.Deposed {
		advice = "; put the node back in the file and run `" + proc.ShellLine("down", "--target", record.Name) + "`"
	}
	return fmt.Errorf("state does not know how %s was made from a secret%s", problem.Few(fields), advice)
}

// declared evaluates the node that a record stands for, with fresh credentials
// from its upstream, so that what the file derives from them is fresh too. It
// returns nothing for a record that has no node, or can have neither credentials nor a runner.
func (c *Credentials) declared(ctx context.Context, record *state.Record, waiting []string) (nodes.Values, error) {
	node := c.Records.Declared(record.ID)
	if node == nil {
		return nodes.Values{}, untraced(record)
	}
	_, lives := record.Inputs.Get(plan.ClusterField)
	_, ran := record.Inputs.Get(plan.RunnerField)
	// With shared state, the file may have given the node a runner since.
	plain := !lives && !ran && len(record.Inputs.Secret) == 0
	if node.Kind != record.Kind || plain && c.Values.Env.State.URL == "" {
		return nodes.Values{}, nil
	}
	if len(record.Inputs.Secret) > 0 || !lives {
		_ = c.Values.Secrets.Need(ctx, node.Secrets...) // The record's origins report one that matters.
	}
	fresh := map[string]nodes.Values{}
	var stale []error
	for _, upstream := range c.issuers(node, slices.Concat(record.Inputs.Secret, []nodes.Path{{plan.ClusterField}, {plan.RunnerField}})) {
		seen := c.observe(ctx, upstream, waiting)
		fresh[upstream.ID], stale = seen.Outputs, append(stale, seen.staleIn(upstream))
	}
	inputs, err := c.Values.Inputs(node.Name, func(name string) (nodes.Values, bool) {
		upstream := c.Records.Of(name)
		if upstream == nil {
			return nodes.Values{}, false
		}
		if outputs, found := fresh[upstream.ID]; found {
			return outputs, true
		}
		return upstream.Provided, true
	})
	if err != nil {
		// The file need not be sound for its nodes to be reached.
		return nodes.Values{}, errors.New("its inputs could not be evaluated: " + err.Error())
	}
	return inputs, errors.Join(stale...)
}

// issuers returns the records of the nodes whose secret or volatile outputs flow
// into some fields of a node, directly or through derived outputs.
func (c *Credentials) issuers(node *graph.Node, fields []nodes.Path) (records []*state.Record) {
	for _, edge := range node.Needs {
		record := c.Records.Of(edge.From)
		if record == nil || c.State.Get(record.ID) == nil {
			continue
		}
		for _, flow := range edge.Flows {
			if !slices.ContainsFunc(fields, flow.Field.Overlaps) || !flow.Source.Overlaps(nodes.Path{"outputs"}) {
				continue
			}
			output := flow.Source[min(1, len(flow.Source)):]
			derived := slices.ContainsFunc(record.Derived.Secret, output.Overlaps)
			marks := slices.Concat(record.Provided.Secret, record.Provided.Volatile)
			if derived && len(marks) > 0 || slices.ContainsFunc(marks, output.Overlaps) {
				records = append(records, c.State.Get(record.ID))
			}
			if derived {
				records = append(records, c.issuers(c.Values.Env.Node(edge.From), []nodes.Path{flow.Source})...)
			}
		}
	}
	return records
}

// hostWrittenSince reports whether a node's host, or anything upstream of that,
// has been written since the node was last healthy.
func (c *Credentials) hostWrittenSince(record *state.Record) (written bool) {
	dag.Reach(record.Hosts, func(id string) []string {
		host := c.State.Get(id)
		if host == nil {
			return nil
		}
		written = written || host.Written > record.Confirmed
		return host.Needs
	})
	return written
}

// Try runs work with each call for as long as the driver refuses the cluster.
func (r Route) Try(work func(runner.Call) error) (err error) {
	for _, call := range r.calls {
		if err = work(call); !RefusesCluster(err) {
			break
		}
	}
	return r.Explain(err)
}

// Find returns the first call with which work, which only reads, succeeds. The
// error is the first that is about more than a wrong cluster.
func (r Route) Find(ctx context.Context, work func(runner.Call) error) (runner.Call, error) {
	var failure error
	for _, call := range r.calls {
		err := work(call)
		if err == nil {
			return call, nil
		}
		if failure == nil || RefusesCluster(failure) {
			failure = err
		}
		if ctx.Err() != nil {
			break
		}
	}
	return runner.Call{}, r.Explain(failure)
}

// Explain adds to an error why the route's credentials may have expired.
func (r Route) Explain(err error) error { return Explain(err, r.stale) }

// Explain adds to an error why the credentials that were used could not be renewed.
func Explain(err, stale error) error {
	if err == nil || stale == nil {
		return err
	}
	return fmt.Errorf("%w\nits credentials may have expired, and could not be fetched afresh: %s", err, stale.Error())
}

// RefusesCluster reports whether a driver would not use the node's cluster.
func RefusesCluster(err error) bool {
	refusal, refused := errors.AsType[*nodes.Refusal](err)
	return refused && nodes.Path{plan.ClusterField}.Covers(refusal.Field)
}
