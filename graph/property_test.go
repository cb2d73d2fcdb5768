package graph_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// Past the default, CUE v0.17.1 itself is now and then wrong: at seed 172 it takes
// a default for a reference that has a value.
var seeds = flag.Int("seeds", 60, "how many graphs to generate")

// A world holds every node's outputs.
type world map[string]map[string]any

func randomWorld(r *rand.Rand) world {
	w := world{}
	for i := range generatedNodes {
		word := func() any { return fmt.Sprint("w", r.IntN(1000)) }
		tags, hosts := map[string]any{"t": word()}, []any{word(), word(), word()}
		if r.IntN(2) == 0 {
			tags["extra"] = word()
		}
		w[fmt.Sprint("n", i)] = map[string]any{"uri": word(), "tls": r.IntN(2) == 0, "hosts": hosts[:1+r.IntN(3)], "tags": tags}
	}
	return w
}

// wholeProgram is the oracle: CUE evaluates the file with every output written in.
func wholeProgram(t *testing.T, source string, w world) nodes.Values {
	t.Helper()
	for name, outputs := range w {
		source += fmt.Sprintf("nodes: %s: outputs: %s\n", name, data.Text(outputs))
	}
	text, err := cuecontext.New().CompileString(source).LookupPath(cue.ParsePath("nodes")).MarshalJSON()
	if err != nil {
		t.Fatalf("the oracle failed: %v\n%s", err, source)
	}
	return nodes.Values{Data: parse(string(text))}
}

// vary picks some outputs, and returns them with a world that differs only there.
func vary(r *rand.Rand, w world) (map[string][]nodes.Path, world) {
	picked, varied, other := map[string][]nodes.Path{}, world{}, randomWorld(r)
	choices := []nodes.Path{{}, {"uri"}, {"tls"}, {"hosts"}, {"hosts", "0"}, {"tags"}, {"tags", "t"}}
	for i := range generatedNodes {
		name := fmt.Sprint("n", i)
		varied[name] = w[name]
		if r.IntN(2) == 0 {
			path := choices[r.IntN(len(choices))]
			value, _ := nodes.Values{Data: other[name]}.Get(path...)
			picked[name], varied[name] = []nodes.Path{path}, data.With(w[name], path, value)
		}
	}
	return picked, varied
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

func ancestors(env *graph.Env, name string, into map[string]bool) map[string]bool {
	for _, edge := range env.Node(name).Needs {
		if !into[edge.From] {
			into[edge.From] = true
			ancestors(env, edge.From, into)
		}
	}
	return into
}

// TestWalkMatchesWholeProgram checks, on generated graphs, that a node evaluated
// from its ancestors' outputs alone gets what CUE gives for the whole program, and
// that nothing outside its Unknown or Secret paths changes with such outputs.
func TestWalkMatchesWholeProgram(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			source, r := generate(seed), rand.New(rand.NewPCG(seed, 1))
			env, w := load(t, source), randomWorld(r)
			picked, varied := vary(r, w)
			truth, otherTruth := wholeProgram(t, source, w), wholeProgram(t, source, varied)
			for _, n := range env.Nodes {
				visible := ancestors(env, n.Name, map[string]bool{n.Name: true})
				evaluate := func(outputs func(name string) nodes.Values) nodes.Values {
					known := graph.Known{Outputs: func(name string) (nodes.Values, bool) { return outputs(name), visible[name] }}
					values := inputs(t, env, n.Name, known)
					result, err := env.Result(n.Name, known)
					if err != nil {
						t.Fatal(err)
					}
					if d, ok := result.Derived.Data["d"]; ok {
						values.Data["d"] = d
					}
					values.Unknown = append(values.Unknown, result.Derived.Unknown...)
					values.Secret = append(values.Secret, result.Derived.Secret...)
					return values
				}
				compare := func(what string, got nodes.Values, holes []nodes.Path, truth nodes.Values) {
					vars, _ := truth.Get(n.Name, "vars")
					d, _ := truth.Get(n.Name, "outputs", "d")
					want, _ := without(map[string]any{"source": "./unit", "vars": vars, "d": d}, nil, holes)
					have, _ := without(got.Data, nil, holes)
					equal(t, n.Name+", "+what, data.Text(have), data.Text(want))
				}

				compare("all known", evaluate(func(name string) nodes.Values { return nodes.Values{Data: w[name]} }), nil, truth)

				partial := evaluate(func(name string) nodes.Values {
					kept, _ := without(w[name], nil, picked[name])
					fields, _ := kept.(map[string]any)
					return nodes.Values{Data: fields, Unknown: picked[name]}
				})
				compare("partly known", partial, partial.Unknown, truth)
				compare("partly known, in another world", partial, partial.Unknown, otherTruth)

				secret := evaluate(func(name string) nodes.Values { return nodes.Values{Data: w[name], Secret: picked[name]} })
				compare("with secrets", secret, nil, truth)
				// A field that a secret leaves out has no path to mark.
				hidden := slices.Concat(secret.Secret, partial.Unknown)
				compare("with other secrets", secret, hidden, otherTruth)
				for _, path := range partial.Unknown {
					value, exists := secret.Get(path...)
					if other, ok := otherTruth.Get(slices.Concat(nodes.Path{n.Name}, path)...); exists && ok && !data.Equal(value, other) && !secret.IsSecret(path...) {
						t.Errorf("%s: %s changes with a secret, and is not marked", n.Name, path)
					}
				}
			}
			if t.Failed() {
				t.Logf("varied: %v\n%s", picked, source)
			}
		})
	}
}
