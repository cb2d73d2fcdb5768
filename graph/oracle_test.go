package graph_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A world holds the outputs that each node's kind provides.
type world map[string]map[string]any

// plainCUE is the oracle. It evaluates a program with every output written in, and gives
// a node's vars and its derived output d. It uses nothing of the product's.
func plainCUE(source string, w world, node string) (map[string]any, error) {
	for _, name := range slices.Sorted(maps.Keys(w)) {
		source += fmt.Sprintf("\nnodes: %s: outputs: %s", name, data.Text(w[name]))
	}
	program := cuecontext.New().CompileString(source)
	if err := program.Validate(); err != nil {
		return nil, err
	}
	if err := program.Err(); err != nil {
		return nil, err
	}
	value := program.LookupPath(cue.MakePath(cue.Str("nodes"), cue.Str(node)))
	if err := value.Validate(cue.Concrete(true), cue.Final()); err != nil {
		return nil, err
	}
	text, err := value.MarshalJSON()
	if err != nil {
		return nil, err
	}
	all := nodes.Values{Data: parse(string(text))}
	fields := map[string]any{"vars": all.Data["vars"]}
	if d, ok := all.Get("outputs", "d"); ok {
		fields["d"] = d
	}
	return fields, nil
}

// A subject is what the oracle judges: an Env, or one that a test has broken.
type subject interface {
	Node(name string) *graph.Node
	Inputs(node string, known graph.Known) (nodes.Values, error)
	Result(node string, known graph.Known) (graph.Result, error)
	Confirm(node string, known graph.Known) error
}

// A trial compares one node with plain CUE, in two worlds that differ at some outputs.
type trial struct {
	source, node string
	worlds       [2]world
	varied       map[string][]nodes.Path
}

// A difference is silent unless the node would have failed, unwritten.
type difference struct {
	kind, detail string
	silent       bool
}

func (d difference) String() string { return d.kind + ": " + d.detail }

// run returns the differences, and whether CUE accepts the node in both worlds.
// loadErr is the error of loading the subject, if there is none.
func (tr trial) run(env subject, loadErr error) (found []difference, accepted bool) {
	var truths [2]map[string]any
	for i, w := range tr.worlds {
		truth, truthErr := plainCUE(tr.source, w, tr.node)
		if truths[i] = truth; loadErr != nil {
			if truthErr == nil {
				found = append(found, difference{"refused", loadErr.Error(), false})
			}
			continue
		}
		known := tr.known(env, func(name string) nodes.Values { return nodes.Values{Data: w[name]} })
		got, err := tr.evaluate(env, known)
		var unconfirmed error
		if err == nil {
			unconfirmed = env.Confirm(tr.node, known)
		}
		switch {
		case err != nil && truthErr == nil:
			found = append(found, difference{"refused", err.Error(), false})
		case err != nil:
		case truthErr != nil:
			found = append(found, difference{"accepted", fmt.Sprint(at(got), ", but CUE says ", truthErr),
				unconfirmed == nil})
		case !data.Equal(got.Data, truth) || len(got.Unknown) > 0:
			detail := fmt.Sprintf("%s, unknown %v, but CUE gives %s", at(got), got.Unknown, data.Text(truth))
			found = append(found, difference{"value", detail, unconfirmed == nil})
		case unconfirmed != nil:
			found = append(found, difference{"false alarm", unconfirmed.Error(), false})
		}
	}
	accepted = truths[0] != nil && truths[1] != nil
	if accepted && len(found) == 0 {
		found = slices.Concat(tr.checkUnknowns(env, truths), tr.checkSecrets(env, truths),
			tr.checkEdges(env, truths[0]))
	}
	return found, accepted
}

// known gives the outputs of the node and its ancestors, as a run does.
func (tr trial) known(env subject, outputs func(name string) nodes.Values) graph.Known {
	visible := ancestors(env, tr.node, map[string]bool{tr.node: true})
	return graph.Known{Outputs: func(name string) (nodes.Values, bool) { return outputs(name), visible[name] }}
}

func ancestors(env subject, name string, into map[string]bool) map[string]bool {
	for _, edge := range env.Node(name).Needs {
		if !into[edge.From] {
			into[edge.From] = true
			ancestors(env, edge.From, into)
		}
	}
	return into
}

// evaluate gives the same fields as plainCUE.
func (tr trial) evaluate(env subject, known graph.Known) (nodes.Values, error) {
	inputs, err := env.Inputs(tr.node, known)
	if err != nil {
		return nodes.Values{}, err
	}
	result, err := env.Result(tr.node, known)
	values := nodes.Values{
		Data:    map[string]any{"vars": inputs.Data["vars"]},
		Unknown: slices.Concat(inputs.Unknown, result.Derived.Unknown),
		Secret:  slices.Concat(inputs.Secret, result.Derived.Secret),
	}
	if d, ok := result.Derived.Data["d"]; ok {
		values.Data["d"] = d
	}
	return values, err
}

// checkUnknowns withholds the varied outputs. What is then known must hold in both worlds.
func (tr trial) checkUnknowns(env subject, truths [2]map[string]any) []difference {
	got, err := tr.evaluate(env, tr.known(env, func(name string) nodes.Values {
		kept, _ := without(tr.worlds[0][name], nil, tr.varied[name])
		fields, _ := kept.(map[string]any)
		return nodes.Values{Data: fields, Unknown: tr.varied[name]}
	}))
	if err != nil {
		return []difference{{"refused while unknown", err.Error(), false}}
	}
	have, _ := without(got.Data, nil, got.Unknown)
	for _, truth := range truths {
		if want, _ := without(truth, nil, got.Unknown); !data.Equal(have, want) {
			return []difference{{"unknown", fmt.Sprintf("%s is invented; CUE may give %s", data.Text(have),
				data.Text(want)), true}}
		}
	}
	return nil
}

// checkSecrets makes the varied outputs secret. What changes with them must be marked.
func (tr trial) checkSecrets(env subject, truths [2]map[string]any) (found []difference) {
	for i, w := range tr.worlds {
		got, err := tr.evaluate(env, tr.known(env, func(name string) nodes.Values {
			return nodes.Values{Data: w[name], Secret: tr.varied[name]}
		}))
		if err != nil || !data.Equal(got.Data, truths[i]) {
			return []difference{{"secret", fmt.Sprintf("with secrets, %s, %v", at(got), err), err == nil}}
		}
		data.Leaves(nil, got.Data, func(path nodes.Path, value any) {
			other, exists := nodes.Values{Data: truths[1-i]}.Get(path...)
			if _, isStruct := other.(map[string]any); isStruct && strings.HasPrefix(data.Text(value), "{") {
				return // A field that a secret leaves out has no path to mark.
			}
			if (!exists || !data.Equal(value, other)) && !got.IsSecret(path...) {
				found = append(found, difference{"secret",
					path.String() + " changes with a secret, and is not marked", true})
			}
		})
	}
	return found
}

// checkEdges changes the outputs of all but the node's ancestors. Nothing may change.
func (tr trial) checkEdges(env subject, truth map[string]any) []difference {
	mixed := maps.Clone(tr.worlds[1])
	for name := range ancestors(env, tr.node, map[string]bool{tr.node: true}) {
		if outputs, ok := tr.worlds[0][name]; ok {
			mixed[name] = outputs
		}
	}
	if data.Text(mixed) == data.Text(tr.worlds[0]) {
		return nil
	}
	if other, err := plainCUE(tr.source, mixed, tr.node); err == nil && !data.Equal(other, truth) {
		return []difference{{"edge", "CUE gives " + data.Text(other) + " when only unrelated outputs change", true}}
	}
	return nil
}

// without returns a copy of a value that lacks what lies at some paths.
func without(value any, at nodes.Path, holes []nodes.Path) (any, bool) {
	if slices.ContainsFunc(holes, func(hole nodes.Path) bool { return hole.Covers(at) }) {
		return nil, false
	}
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for key, field := range value {
			if kept, ok := without(field, data.Below(at, key), holes); ok {
				fields[key] = kept
			}
		}
		return fields, true
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i], _ = without(element, data.Below(at, fmt.Sprint(i)), holes)
		}
		return list, true
	}
	return value, true
}
