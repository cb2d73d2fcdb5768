package ui_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestGraphvizDrawsAnyNameAsItIsWritten(t *testing.T) {
	t.Parallel()
	dot := program(t, "dot")
	names := []string{`a" -> "b`, `back\`, `\N \l`, "&amp; <b>", "node", "{x|y}", "é 日本"}
	source := "name: \"graph\"\n"
	for i, name := range names {
		before, _ := json.Marshal(names[:i])
		source += fmt.Sprintf("nodes: %q: {kind: \"terraform\", source: \".\", dependsOn: %s}\n", name, before)
	}
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "env.cue"), source)

	cmd := exec.CommandContext(t.Context(), dot, "-Tjson")
	cmd.Stdin = strings.NewReader(orchestrate(t, dir, "graph"))
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	var drawn struct {
		Objects []struct {
			Steps []struct{ Text string } `json:"_ldraw_"`
		}
		Edges []struct{}
	}
	if err := json.Unmarshal(out, &drawn); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, object := range drawn.Objects {
		for _, step := range object.Steps {
			if step.Text != "" && step.Text != "terraform" {
				got = append(got, step.Text)
			}
		}
	}
	if !slices.Equal(got, names) || len(drawn.Edges) != len(names)*(len(names)-1)/2 {
		t.Errorf("Graphviz drew %q and %d edges", got, len(drawn.Edges))
	}
}
