package harness_test

import (
	"testing"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/tools"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestCommands(t *testing.T) {
	harness.Run(t, "testdata/commands", harness.Options{Needs: []harness.Need{harness.Terraform, harness.Tofu}})
}

func TestCluster(t *testing.T) {
	harness.Run(t, "testdata/cluster", harness.Options{Tools: []tools.Tool{tools.Kubectl}})
}
