package kops

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/nodes"
)

const (
	previewSample = "\n*****\n\nA new kubernetes version is available\n\n" +
		"Will create resources:\n  SecurityGroupRule/from-10.0.0.0/8-ingress\n  \tCIDR                \t10.0.0.0/8\n\n" +
		"Will modify resources:\n  LaunchTemplate/nodes.a.k8s.local\n  \tInstanceType        \t t3.medium -> t3.large\n" +
		"  \tUserData            \n  \t                    \t+ password\n\n" +
		"Items will be deleted only when the --prune flag is specified:\n  SecurityGroupRule    sg-1: port=22\n\n" +
		"Must specify --yes to apply changes\n"
	rollSample = "NAME\t\tSTATUS\t\tNEEDUPDATE\tREADY\tMIN\tTARGET\tMAX\nmasters\t\tReady\t\t0\t1\t1\t1\t1\n" +
		"nodes\t\tNeedsUpdate\t2\t1\t3\t3\t3\n\nMust specify --yes to rolling-update.\n"
	deletionSample = "TYPE\t\tNAME\t\tID\ninstance\tnodes.a.k8s.local\ti-1\nnetwork-interface\t\t\teni-1\n" +
		"volume\t\tmy data\t\tvol-1\nvolume\t\t\t\tvol-2\n\nMust specify --yes to delete cluster\n"
	validationSample = `{"failures":[{"message":"not ready","instanceGroup":{"metadata":{"name":"nodes"}}}]}`
	manifestSample   = "apiVersion: kops.k8s.io/v1alpha2\nkind: Cluster\nmetadata: {name: a.k8s.local}\nspec: {cloudProvider: aws}\n---\n" +
		"apiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {name: nodes}\nspec: {role: Node}\n---\n" +
		"apiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {name: nodes-masters}\nspec: {role: Node}\n---\n" +
		"apiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {name: main}\nspec: {role: Master}\n"
)

func TestPreviewNamesResourcesAndFieldsButNoValues(t *testing.T) {
	changes, err := parsePreview(previewSample)
	want := "[{modify LaunchTemplate nodes.a.k8s.local [InstanceType UserData] false} " +
		"{add SecurityGroupRule from-10.0.0.0/8-ingress [] false} {remove SecurityGroupRule sg-1: port=22 [] true}]"
	if got := fmt.Sprint(changes); err != nil || got != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

// These are the forms of PrintReport in kops's dryrun_target.go, with each type of
// deletion that a task of kops 1.37 has.
func TestEveryFormOfAPreviewIsRead(t *testing.T) {
	const created, modified = "Will create resources:\n  ManagedFile/a\n", "Will modify resources:\n  Subnet/a\n"
	forms := map[string]string{
		created + "  \tPolicy              \tStatement:\n  Action:\n\nnext:\n  a/b\n\n":                      "[{add ManagedFile a [] false}]",
		modified + "  \tTags                \n  \t                    \t- a\n  \t                    \t\n\n": "[{modify Subnet a [Tags] false}]",
		modified + "   internal consistency error!\n    actual: &{a\nb}\n    expect: &{}\n    change: &{}\n" +
			"  VPC/b\n  \tCIDR                \t a -> b\n\n": "[{modify Subnet a [] false} {modify VPC b [CIDR] false}]",
	}
	for _, kind := range []string{
		"ForwardingRule", "LaunchTemplate", "SecurityGroup", "SecurityGroupRule", "SubnetIPv6CIDRBlock", "VPCCIDRBlock",
		"autoscaling-elb-attachment", "network-load-balancer", "target-group",
	} {
		for _, item := range []string{"arn:aws:x/y z", ""} {
			line := fmt.Sprintf("  %-20s %s\n\n", kind, item)
			forms["Items will be deleted during update:\n"+line] = fmt.Sprintf("[{remove %s %s [] false}]", kind, item)
			forms["Items will be deleted only when the --prune flag is specified:\n"+line] = fmt.Sprintf("[{remove %s %s [] true}]", kind, item)
		}
	}
	for form, want := range forms {
		if changes, err := parsePreview(form + "Must specify --yes to apply changes\n"); err != nil || fmt.Sprint(changes) != want {
			t.Errorf("%q gave %v, %v", form, changes, err)
		}
	}
}

func TestOnlyAddonsWithANewManifestArePending(t *testing.T) {
	const table = "NAME\tCURRENT\tUPDATE\tPKI\nnew\t-\t12\tno\nissuer\t34\t-\tyes\nchanged\t\t56\tno\n\nMust specify --yes to update\n"
	if pending, err := parseAddons(table); err != nil || !slices.Equal(pending, []string{"changed", "new"}) {
		t.Errorf("got %v, %v", pending, err)
	}
}

func TestRollPreviewCountsStaleMachines(t *testing.T) {
	if stale, err := parseRoll(rollSample); err != nil || !maps.Equal(stale, map[string]int{"nodes": 2}) {
		t.Errorf("got %v, %v", stale, err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestUnfamiliarOutputIsAnError(t *testing.T) {
	for name, err := range map[string]error{
		"no preview":             errorOf(parsePreview("")),
		"a preview cut short":    errorOf(parsePreview(strings.TrimSuffix(previewSample, "Must specify --yes to apply changes\n"))),
		"a new section":          errorOf(parsePreview(strings.Replace(previewSample, "Will modify resources:", "Will replace resources:", 1))),
		"changes not listed":     errorOf(parsePreview("Must specify --yes to apply changes\n")),
		"no roll preview":        errorOf(parseRoll("")),
		"reordered columns":      errorOf(parseRoll(strings.Replace(rollSample, "NEEDUPDATE\tREADY", "READY\tNEEDUPDATE", 1))),
		"a new status":           errorOf(parseRoll(strings.Replace(rollSample, "NeedsUpdate", "Rolling", 1))),
		"a contradicted verdict": errorOf(parseRoll(strings.Replace(rollSample, "Must specify --yes to rolling-update.", "No rolling-update required.", 1))),
		"a deletion cut short":   errorOf(parseDeletion(deletionSample[:60])),
		"a new deletion column":  errorOf(parseDeletion(strings.Replace(deletionSample, "vol-1", "vol-1\tx", 1))),
		"no add-ons preview":     errorOf(parseAddons("")),
		"an empty validation":    errorOf(parseValidation("{}")),
		"a key without its text": errorOf(parseSSHKeys(`[{"key": "x"}]`)),
		"a machine without id":   errorOf(parseMachines(`[{}]`)),
		"no cluster":             errorOf(parseManifest("# nothing\n")),
		"a newer API":            errorOf(parseManifest(strings.ReplaceAll(manifestSample, "v1alpha2", "v1beta1"))),
		"a group with a path":    errorOf(parseManifest(strings.Replace(manifestSample, "name: main", "name: ../main", 1))),
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestReasonIsKopsLastError(t *testing.T) {
	for log, want := range map[string]string{
		"I1225 starting\nError: first\nError: cannot do it:\n  because\n": "cannot do it:\n  because",
		"W1225 odd\npanic: nil map\n\ngoroutine 1 [running]:\nmain()":     "panic: nil map",
		"one\ntwo\n": "two",
		"":           "exit status 1",
	} {
		if got := parseReason(log, "exit status 1"); got != want {
			t.Errorf("%q gave %q, want %q", log, got, want)
		}
	}
}

func TestUpgradeTargetsLeaveWorkersAlone(t *testing.T) {
	m, err := parseManifest(manifestSample)
	if err != nil {
		t.Fatal(err)
	}
	first := []string{"aws_autoscaling_group.main-masters-a-k8s-local", "aws_s3_object.cluster-completed-spec", "aws_s3_object.nodeupconfig-main"}
	later := []string{
		"aws_autoscaling_group.nodes-a-k8s-local", "aws_launch_template.nodes-masters-a-k8s-local",
		"aws_autoscaling_lifecycle_hook.nodes-NTHLifecycleHook", "aws_s3_object.nodeupconfig-nodes",
	}
	generated := func(addresses []string) (main []byte) {
		for _, address := range addresses {
			kind, name, _ := strings.Cut(address, ".")
			main = fmt.Appendf(main, "resource %q %q {\n}\n\n", kind, name)
		}
		return main
	}
	if got, err := controlPlaneTargets(m, generated(slices.Concat(first, later))); err != nil || !slices.Equal(got, first) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := controlPlaneTargets(m, generated(later)); err == nil {
		t.Error("files without a control plane were accepted")
	}
}

func TestVersionsMoveOneMinorAtATime(t *testing.T) {
	for to, want := range map[string]string{"1.34.1": "", "v1.35.0": "", "https://example.com/v1.40.0": "", "1.36.0": "upgrade to 1.35 first", "1.33.9": "keep 1.34"} {
		if got := checkSkew("1.34.3", to); !strings.HasSuffix(got, want) || want == "" && got != "" {
			t.Errorf("to %s: got %q, want %q", to, got, want)
		}
	}
}

func TestControlPlaneRollsFirstAndOptedOutGroupsNever(t *testing.T) {
	m, err := parseManifest(manifestSample)
	if err != nil {
		t.Fatal(err)
	}
	m.groups["a"] = with(m.groups["nodes"], false, "spec", "rollingUpdate", "drainAndTerminate")
	m.groups["b"] = m.groups["nodes"]
	if got := rollOrder(m, []string{"nodes", "a", "b", "removed", "main"}); !slices.Equal(got, []string{"main", "b", "nodes"}) {
		t.Errorf("got %v", got)
	}
}

func FuzzKopsOutput(f *testing.F) {
	for _, seed := range []string{
		previewSample, rollSample, deletionSample, validationSample, manifestSample,
		"", "null", "Error: x", "No changes need to be applied",
		`[{"id":"i-1","publicKey":"ssh-rsa A"}]`, `{"resources":[{"type":"subnet","raw":{"Tags":[{"Key":"Name"}]}},{"type":"queue","raw":"x"}]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, out string) {
		if changes, err := parsePreview(out); err == nil && len(changes) == 0 && !strings.Contains(out, "No changes need to be applied") {
			t.Error("read as no changes")
		}
		if stale, err := parseRoll(out); err == nil && len(stale) == 0 && !strings.Contains(out, "No rolling-update required.") {
			t.Error("read as nothing to roll")
		}
		if problems, err := parseValidation(out); err == nil && len(problems) == 0 && !strings.Contains(out, "[") {
			t.Error("read as healthy")
		}
		if found, err := parseDeletion(out); err == nil && len(found) == 0 && !strings.Contains(out, "resources") {
			t.Error("read as an empty cloud")
		}
		if parseReason(out, "failed") == "" {
			t.Error("no reason")
		}
		_, _ = parseAddons(out)
		parseAdvice(out)
		_, _ = parseSSHKeys(out)
		_, _ = parseMachines(out)
		_, _ = parseDump(out)
		generatedFiles([]byte(out))
		if m, err := parseManifest(out); err == nil {
			(&cloudIDs{}).outputs(m)
			rollOrder(m, m.groupNames())
			(&patch{fileText: out}).line("", nodes.Path{"spec", "0"})
		}
	})
}
