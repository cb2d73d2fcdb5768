package kops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/tf"
)

// generate takes the files to apply from the real store, and reports whether they differ
// from the last ones.
func (a applier) generate(ctx context.Context) (changed bool, err error) {
	last := a.generated
	a.generated, _, err = a.store().generateTerraform(ctx)
	return !maps.EqualFunc(last, a.generated, bytes.Equal), err
}

func (a applier) updateWithTerraform(ctx context.Context) error {
	if _, err := a.generate(ctx); err != nil {
		return err
	}
	if a.memo.Stage != creating {
		return a.applyTerraform(ctx, nil)
	}
	// Machines need the API's address, which kops can put in their configuration only
	// once it sees the load balancer. Made first, it spares replacing them all.
	if balancers := addressesOf(a.generated[generatedName], balancerKind); len(balancers) > 0 {
		a.progress("making the API's load balancer")
		if err := a.applyTerraform(ctx, balancers); err != nil {
			return err
		}
		a.progress("updating the cloud")
		if _, err := a.generate(ctx); err != nil {
			return err
		}
	}
	if err := a.applyTerraform(ctx, nil); err != nil {
		return err
	}
	if changed, err := a.generate(ctx); err != nil || !changed {
		return err
	}
	return a.applyTerraform(ctx, nil)
}

func (a applier) upgradeWithTerraform(ctx context.Context) error {
	if _, err := a.generate(ctx); err != nil {
		return err
	}
	targets, err := controlPlaneTargets(a.desired, a.generated[generatedName])
	if err != nil {
		return err
	}
	return a.applyTerraform(ctx, targets)
}

// applyTerraform applies the generated files, or some of their resources. kops may have
// learnt something since the plan, so whatever would now be destroyed is checked again.
func (a applier) applyTerraform(ctx context.Context, targets []string) error {
	module := a.module(a.overlay, a.generated)
	found, err := module.Plan(ctx, tf.PlanOptions{Targets: targets})
	if err == nil && len(targets) > 0 && a.memo.Stage == creating && slices.ContainsFunc(found.Resources, a.in.isAnotherCluster) {
		return nil // Only a whole plan can tell whether that one would be destroyed.
	}
	if err != nil {
		return err
	}
	if err := a.in.checkStateNotShared(found); err != nil {
		return err
	}
	for _, change := range found.Changes {
		if a.in.destroys(change) && !slices.Contains(a.approved, exactAddress(change)) {
			return fmt.Errorf("it turns out that Terraform would destroy %s, which the plan did not show; "+
				"run up again to review that", change.Path)
		}
	}
	module.Record = found.Record
	if err := module.Save(found.Record); err != nil {
		return err
	}
	outputs, err := module.Apply(ctx, found)
	a.overlayValues, *a.claims = a.pickOverlayValues(outputs), data.Union(*a.claims, found.Claims)
	return err
}

var resourceBlock = regexp.MustCompile(`(?m)^resource "(\w+)" "([\w-]+)" \{$`)

// controlPlaneTargets lists the control plane's groups, IAM policies, and every
// file in the store but the workers' configuration. kops's documented list has
// only the groups, whose new machines would then start the old version.
func controlPlaneTargets(m *manifest, main []byte) ([]string, error) {
	var targets []string
	found := false
	for _, block := range resourceBlock.FindAllSubmatch(main, -1) {
		kind, name := string(block[1]), string(block[2])
		group, isConfig := strings.CutPrefix(name, "nodeupconfig-")
		ours := roleOf(m.groups[m.groupOf(group)]).upgradesFirst()
		found = found || ours && !isObject(kind)
		if ours || isObject(kind) && !isConfig || kind == "aws_iam_role_policy" {
			targets = append(targets, kind+"."+name)
		}
	}
	if !found {
		return nil, unrecognised("update cluster", errors.New("no resource is named after a control-plane group"))
	}
	return targets, nil
}

// addressesOf lists the resources in kops's Terraform whose type matches a pattern.
func addressesOf(main []byte, kind *regexp.Regexp) (addresses []string) {
	for _, block := range resourceBlock.FindAllSubmatch(main, -1) {
		if kind.Match(block[1]) {
			addresses = append(addresses, string(block[1])+"."+string(block[2]))
		}
	}
	return addresses
}
