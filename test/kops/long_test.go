//go:build long

package kops_test

import "testing"

// Each of these takes minutes of Terraform, for which a CI run has no room.
func TestDayTwoOnTerraform(t *testing.T)   { run(t, "testdata/daytwo", "terraform") }
func TestIdentityOnTerraform(t *testing.T) { run(t, "testdata/identity", "terraform") }
