package graph_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// prelude declares five Terraform nodes. A test's own text follows from line 4.
const prelude = `name: "case"
nodes: [Name=string]: {kind: "terraform", source: "./unit"}
nodes: {a: {}, b: {}, c: {}, "zk-eu": {}, "zk-us": {}}
`

// write puts files, given as name and text in turn, in a new working directory.
func write(t testing.TB, files ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		if err := os.MkdirAll(filepath.Dir(files[i]), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(files[i], []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func load(t testing.TB, text string) *graph.Env {
	t.Helper()
	write(t, "env.cue", text)
	env, err := graph.Load("env.cue", graph.Options{})
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return env
}

func parse(text string) map[string]any {
	var fields map[string]any
	if err := data.Unmarshal([]byte(text), &fields); err != nil {
		panic(err)
	}
	return fields
}

// unitOutputs are the outputs of testdata/references/unit.
func unitOutputs(node string) (nodes.Values, bool) {
	return nodes.Values{Data: map[string]any{
		"uri": node + ":2181", "replicas": json.Number("3"), "tls": true, "target": "c",
		"hosts": []any{node + "-0", node + "-1"}, "tags": map[string]any{"t": "tag-" + node},
	}}, true
}

func unitOutputNames(string) []string {
	return []string{"uri", "replicas", "tls", "hosts", "tags", "target", "p"}
}

// validate does what the command does, short of asking the kinds.
func validate(path string) (*graph.Env, error) {
	env, err := graph.Load(path, graph.Options{})
	if env == nil {
		return nil, err
	}
	for _, n := range env.Nodes {
		_, inputsErr := env.Inputs(n.Name, graph.Known{})
		err = errors.Join(err, inputsErr)
	}
	return env, errors.Join(err, env.CheckOutputs(unitOutputNames))
}

func needs(n *graph.Node) []string {
	names := []string{}
	for _, edge := range n.Needs {
		names = append(names, edge.From)
	}
	return names
}

func inputs(t testing.TB, env *graph.Env, node string, known graph.Known) nodes.Values {
	t.Helper()
	values, err := env.Inputs(node, known)
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func at(values nodes.Values, path ...string) string {
	value, ok := values.Get(path...)
	if !ok {
		return "absent"
	}
	return data.Text(value)
}

func paths(list []nodes.Path) string {
	texts := make([]string, len(list))
	for i, path := range list {
		texts[i] = path.String()
	}
	return strings.Join(texts, " ")
}

func equal(t testing.TB, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got: %s\nwant: %s", what, got, want)
	}
}

func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
