//go:build long

package kops_test

import "testing"

// These scripts run on their other target in CI, which has no room for both.
func TestLifecycleOnTerraform(t *testing.T) { run(t, "testdata/lifecycle", "terraform") }
func TestDayTwoOnTerraform(t *testing.T)    { run(t, "testdata/daytwo", "terraform") }
func TestIdentityOnTerraform(t *testing.T)  { run(t, "testdata/identity", "terraform") }
func TestOwnCNI(t *testing.T)               { run(t, "testdata/cni", "direct") }
