package ui_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/tools"
)

// TestTheTutorialWorksWordForWord saves each file that the tutorial gives, runs
// each command of its console blocks in a shell, and compares what is printed.
func TestTheTutorialWorksWordForWord(t *testing.T) {
	t.Parallel()
	dir, env := t.TempDir(), harness.Environ(t, tools.Terraform)
	commands := 0
	for _, b := range readPage(t, filepath.Join(harness.Checkout(t), "docs", "tutorial.md")).blocks {
		if b.file != "" {
			writeFile(t, filepath.Join(dir, b.file), b.text)
		}
		if b.language != "console" {
			continue
		}
		for _, step := range strings.Split("\n"+b.text, "\n$ ")[1:] {
			command, want, _ := strings.Cut(step, "\n")
			where := filepath.Join(t.TempDir(), "pwd")
			cmd := exec.CommandContext(t.Context(), "sh", "-c", command+"\n"+`status=$?; printf %s "$PWD" >"$0"; exit $status`, where)
			cmd.Dir, cmd.Env = dir, env
			got, err := cmd.CombinedOutput()
			if _, gone := os.Stat(where); gone != nil || (err != nil) != strings.Contains(command, "# fails") {
				t.Fatalf("$ %s\n%s%v", command, got, err)
			}
			if !transcript(want).MatchString(strings.TrimSpace(string(got)) + "\n") {
				t.Errorf("$ %s\n%s\nThe tutorial says:\n%s", command, got, want)
			}
			dir, commands = readFile(t, where), commands+1
		}
	}
	if commands == 0 {
		t.Error("the tutorial has no commands")
	}
}

// transcript matches output as the tutorial shows it: a line of "…" stands for
// any lines, and a time for any time.
func transcript(shown string) *regexp.Regexp {
	pattern := regexp.QuoteMeta(strings.TrimSpace(shown) + "\n")
	pattern = regexp.MustCompile(`(?m)^ *…\n`).ReplaceAllLiteralString(pattern, `(?:.*\n)*`)
	pattern = regexp.MustCompile(`\b\d+\\\.\ds\b`).ReplaceAllLiteralString(pattern, `[\d.m]+s`)
	return regexp.MustCompile(`\A` + pattern + `\z`)
}
