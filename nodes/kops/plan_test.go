package kops

import (
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

func TestAnotherClustersTerraformStateIsRefused(t *testing.T) {
	in := inputs{Name: "prod.k8s.local"}
	for address, refused := range map[string]bool{
		"aws_autoscaling_group.control-plane-us-east-1a-masters-staging-k8s-local": true,
		"aws_autoscaling_group.control-plane-us-east-1a-masters-eu-prod-k8s-local": true,
		"aws_autoscaling_group.control-plane-us-east-1a-masters-prod-k8s-local":    false,
		"aws_autoscaling_group.workers-prod-k8s-local":                             false,
		"aws_autoscaling_group.runners":                                            false,
	} {
		err := in.checkStateNotShared(&tf.Plan{Changes: []nodes.Change{
			{Path: address, Op: nodes.Remove, Destructive: true},
		}})
		if (err != nil) != refused {
			t.Errorf("removing %s: got %v, want refused = %v", address, err, refused)
		}
	}
}

func TestPlanSaysWhenARollSkipsTheDrain(t *testing.T) {
	for _, c := range []struct {
		stage                stage
		cloudOnly, undrained bool
	}{{running, false, false}, {running, true, true}, {creating, false, true}} {
		p := &planner{node: &node{memo: memo{Stage: c.stage}}}
		p.in.RollingUpdate.CloudOnly = c.cloudOnly
		if detail := p.rollChange("workers").Detail; strings.Contains(detail, "without a drain") != c.undrained {
			t.Errorf("%+v: got %q", c, detail)
		}
	}
}
