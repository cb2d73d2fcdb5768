package eval

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/cue/source"
	"github.com/orchestrate/orchestrate/nodes"
)

// No CUE is known to mislead the analysis, so these tests spoil what it has found.

// load adds nodes a and c, and some idle ones, to a text that starts on line 4.
func load(t *testing.T, idle int, text string) *Environment {
	t.Helper()
	t.Chdir(t.TempDir())
	text = `name: "case"
nodes: [string]: {kind: "terraform", source: "./unit"}
nodes: {a: {}, c: {}}, secrets: token: env: "TOKEN"
` + text
	for i := range idle {
		text += fmt.Sprintf("\nnodes: idle%d: vars: n: 1", i)
	}
	if err := os.WriteFile("env.cue", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	files, errs := source.Read("env.cue", nil)
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	l := NewLoader(files)
	env := l.Environment()
	if len(l.Errors()) > 0 {
		t.Fatal(l.Errors())
	}
	return env
}

func everything() Known {
	return Known{Secrets: map[string]string{"token": "hunter2"}, Outputs: func(node string) (nodes.Values, bool) {
		return nodes.Values{Data: map[string]any{"uri": node + ":80", "tls": true}}, true
	}}
}

func headline(errs []*diag.Error) string {
	if len(errs) == 0 {
		return ""
	}
	text, _, _ := strings.Cut(errs[0].Error(), " is not what plain CUE makes of it")
	return text
}

func staticVars(n *Node) map[string]any {
	vars, _ := n.inputs.static["vars"].(map[string]any)
	return vars
}

func TestConfirmNamesWhatTheAnalysisGotWrong(t *testing.T) {
	const b = "nodes: b: "
	forgetDynamic := func(n *Node) { n.inputs.dynamic = nil }
	for name, c := range map[string]struct {
		text  string
		spoil func(n *Node)
		want  string
	}{
		"a wrong number": {
			b + `vars: n: 1_000`, func(n *Node) { staticVars(n)["n"] = json.Number("0") }, "4:17: b: vars.n",
		},
		"a short list": {
			b + `vars: l: [1, 2]`, func(n *Node) { staticVars(n)["l"] = []any{json.Number("1")} }, "4:17: b: vars.l",
		},
		"a field too many":  {b + `vars: n: 1`, func(n *Node) { staticVars(n)["m"] = "" }, "4:11: b: vars.m"},
		"a dropped field":   {b + `vars: {if nodes.a.outputs.tls {port: 443}}`, forgetDynamic, "4:42: b: vars.port"},
		"a dropped protect": {b + `protect: true`, func(n *Node) { delete(n.Settings, "protect") }, "4:11: b: protect"},
		"a dropped dependsOn": {
			b + `dependsOn: ["a"]`, func(n *Node) { delete(n.Settings, "dependsOn") }, "4:11: b: dependsOn",
		},
		"a dropped edge": {b + `vars: X: *nodes.a.outputs.uri | "x"`, func(n *Node) { n.Needs = nil },
			"4:17: b: vars.X"},
		"a default for a condition that fails": {
			b + `vars: {cidr: *"0.0.0.0/0" | string, if nodes.a.outputs.uri > 3 {cidr: "10.0.0.0/8"}}`,
			func(n *Node) { n.inputs.dynamic, staticVars(n)["cidr"] = nil, "0.0.0.0/0" }, "4:11: b: vars",
		},
		"a field beside one that is passed over": {
			b + `{timeout: *"1m" | string, vars: n: 1}`, func(n *Node) { staticVars(n)["n"] = "" }, "4:43: b: vars.n",
		},
		"the output of a stack": {
			`_eu: {db: {}, app: vars: uri: db.outputs.uri}, nodes: {db: _eu.db, b: _eu.app}`,
			func(n *Node) { n.inputs.dynamic, staticVars(n)["uri"] = nil, "other" }, "4:26: b: vars.uri",
		},
		"a dropped key that is a secret": {
			b + `vars: m: {(secrets.token.value): 1}`,
			func(n *Node) { n.inputs.dynamic, staticVars(n)["m"] = nil, map[string]any{} }, "4:17: b: vars.m",
		},
	} {
		for _, idle := range []int{0, evaluatedWhole} {
			t.Run(fmt.Sprint(name, ", beside ", idle), func(t *testing.T) {
				env := load(t, idle, c.text)
				n := env.byName["b"]
				if errs := env.Confirm(n, everything()); len(errs) > 0 && !strings.Contains(c.text, "> 3") {
					t.Fatalf("before it was spoilt: %v", errs)
				}
				c.spoil(n)
				errs := env.Confirm(n, everything())
				if got := headline(errs); got != "env.cue:"+c.want || strings.Contains(fmt.Sprint(errs), "hunter2") {
					t.Errorf("got %v\nwant %s", errs, c.want)
				}
			})
		}
	}
}

func TestConfirmIsRationedInALargeEnvironment(t *testing.T) {
	p := newPlainProgram(nil)
	for size, want := range map[int]int{1: 1, 250: 250, 1_000: 62, 20_000: 3} {
		clear(p.admitted)
		first, admitted := &Node{}, 0
		if p.admits(first, size) {
			admitted++
		}
		for range size - 1 {
			if p.admits(&Node{}, size) {
				admitted++
			}
		}
		if admitted != want || !p.admits(first, size) {
			t.Errorf("of %d nodes, %d are confirmed, and want %d, the first again too", size, admitted, want)
		}
	}
}

func TestUseThatTheEdgesMissedFails(t *testing.T) {
	env := load(t, 0, `nodes: b: vars: X: *"\(nodes.a.outputs.uri)\(nodes.c.outputs.uri)" | "fallback"`)
	found := env.byName["b"].inputs.dynamic[0].found
	found.Uses = slices.DeleteFunc(found.Uses, func(u analysis.Use) bool { return u.Owner.Label.Name == "c" })

	_, errs := env.Inputs(env.byName["b"], everything())
	const want = "env.cue:4:17: b: vars.X depends on c.outputs.uri in a way that its edges miss; " +
		"refer to that output more directly"
	if got := headline(errs); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
