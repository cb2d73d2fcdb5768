package ui_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/tools"
)

// The gate's apply ends when a file appears, and then fails, so that the many
// nodes that wait for it cost nothing.
const (
	gateModule = `
variable "dir" { type = string }
resource "terraform_data" "wait" {
  provisioner "local-exec" {
    working_dir = var.dir
    command     = "while [ -e env.cue ] && [ ! -e open ]; do sleep 0.1; done; exit 7"
  }
}
output "id" { value = terraform_data.wait.id }`
	gateEnv = `
import "list"
name: "live"
dir: string @tag(dir)
nodes: gate: {kind: "terraform", source: "./gate", vars: "dir": dir}
for i in list.Range(10, 40, 1) {
	nodes: "待つ-\(i)": {kind: "terraform", source: "./gate", vars: dir: nodes.gate.outputs.id}
}`
)

// A screen is a tmux server of the test's own, with one window.
type screen struct {
	t            *testing.T
	tmux, socket string
	env          []string
}

func openScreen(t *testing.T, dir, command string) screen {
	t.Helper()
	// A socket's path is limited to about 100 bytes, which t.TempDir may exceed.
	short, err := os.MkdirTemp("", "tmux")
	if err != nil {
		t.Fatal(err)
	}
	s := screen{t, program(t, "tmux"), filepath.Join(short, "socket"), append(harness.Environ(t, tools.Terraform), "LANG=C.UTF-8")}
	t.Cleanup(func() { _ = os.RemoveAll(short) })
	s.run("new-session", "-d", "-x", "80", "-y", "24", "-c", dir, "sh", "-c", command+"; echo exit $?; read _")
	t.Cleanup(func() { s.run("kill-server") })
	return s
}

func (s screen) run(args ...string) string {
	s.t.Helper()
	cmd := exec.Command(s.tmux, append([]string{"-u", "-f", os.DevNull, "-S", s.socket}, args...)...)
	cmd.Env = s.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("tmux %s: %v\n%s", args[0], err, out)
	}
	return string(out)
}

// await returns the screen once it matches a pattern.
func (s screen) await(pattern string) string {
	s.t.Helper()
	wanted := regexp.MustCompile("(?sm)" + pattern)
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		text := s.run("capture-pane", "-p")
		if wanted.MatchString(text) {
			return text
		}
		if time.Now().After(deadline) || strings.Contains(text, "\nexit ") {
			s.t.Fatalf("no %s on the screen:\n%s", pattern, text)
		}
	}
}

func TestTheLiveViewInATerminal(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "env.cue"), gateEnv)
	writeFile(t, filepath.Join(dir, "gate", "main.tf"), gateModule)
	s := openScreen(t, dir, `orchestrate up -t dir="$PWD"`)
	s.await(`Apply this plan`)
	s.run("send-keys", "yes", "Enter")

	text := s.await(`gate +creating +\S+s +[^\n]*terraform_data.wait.*待つ-10 +waiting +for gate.*12 more waiting.*0/31 done`)
	t.Logf("at 80x24:\n%s", text)
	for _, size := range []struct{ columns, rows, pattern string }{
		{"120", "40", `gate +creating.*待つ-39 +waiting +for gate\n━*─+ 0/31 done`},
		{"44", "12", `gate +creating.*24 more waiting\n0/31 done`},
		{"100", "50", `gate +creating.*待つ-39 +waiting +for gate\n━*─+ 0/31 done`},
	} {
		s.run("resize-window", "-x", size.columns, "-y", size.rows)
		if text := s.await(size.pattern); strings.Count(text, "creating") != 1 || strings.Count(text, "0/31") != 1 {
			t.Errorf("an old frame remains at %sx%s:\n%s", size.columns, size.rows, text)
		}
	}

	writeFile(t, filepath.Join(dir, "open"), "")
	s.await(`^exit 1`)
	text = s.run("capture-pane", "-p", "-J", "-S", "-")
	_, text, _ = strings.Cut(text, "Apply this plan")
	t.Logf("at the end:\n%s", text)
	summary := regexp.MustCompile(`(?s)✗ gate +failed.*error: .*exit status 7.*log: .*To continue: orchestrate up -t dir=.*1 failed, 30 skipped`)
	if !summary.MatchString(text) || strings.Contains(text, "waiting") {
		t.Error("the summary must take the place of the view")
	}
}
