package graph_test

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
)

func TestReferenceCases(t *testing.T) {
	t.Chdir("testdata/references")
	var cases map[string]struct {
		Needs, MayNeed []string
		P              any
		Refuse         string
	}
	expected, err := os.ReadFile("expected.json")
	if err != nil {
		t.Fatal(err)
	}
	if err := data.Unmarshal(expected, &cases); err != nil {
		t.Fatal(err)
	}
	for name, want := range cases {
		t.Run(name, func(t *testing.T) {
			env, err := validate(name + ".cue")
			// Of the cases that may be refused, only this one is.
			if want.Refuse == "must" || name == "index-by-output" {
				if !regexp.MustCompile(`^` + name + `\.cue:\d+:\d+: `).MatchString(text(err)) {
					t.Fatalf("want a refusal with a position, got %v", err)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if got := needs(env.Node("b")); !slices.Equal(got, want.Needs) {
				t.Errorf("b needs %v, want %v", got, want.Needs)
			}
			equal(t, "p", at(inputs(t, env, "b", graph.Known{Outputs: unitOutputs}), "vars", "p"), data.Text(want.P))
			equal(t, "confirmed", text(env.Confirm("b", graph.Known{Outputs: unitOutputs})), "")
			if early := inputs(t, env, "b", graph.Known{}); early.IsKnown("vars", "p") != (len(want.Needs) == 0) {
				t.Errorf("with no outputs, got %+v", early)
			}
		})
	}
}
