// Package migrate_test imports trees that the real Terragrunt and helmfile have applied.
package migrate_test

import (
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/sandbox/aws"
	"github.com/orchestrate/orchestrate/test/tools"
)

func TestMain(m *testing.M) { harness.Main(m) }

// TestWithoutTools has neither Terragrunt nor helmfile, which an import does not need.
func TestWithoutTools(t *testing.T) {
	harness.Run(t, "testdata/offline", harness.Options{Commands: commands()})
}

func TestAgainstTools(t *testing.T) {
	harness.SkipIfShort(t)
	account := startAccount(t)
	setup := func(env *testscript.Env) error {
		identity, err := age.GenerateX25519Identity()
		if err != nil {
			return err
		}
		for _, pair := range append(toolEnv(account), "SOPS_AGE_KEY="+identity.String(), "SOPS_AGE_RECIPIENTS="+identity.Recipient().String()) {
			name, value, _ := strings.Cut(pair, "=")
			env.Setenv(name, value)
		}
		return nil
	}
	t.Run("terragrunt", func(t *testing.T) {
		harness.Run(t, "testdata/terragrunt", harness.Options{
			Needs: []harness.Need{harness.Terraform}, Tools: []tools.Tool{tools.Terragrunt, tools.SOPS, tools.Cue},
			Commands: commands(), Setup: setup,
		})
	})
	t.Run("helmfile", func(t *testing.T) {
		harness.Run(t, "testdata/helmfile", harness.Options{
			Needs: []harness.Need{harness.Cluster}, Tools: []tools.Tool{tools.Helmfile, tools.Helm, tools.SOPS, tools.Cue},
			Commands: commands(), Setup: setup,
		})
	})
	t.Run("expressions", func(t *testing.T) { compareExpressions(t, toolEnv(account)) })
}

// startAccount gives S3, and the proxy that refuses every outside host.
func startAccount(t *testing.T) *aws.Account {
	account, err := aws.Start(t.Context(), filepath.Join(t.TempDir(), "aws"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		account.Stop()
		if strays := account.Strays(); len(strays) > 0 {
			t.Errorf("outside hosts were asked for: %v", strays)
		}
	})
	return account
}

func toolEnv(account *aws.Account) []string {
	return append(account.Env(), "TG_NON_INTERACTIVE=true", "TG_NO_COLOR=true", "TG_TF_PATH=terraform", "TG_NO_TIPS=true",
		"HELMFILE_UPGRADE_NOTICE_DISABLED=true", "SOPS_DISABLE_VERSION_CHECK=1")
}
