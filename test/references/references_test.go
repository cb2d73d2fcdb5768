// Package references_test runs each way of writing a reference, and the stack
// example, through the command line and Terraform.
package references_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestScripts(t *testing.T) {
	harness.Run(t, "testdata", harness.Options{Needs: []harness.Need{harness.Terraform}})
}

func TestOnACluster(t *testing.T) {
	harness.Run(t, "testdata/cluster", harness.Options{Needs: []harness.Need{harness.Cluster}})
}

type expectation struct {
	Needs  []string
	P      any
	Refuse string
}

// TestReferenceCases writes one script that takes an environment through all the
// cases. They share the upstream nodes, so each costs one apply of b.
func TestReferenceCases(t *testing.T) {
	const dir = "graph/testdata/references"
	text, err := os.ReadFile(filepath.Join(harness.Checkout(t), dir, "expected.json"))
	if err != nil {
		t.Fatal(err)
	}
	var cases map[string]expectation
	if err := json.Unmarshal(text, &cases); err != nil {
		t.Fatal(err)
	}
	script := "copytree $CHECKOUT/" + dir + " cases\ncd cases\n"
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		script += fmt.Sprintf("\n# %s\ncp %[1]s.cue env.cue\n%s", name, steps(name, cases[name]))
	}
	scripts := t.TempDir()
	if err := os.WriteFile(filepath.Join(scripts, "cases.txtar"), []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	harness.Run(t, scripts, harness.Options{Needs: []harness.Need{harness.Terraform}})
}

func steps(name string, want expectation) string {
	// Of the cases that may be refused, only this one is.
	if want.Refuse == "must" || name == "index-by-output" {
		return "exits 1 orchestrate validate\nstderr 'env\\.cue:\\d+:\\d+: '\n"
	}
	return strings.Join([]string{
		"exec orchestrate graph --format json",
		fmt.Sprintf(`json stdout 'edges.#(to=="b")#.from|@ugly' '%s'`, data.Text(want.Needs)),
		"exec orchestrate up --yes --target b --refresh=false",
		"exec orchestrate output --json",
		fmt.Sprintf("json stdout b.p|@ugly '%s'\n", data.Text(want.P)),
	}, "\n")
}
