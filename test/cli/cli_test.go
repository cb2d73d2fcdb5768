package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// TestCommands gives every script the module testdata/unit as ./unit.
func TestCommands(t *testing.T) {
	harness.Run(t, "testdata/scripts", harness.Options{
		Needs: []harness.Need{harness.Terraform},
		Setup: func(env *testscript.Env) error {
			return os.CopyFS(filepath.Join(env.WorkDir, "unit"), os.DirFS("testdata/unit"))
		},
	})
}
