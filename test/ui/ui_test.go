// Package ui_test checks what people see: pictures, the page in a browser, the
// live view in a terminal, the starter and the manual.
package ui_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/tools"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestScripts(t *testing.T) {
	t.Parallel()
	harness.Run(t, "testdata", harness.Options{Needs: []harness.Need{harness.Terraform}, Tools: []tools.Tool{tools.Cue}})
}

// program finds one of some programs that the system's package manager provides.
// If it is missing, the test fails in CI and is skipped elsewhere.
func program(t *testing.T, names ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skipf("needs %s", names[0])
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	stop := t.Skipf
	if os.Getenv("CI") != "" {
		stop = t.Fatalf
	}
	stop("%s is not on PATH: install the packages chromium, graphviz and tmux", names[0])
	return ""
}

// orchestrate runs a command that needs no tool, and returns its standard output.
func orchestrate(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "orchestrate", args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, harness.Environ(t), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("orchestrate %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return stdout.String()
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}
