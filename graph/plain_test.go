package graph_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/nodes"
)

// written makes a trial of a program in the form of testdata/plain.
func written(body string) trial {
	var header string
	for _, pkg := range []string{
		"crypto/sha256", "encoding/base64", "encoding/hex", "encoding/json", "encoding/yaml", "list", "math", "net",
		"path", "regexp", "strconv", "strings", "struct", "text/template", "time",
	} {
		if regexp.MustCompile(`\b` + path.Base(pkg) + `\.[A-Z]`).MatchString(body) {
			header += fmt.Sprintf("import %q\n", pkg)
		}
	}
	header += `name: "plain"
nodes: a: {kind: "terraform", source: "./a"}
nodes: x: {kind: "terraform", source: "./x"}
`
	return trial{
		source: header + strings.NewReplacer("@.", "nodes.a.outputs.", "@@", "nodes.a.outputs").Replace(body),
		node:   "x",
		varied: map[string][]nodes.Path{"a": {{}}},
		worlds: [2]world{
			{"a": parse(`{"s": "alpha", "n": 3, "f": 1.5, "t": true, "l": ["x", "y", "z"], "m": {"k1": "v1", "k2": "v2"},
				"z": null, "o": [{"name": "p", "port": 80}, {"name": "q", "port": 443}], "e": [], "env": "prod",
				"opt": "here", "j": "{\"q\":1}"}`)},
			{"a": parse(`{"s": "bravo9", "n": 7, "f": 2.25, "t": false, "l": ["u"], "m": {"k1": "w1", "k3": "w3"},
				"z": "nn", "o": [{"name": "r", "port": 8080}], "e": ["one"], "env": "dev", "j": "{\"q\":2,\"r\":3}"}`)},
		},
	}
}

// loadText loads a program without changing the working directory, so that tests can run in parallel.
func loadText(t testing.TB, source string) (*graph.Env, error) {
	t.Helper()
	name := filepath.Join(t.TempDir(), "env.cue")
	if err := os.WriteFile(name, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return graph.Load(name, graph.Options{})
}

func TestWrittenProgramsMatchPlainCUE(t *testing.T) {
	manual, err := os.ReadFile("../docs/cue.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{"closedness", "conditions", "language", "library"} {
		for _, section := range sections(t, "plain/"+file+".txtar") {
			t.Run(file+"/"+section.Name, func(t *testing.T) {
				tr := written(string(section.Data))
				found, _ := tr.run(loadText(t, tr.source))
				first, _, _ := strings.Cut(string(section.Data), "\n")
				heading, isListed := strings.CutPrefix(first, "// differs: ")
				switch {
				case !isListed && len(found) > 0:
					t.Errorf("%v\nin:\n%s", found, tr.source)
				case !isListed:
				case len(found) == 0 || slices.ContainsFunc(found, func(d difference) bool { return d.silent }):
					t.Errorf("want a difference that fails the node, got %v", found)
				case !strings.Contains(string(manual), "| "+heading+" |"):
					t.Errorf("docs/cue.md does not list %q", heading)
				}
			})
		}
	}
}
