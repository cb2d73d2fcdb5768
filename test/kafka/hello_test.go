package kafka_test

import (
	"testing"

	"github.com/orchestrate/orchestrate/test/harness"
)

func TestHello(t *testing.T) {
	harness.Run(t, "testdata", harness.Options{Needs: []harness.Need{harness.Terraform}})
}
