package run

import (
	"context"
	"fmt"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/evaluate"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// OpenStore finds an environment's state. It writes nothing.
func OpenStore(ctx context.Context, env *graph.Env) (*state.Store, error) {
	return state.Open(ctx, state.Config{Dir: env.Dir, Name: env.Name, State: env.State})
}

// openStore is OpenStore for a command that may have to wait.
func (c Config) openStore(ctx context.Context) (*state.Store, error) {
	return state.Open(ctx, state.Config{
		Dir: c.Env.Dir, Name: c.Env.Name, State: c.Env.State, LockTimeout: c.LockTimeout, Note: c.User.Note,
	})
}

// LearnSecrets makes a state's secrets, and its public names, known to a masker.
func LearnSecrets(masker *redact.Masker, recorded *state.State) {
	records := recorded.Sorted()
	for _, record := range records {
		masker.MaskName(record.Name)
		masker.AddValues(record.Inputs)
		masker.AddValues(record.Derived)
	}
	for _, record := range records {
		masker.AddOutputs(record.Provided)
	}
	for _, record := range records {
		for _, claim := range record.Claims {
			masker.MaskName(claim)
		}
	}
}

// evaluator returns an evaluator with new drivers, and no secrets.
func (c Config) evaluator() *evaluate.Evaluator {
	c.Masker.MaskName(c.Env.Name)
	for _, node := range c.Env.Nodes {
		c.Masker.MaskName(node.Name + " " + node.Kind)
	}
	return &evaluate.Evaluator{Env: c.Env, Kinds: c.Kinds(), Masker: c.Masker}
}

// neededSecrets names the secrets of the nodes that are not held.
func neededSecrets(all []*graph.Node, isHeld func(*graph.Node) bool) (names []string) {
	for _, node := range all {
		if !isHeld(node) {
			names = append(names, node.Secrets...)
		}
	}
	return names
}

// Validate examines every node and the wiring with no secret, state or tool.
func Validate(ctx context.Context, config Config) (evaluate.Declarations, error) {
	values := config.evaluator()
	defer func() { _ = values.Kinds.Close() }()
	return values.ValidateAll(ctx)
}

// Inputs evaluates a node's inputs from the recorded outputs. A secret that cannot
// be read is unknown, and so are the outputs of a node whose last write did not finish.
func Inputs(ctx context.Context, config Config, node string) (inputs nodes.Values, err error) {
	if config.Env.Node(node) == nil {
		var names []string
		for _, declared := range config.Env.Nodes {
			names = append(names, declared.Name)
		}
		return inputs, fmt.Errorf("the file has no node %q%s", node, suggest.DidYouMean(node, names))
	}
	err = config.with(ctx, purpose{fromState: true}, func(p *parts) error {
		_ = p.values.Secrets.Need(ctx, p.Env.Node(node).Secrets...)
		inputs, err = p.values.Inputs(node, p.recordedOutputs)
		return err
	})
	return inputs, err
}

func (p *parts) recordedOutputs(node string) (nodes.Values, bool) {
	record := p.records.Of(node)
	if !hasOutputs(record) || record.Kind != p.Env.Node(node).Kind || record.Phase == state.Applying {
		return nodes.Values{}, false
	}
	return record.Provided, true
}

// hasOutputs reports whether a node has ever given its outputs.
func hasOutputs(record *state.Record) bool {
	return record != nil && (record.Provided.Data != nil || record.NoOutputs || record.Phase == state.Healthy)
}
