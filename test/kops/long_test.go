//go:build long

package kops_test

import "testing"

// Each of these takes minutes, for which a CI run has no room.
func TestLifecycleOnTerraform(t *testing.T) { run(t, "testdata/lifecycle", "terraform") }
func TestDayTwoOnTerraform(t *testing.T)    { run(t, "testdata/daytwo", "terraform") }
func TestIdentityOnTerraform(t *testing.T)  { run(t, "testdata/identity", "terraform") }
func TestOwnCNI(t *testing.T)               { run(t, "testdata/cni", "direct") }
func TestDayTwo(t *testing.T)               { run(t, "testdata/daytwo", "direct") }
