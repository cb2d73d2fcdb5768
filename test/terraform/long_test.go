//go:build long

package terraform_test

import (
	"testing"

	"github.com/orchestrate/orchestrate/test/tools"
)

func TestAWSProviderOnTofu(t *testing.T) { withAWSProvider(t, tools.Tofu) }
