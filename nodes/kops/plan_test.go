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

func TestARollThatMaySkipADrainIsDestructive(t *testing.T) {
	m, err := parseManifest(manifestSample)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		options                rollOptions
		cloudOnly, destructive bool
	}{
		{rollOptions{}, false, false},
		{rollOptions{FailOnDrainError: new(true)}, false, false},
		{rollOptions{FailOnDrainError: new(false)}, false, true},
		{rollOptions{CloudOnly: true}, true, true},
		{rollOptions{}, true, true},
	} {
		p := &planner{node: &node{in: inputs{RollingUpdate: c.options}}, work: &work{cloudOnly: c.cloudOnly}}
		p.desired = m
		if change := p.rollChange("nodes"); change.Destructive != c.destructive || strings.Contains(change.Detail, "drain") != c.destructive {
			t.Errorf("%+v: got %+v", c, change)
		}
	}
}

func TestKubeProxyComesBackWithACNIThatNeedsIt(t *testing.T) {
	cluster := func(cni string) object {
		return object{"spec": object{"networking": object{cni: object{}}, "kubeProxy": object{"enabled": false}}}
	}
	for _, c := range []struct {
		from, to            string
		set, enabled, warns bool
	}{
		{from: "cilium", to: "calico", enabled: true},
		{from: "kuberouter", to: "gce", enabled: true},
		{from: "cilium", to: "cilium"},
		{from: "cilium", to: "calico", set: true},
		{from: "cilium", to: "cni", warns: true},
		{from: "gce", to: "gce", warns: true},
	} {
		composer := composer{composition: &composition{patch: &patch{}}}
		if c.set {
			composer.patch.cluster = cluster(c.to)
		}
		got := at(composer.withKubeProxy(cluster(c.from), cluster(c.to)), "spec", "kubeProxy", "enabled")
		if got != c.enabled || (len(composer.warnings) > 0) != c.warns {
			t.Errorf("%+v: got %v, and the warnings %q", c, got, composer.warnings)
		}
	}
}

// No simulated account has these clouds, so the names are from kops's source.
func TestOtherCloudsRollWhenTheirConfigurationChanges(t *testing.T) {
	for _, c := range []struct {
		cloud, kind, name string
		op                nodes.Op
		want              certainty
	}{
		{"gce", "InstanceTemplate", "nodes-a-k8s-local", nodes.Add, promised},
		{"azure", "VMScaleSet", "nodes.a.k8s.local", nodes.Modify, forced},
		{"digitalocean", "ManagedFile", "nodeupconfig-nodes", nodes.Modify, forced},
	} {
		m, err := parseManifest(strings.Replace(manifestSample, "aws", c.cloud, 1))
		if err != nil {
			t.Fatal(err)
		}
		p := &planner{node: &node{}, plan: &nodes.Plan{}, work: &work{hasCA: true, rolls: map[string]expectation{}}}
		p.stored, p.desired = m, m
		if p.addResource(nodes.Change{Op: c.op}, c.kind, c.name, nil); p.rolls["nodes"].certainty != c.want {
			t.Errorf("%s: got %+v", c.cloud, p.rolls)
		}
	}
}

func TestRelativePathsInVariablesKeepTheirMeaning(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("AWS_CONFIG_FILE", "shell.ini")
	n := &node{req: &nodes.Request{Dir: "/env"}, in: inputs{Env: map[string]string{"GOOGLE_APPLICATION_CREDENTIALS": "key.json"}}}
	if env := n.store().settings(); env["GOOGLE_APPLICATION_CREDENTIALS"] != "/env/key.json" || env["AWS_CONFIG_FILE"] != dir+"/shell.ini" {
		t.Errorf("got %v", env)
	}
}

func TestASplitControlPlaneIsUpgradedFirst(t *testing.T) {
	m, err := parseManifest(strings.Replace(manifestSample, "role: Master", "role: Scheduler", 1))
	if err != nil {
		t.Fatal(err)
	}
	if roles := strings.Join(firstRoles(m), ","); roles != "apiserver,control-plane,scheduler" || !roleOf(m.groups["main"]).upgradesFirst() {
		t.Errorf("got %s", roles)
	}
}
