package graph

import (
	"os"
	"slices"
	"testing"

	"github.com/orchestrate/orchestrate/nodes"
)

// No CUE is known to slip past the analysis, so this test makes it forget a use.
func TestUseThatTheEdgesMissedFails(t *testing.T) {
	t.Chdir(t.TempDir())
	err := os.WriteFile("env.cue", []byte(`name: "case"
nodes: [string]: {kind: "terraform", source: "./unit"}
nodes: {a: {}, c: {}, b: vars: X: *"\(a.outputs.uri)\(c.outputs.uri)" | "fallback"}
`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	env, err := Load("env.cue", Options{})
	if err != nil {
		t.Fatal(err)
	}
	found := env.plans["b"].inputs.sites[0].found
	found.uses = slices.DeleteFunc(found.uses, func(u use) bool { return u.owner.label.name == "c" })

	_, err = env.Inputs("b", Known{Outputs: func(string) (nodes.Values, bool) {
		return nodes.Values{Data: map[string]any{"uri": "u"}}, true
	}})
	const want = "env.cue:3:32: b: vars.X depends on c.outputs.uri in a way that its edges miss; refer to that output more directly"
	if err == nil || err.Error() != want {
		t.Errorf("got %v\nwant %s", err, want)
	}
}
