// Package safety_test checks that nothing is lost or leaked under crashes,
// signals, shared state and removal.
package safety_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestLocalState(t *testing.T) { run(t, "testdata/local") }

func TestSharedState(t *testing.T) { run(t, "testdata/s3", harness.S3) }

func TestOnACluster(t *testing.T) { run(t, "testdata/cluster", harness.KUDO) }

// run gives each script the module ./thing, the operator ./note, and the
// commands of this package.
func run(t *testing.T, dir string, needs ...harness.Need) {
	harness.Run(t, dir, harness.Options{
		Needs: append(needs, harness.Terraform),
		Commands: map[string]harness.Command{
			"start": start, "signal": signal, "finish": finish,
			"ledger": ledger, "nowhere": nowhere, "private": private, "touch": touch, "s3": s3,
		},
		Setup: func(env *testscript.Env) error {
			s := &script{runs: map[string]*background{}}
			for _, pair := range env.Vars {
				name, _, _ := strings.Cut(pair, "=")
				s.variables = append(s.variables, name)
			}
			env.Values[scriptKey{}] = s
			return errors.Join(
				os.CopyFS(filepath.Join(env.WorkDir, "thing"), os.DirFS("testdata/thing")),
				os.CopyFS(filepath.Join(env.WorkDir, "note"), os.DirFS("testdata/note")))
		},
	})
}
