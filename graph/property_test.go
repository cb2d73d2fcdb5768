package graph_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

var (
	seeds     = flag.Uint64("seeds", 60, "how many programs to generate")
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first program")
)

func randomWorld(r *rand.Rand, size int) world {
	w := world{}
	for i := range size {
		word := func() any { return fmt.Sprint("w", r.IntN(1000)) }
		tags, hosts := map[string]any{"t": word()}, []any{word(), word(), word()}
		if r.IntN(2) == 0 {
			tags["extra"] = word()
		}
		w[fmt.Sprint("n", i)] = map[string]any{
			"uri": word(), "tls": r.IntN(2) == 0, "hosts": hosts[:1+r.IntN(3)], "tags": tags,
			"size": json.Number(fmt.Sprint(r.IntN(10))),
		}
	}
	return w
}

// randomTrial has two worlds, which differ in some of the outputs of some of the nodes.
func randomTrial(seed uint64, source string, size int, node string) trial {
	r := rand.New(rand.NewPCG(seed, 1))
	w, other := randomWorld(r, size), randomWorld(r, size)
	tr := trial{source: source, node: node, worlds: [2]world{w, {}}, varied: map[string][]nodes.Path{}}
	choices := []nodes.Path{{}, {}, {"uri"}, {"tls"}, {"size"}, {"hosts"}, {"hosts", "0"}, {"tags"}, {"tags", "t"}}
	for i := range size {
		name := fmt.Sprint("n", i)
		if tr.worlds[1][name] = w[name]; r.IntN(3) > 0 {
			path := choices[r.IntN(len(choices))]
			value, _ := nodes.Values{Data: other[name]}.Get(path...)
			tr.varied[name], tr.worlds[1][name] = []nodes.Path{path}, data.With(w[name], path, value)
		}
	}
	return tr
}

// TestGeneratedProgramsMatchPlainCUE judges the last node of each program, which alone
// may have a mistake in it. The first programs must agree outright. In a long run, CUE
// now and then contradicts itself, and a difference that fails the node is only logged.
func TestGeneratedProgramsMatchPlainCUE(t *testing.T) {
	const strictSeeds = 60
	tally := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			source, size := generate(seed)
			tr := randomTrial(seed, source, size, fmt.Sprint("n", size-1))
			found, accepted := tr.run(loadText(t, source))
			switch {
			case len(found) == 0:
				tally[map[bool]string{true: "accepted by both", false: "refused by both"}[accepted]]++
			case seed < strictSeeds || slices.ContainsFunc(found, func(d difference) bool { return d.silent }):
				t.Errorf("%v\nvaried %v in:\n%s", found, tr.varied, source)
			default:
				tally[found[0].kind+", not silently"]++
				t.Logf("%v\nin:\n%s", found, source)
			}
		})
	}
	t.Log(tally)
}

// CUE v0.17.1 loses a field at the end of a long chain of references, and takes the default.
func TestNodeFailsWhereCUEContradictsItself(t *testing.T) {
	source, err := os.ReadFile("testdata/plain/lost-field.cue")
	if err != nil {
		t.Fatal(err)
	}
	found, _ := randomTrial(172, string(source), 6, "n3").run(loadText(t, string(source)))
	if len(found) == 0 || slices.ContainsFunc(found, func(d difference) bool { return d.silent }) {
		t.Errorf("want a difference that Confirm finds, got %v", found)
	}
}

// A brokenEnv spoils what an Env says, and confirms anything.
type brokenEnv struct {
	*graph.Env
	spoil     func(*nodes.Values, *error)
	lacksEdge bool
}

func (b brokenEnv) Node(name string) *graph.Node {
	if b.lacksEdge {
		return &graph.Node{Name: name}
	}
	return b.Env.Node(name)
}

func (b brokenEnv) Inputs(node string, known graph.Known) (nodes.Values, error) {
	values, err := b.Env.Inputs(node, known)
	b.spoil(&values, &err)
	return values, err
}

func (brokenEnv) Confirm(string, graph.Known) error { return nil }

func TestOracleNoticesEachKindOfFault(t *testing.T) {
	const sound, faulty = `nodes: x: vars: n: @.n + 1`, `nodes: x: vars: n: @.s + 1`
	for kind, c := range map[string]struct {
		body  string
		spoil func(*nodes.Values, *error)
	}{
		"value":    {sound, func(v *nodes.Values, _ *error) { v.Data["vars"] = parse(`{"n": 0}`) }},
		"refused":  {sound, func(_ *nodes.Values, err *error) { *err = os.ErrInvalid }},
		"accepted": {faulty, func(_ *nodes.Values, err *error) { *err = nil }},
		"unknown":  {sound, func(v *nodes.Values, _ *error) { v.Unknown = nil }},
		"secret":   {sound, func(v *nodes.Values, _ *error) { v.Secret = nil }},
	} {
		tr := written(c.body)
		env, err := loadText(t, tr.source)
		if found, _ := tr.run(brokenEnv{Env: env, spoil: c.spoil}, err); len(found) == 0 || found[0].kind != kind {
			t.Errorf("%s: got %v", kind, found)
		}
	}
	tr := written(sound)
	env, _ := loadText(t, tr.source)
	if found := tr.checkEdges(brokenEnv{Env: env, lacksEdge: true}, parse(`{"vars": {"n": 4}}`)); len(found) == 0 {
		t.Error("a missing edge went unnoticed")
	}
}
