package graph_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/nodes"
)

// derivedChain hands an output of n0 down a chain. In link, PREV is the d of the node before.
func derivedChain(first, link string, count int) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%snodes: n0: outputs: d: %s\n", prelude,
		strings.ReplaceAll(first, "URI", "nodes.n0.outputs.uri"))
	for i := 1; i < count; i++ {
		text := fmt.Sprintf("nodes: n%d: {vars: X: PREV, outputs: d: %s}\n", i, link)
		out.WriteString(strings.ReplaceAll(text, "PREV", fmt.Sprintf("nodes.n%d.outputs.d", i-1)))
	}
	return out.String()
}

// Allocations stand in for time, which a busy machine would distort.
func TestChainOfDerivedOutputsCostsLinearWork(t *testing.T) {
	outputs, _ := unitOutputs("n0")
	known := graph.Known{Outputs: func(string) (nodes.Values, bool) { return outputs, true }}
	for _, c := range []struct{ first, link, want string }{
		{`"\(URI)"`, `"\(PREV)"`, `"n0:2181"`},
		{`URI`, `PREV`, `"n0:2181"`},
		{`{uri: URI, hops: 0}`, `{uri: PREV.uri, hops: PREV.hops + 1}`, `{"hops":58,"uri":"n0:2181"}`},
	} {
		t.Run(c.link, func(t *testing.T) {
			var last nodes.Values
			work := func(count int) float64 {
				write(t, "env.cue", derivedChain(c.first, c.link, count))
				return testing.AllocsPerRun(1, func() {
					env, err := validate("env.cue")
					if err != nil {
						t.Fatal(err)
					}
					for i := range count {
						last = inputs(t, env, fmt.Sprint("n", i), known)
					}
				})
			}
			if short, long := work(20), work(60); long > 3.3*short {
				t.Errorf("three times the nodes take %.1f times the work", long/short)
			}
			equal(t, "the last input", at(last, "vars", "X"), c.want)
		})
	}
}

func TestDerivedOutputFollowsWhatItIsMadeFrom(t *testing.T) {
	env := load(t, prelude+`secrets: token: env: "TOKEN"
nodes: a: outputs: url: "\(secrets.token.value)@\(outputs.uri)"
nodes: c: outputs: url: "\(nodes.a.outputs.url)/c"
nodes: b: vars: X: nodes.c.outputs.url`)
	for _, step := range []struct{ token, outputs, volatile, want string }{
		{"t1", "", "", "absent unknown: vars.X"},
		{"t1", `{"uri": "one"}`, "", `"t1@one/c"`},
		{"t1", `{"uri": "two"}`, "", `"t1@two/c"`},
		{"t2", `{"uri": "two"}`, "", `"t2@two/c"`},
		{"t2", `{"uri": "two"}`, "uri", `"t2@two/c" volatile: vars.X`},
		{"t2", `{"url2": "two"}`, "", `absent env.cue:5:51: a: a has no output "uri" (did you mean "url"?)`},
		{"t2", "", "", "absent unknown: vars.X"},
	} {
		var known graph.Known
		if step.outputs != "" {
			known = only(nodes.Values{Data: parse(step.outputs), Volatile: []nodes.Path{{step.volatile}}})
		}
		known.Secrets = map[string]string{"token": step.token}
		values, err := env.Inputs("b", known)
		got := strings.TrimSpace(at(values, "vars", "X") + " " + text(err))
		for name, marks := range map[string][]nodes.Path{"unknown": values.Unknown, "volatile": values.Volatile} {
			if len(marks) > 0 {
				got += " " + name + ": " + paths(marks)
			}
		}
		equal(t, fmt.Sprint(step), got, step.want)
		if err == nil && !values.IsSecret("vars", "X") {
			t.Errorf("%v: it is not secret", step)
		}
	}
}

func TestReferenceIntoADerivedOutputIsWanted(t *testing.T) {
	env := load(t, prelude+`nodes: a: outputs: service: outputs.objects.web
_service: nodes.a.outputs.service
nodes: b: vars: {X: _service.status.ip, if _service.alias != _|_ {Y: _service.alias}}`)
	wanted, optional := paths(env.Node("a").Wanted), paths(env.Node("a").Optional)
	if !strings.Contains(wanted, "objects.web.status.ip") || optional != "objects.web.alias service.alias" {
		t.Errorf("wanted: %s\noptional: %s", wanted, optional)
	}
}
