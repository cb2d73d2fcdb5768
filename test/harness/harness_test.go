package harness_test

import (
	"testing"

	"github.com/orchestrate/orchestrate/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestCommands(t *testing.T) {
	harness.Run(t, "testdata/commands", harness.Options{Needs: []harness.Need{harness.Terraform, harness.Tofu}})
}
