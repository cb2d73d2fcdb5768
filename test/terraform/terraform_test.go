// Package terraform_test runs terraform nodes on the real Terraform and OpenTofu.
//
// Every script runs once for each, and some on their oldest releases too. Only that tool
// is on its PATH, under the name in $TF, behind a spy that adds each command line to
// $WORK/.calls. $SERVER is a loopback server that is an http backend, a module registry
// and HCP Terraform.
package terraform_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/tools"
)

func TestMain(m *testing.M) { harness.Main(m) }

func newest() []tools.Tool { return []tools.Tool{tools.Terraform, tools.Tofu} }

func oldest() []tools.Tool { return []tools.Tool{tools.OldestTerraform, tools.OldestTofu} }

func TestLocal(t *testing.T) { on(t, newest(), "testdata/local", harness.Options{}) }

func TestEveryRelease(t *testing.T) {
	on(t, append(newest(), oldest()...), "testdata/releases", harness.Options{})
}

func TestS3(t *testing.T) {
	on(t, newest(), "testdata/s3", harness.Options{Needs: []harness.Need{harness.S3}})
}

func TestOldestOnS3(t *testing.T) {
	on(t, oldest(), "testdata/oldest", harness.Options{Needs: []harness.Need{harness.S3}})
}

func TestAWSProvider(t *testing.T) { withAWSProvider(t, tools.Terraform) }

func withAWSProvider(t *testing.T, tool tools.Tool) {
	t.Helper()
	on(t, []tools.Tool{tool}, "testdata/aws", harness.Options{Needs: []harness.Need{harness.S3}, Tools: []tools.Tool{tools.AWSProvider}})
}

func on(t *testing.T, releases []tools.Tool, dir string, options harness.Options) {
	t.Helper()
	for _, tool := range releases {
		t.Run(string(tool), func(t *testing.T) {
			program, _, isOldest := strings.Cut(string(tool), "-")
			path, options := spyingPath(t, tool, program), options
			options.Tools, options.Commands = append(options.Tools, tools.Providers), commands()
			options.Condition = func(name string) (bool, error) {
				if !slices.Contains([]string{"terraform", "tofu", "oldest"}, name) {
					return false, fmt.Errorf("unknown condition %q", name)
				}
				return name == program || name == "oldest" && isOldest, nil
			}
			options.Setup = func(env *testscript.Env) error {
				env.Setenv("TF", program)
				env.Setenv("PATH", path)
				return startServer(env)
			}
			harness.Run(t, dir, options)
		})
	}
}

// spyingPath returns a PATH that has everything on ours but the other tool.
func spyingPath(t *testing.T, tool tools.Tool, program string) string {
	t.Helper()
	spies, others := t.TempDir(), t.TempDir()
	spy := fmt.Sprintf("#!/bin/sh\necho \"$*\" >>\"$WORK/.calls\"\nexec '%s' \"$@\"\n", harness.Tools(t, tool).Path(program))
	if err := os.WriteFile(filepath.Join(spies, program), []byte(spy), 0o700); err != nil {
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
