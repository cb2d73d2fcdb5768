// Package terraform_test runs terraform nodes on the real Terraform and OpenTofu.
//
// Every script runs once for each. Only that tool is on its PATH, under the name
// in $TF, behind a spy that adds each command line to $WORK/.calls. $SERVER is a
// loopback server that is an http backend and a module registry.
package terraform_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/tools"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestLocal(t *testing.T) { onBothTools(t, "testdata/local") }

func TestS3(t *testing.T) { onBothTools(t, "testdata/s3", harness.S3) }

func onBothTools(t *testing.T, dir string, needs ...harness.Need) {
	t.Helper()
	for _, tool := range []tools.Tool{tools.Terraform, tools.Tofu} {
		t.Run(string(tool), func(t *testing.T) {
			path := spyingPath(t, tool)
			harness.Run(t, dir, harness.Options{
				Needs:    needs,
				Tools:    []tools.Tool{tools.Providers},
				Commands: commands(),
				Condition: func(name string) (bool, error) {
					if name != string(tools.Terraform) && name != string(tools.Tofu) {
						return false, fmt.Errorf("unknown condition %q", name)
					}
					return name == string(tool), nil
				},
				Setup: func(env *testscript.Env) error {
					env.Setenv("TF", string(tool))
					env.Setenv("PATH", path)
					return startServer(env)
				},
			})
		})
	}
}

// spyingPath returns a PATH that has everything on ours but the other tool.
func spyingPath(t *testing.T, tool tools.Tool) string {
	t.Helper()
	spies, others := t.TempDir(), t.TempDir()
	spy := fmt.Sprintf("#!/bin/sh\necho \"$*\" >>\"$WORK/.calls\"\nexec '%s' \"$@\"\n", harness.Tools(t, tool).Path(string(tool)))
	if err := os.WriteFile(filepath.Join(spies, string(tool)), []byte(spy), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		programs, _ := os.ReadDir(dir) // PATH may name directories that do not exist.
		for _, program := range programs {
			name := program.Name()
			if name == string(tools.Terraform) || name == string(tools.Tofu) {
				continue
			}
			if err := os.Symlink(filepath.Join(dir, name), filepath.Join(others, name)); err != nil && !os.IsExist(err) {
				t.Fatal(err)
			}
		}
	}
	return spies + string(os.PathListSeparator) + others
}
