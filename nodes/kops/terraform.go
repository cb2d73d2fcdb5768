package kops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

// readOnly keeps generation from issuing keys and secrets, which it otherwise
// writes to the state store at once.
const readOnly = "--lifecycle-overrides=Keypair=ExistsAndWarnIfChanges,Secret=ExistsAndWarnIfChanges," +
	"MirrorKeystore=Ignore,MirrorSecrets=Ignore"

// errNeedsKeys means that there is no Terraform to plan until kops has written.
var errNeedsKeys = errors.New("kops has to issue keys first")

// generateTerraform returns the files that kops generates for the stored spec, and its advice.
func (st store) generateTerraform(ctx context.Context, flags ...string) (files map[string][]byte, advice []string, err error) {
	dir, err := os.MkdirTemp(st.scratch, "generated-")
	if err != nil {
		return nil, nil, err
	}
	out, log, err := st.update(ctx, append(flags, "--target=terraform", "--out="+dir)...)
	if strings.Contains(log, "ExistsAndWarnIfChanges and object was not found") && ctx.Err() == nil {
		return nil, nil, errNeedsKeys
	}
	if err != nil {
		return nil, nil, err
	}
	files, err = readGenerated(dir)
	return files, parseAdvice(out), unrecognised("update cluster", err)
}

// module joins the overlay and the generated files.
func (n *node) module(overlay *tf.Source, generated map[string][]byte) *tf.Module {
	m := newModule(n.req, n.in, overlay.Edit(generated))
	if n.memo.Terraform != nil {
		m.Record = *n.memo.Terraform
	}
	m.Save = func(record tf.Record) error {
		n.memo.Terraform = &record
		return n.save()
	}
	return m
}

// readOverlay takes the snapshot that is both planned and applied.
func (p *planner) readOverlay(ctx context.Context) (err error) {
	if p.in.Target != targetTerraform {
		return nil
	}
	if p.overlay, err = p.loadOverlay(ctx, p.req.Recorded); err != nil {
		return err
	}
	declared, err := newModule(p.req, p.in, p.overlay).Validate()
	// An override of one of kops's outputs changes nothing that the node gives.
	p.overlayNames = slices.DeleteFunc(declared.Outputs,
		func(name string) bool { return slices.Contains(outputNames(), name) })
	p.overlayValues = withUnknown(nodes.Values{}, p.overlayNames)
	p.plan.Source = p.overlay.Archive
	// With this claim, a replaced cluster leaves the state before its successor comes.
	p.plan.Claims = append(p.plan.Claims,
		fmt.Sprintf("the Terraform state of node %s of %s", p.req.ID, p.req.Environment))
	return err
}

// planTerraform plans what the desired spec generates, for a stored cluster.
func (p *planner) planTerraform(ctx context.Context, scratch store) error {
	var generated map[string][]byte
	err := errNeedsKeys
	if p.hasCA {
		var advice []string
		generated, advice, err = scratch.generateTerraform(ctx, readOnly)
		p.passOn(advice)
	}
	switch {
	case errors.Is(err, errNeedsKeys) && p.plan.Adopt:
		return nodes.Refuse(nodes.Path{"target"},
			"the stored cluster lacks keys for this spec, so its Terraform state cannot be checked; "+
				"apply the cluster with kops and Terraform once, and adopt it unchanged")
	case errors.Is(err, errNeedsKeys):
		p.update, p.adds, p.movesAPI, p.memo.IDs = true, true, true, nil
		p.plan.Changes = append(p.plan.Changes, nodes.Change{
			Path: "terraform", Op: nodes.Run,
			Detail: "planned once kops has issued new keys; it stops before destroying anything",
		})
		return nil
	case err != nil:
		return p.asRefusal(err)
	}
	found, err := p.module(p.overlay, generated).Plan(ctx, tf.PlanOptions{Details: true})
	if err != nil {
		return err
	}
	if err := cmp.Or(p.checkOwnership(found), p.in.checkStateNotShared(found)); err != nil {
		return err
	}
	p.memo.Terraform = &found.Record
	p.plan.Claims = append(p.plan.Claims, found.Claims...)
	p.plan.Notes = append(p.plan.Notes, found.Notes...)
	p.plan.Warnings = append(p.plan.Warnings, found.Warnings...)
	p.addTerraformChanges(found)
	if p.memo.Stage == running && sameSSHKeys(p.stored.sshKeys, p.desired.sshKeys) {
		p.overlayValues = p.pickOverlayValues(found.Outputs)
	}
	return p.planOutDir(generated)
}

// checkOwnership refuses to adopt a cluster with a state that does not hold it:
// Terraform would make every resource again.
func (p *planner) checkOwnership(found *tf.Plan) error {
	ours := func(address string) bool { return strings.Contains(address, hyphenate(p.in.Name)) }
	if !p.plan.Adopt || slices.ContainsFunc(found.Resources, ours) {
		return nil
	}
	return nodes.Refuse(nodes.Path{"target"}, "the cluster exists, but the Terraform state has none of its resources; "+
		"name the backend that has them, in overlay and terraform.backendConfig, "+
		"or use target \"direct\" if kops made them itself")
}

// controlPlaneAddress matches kops's name for a control-plane group on AWS, which
// ends with the cluster's.
var controlPlaneAddress = regexp.MustCompile(`^aws_autoscaling_group\.[\w-]+-masters-[\w-]+$`)

// checkStateNotShared refuses a state that holds another cluster, which applying
// this one's files would destroy.
func (in inputs) checkStateNotShared(found *tf.Plan) error {
	for _, change := range found.Changes {
		if change.Destructive && in.isAnotherCluster(change.Path) {
			return nodes.Refuse(nodes.Path{"terraform"},
				"the Terraform state holds another cluster, and applying would destroy it (%s); "+
					"give %s a state of its own, with terraform.backendConfig or terraform.workspace",
				change.Path, in.Name)
		}
	}
	return nil
}

func (in inputs) isAnotherCluster(address string) bool {
	return controlPlaneAddress.MatchString(address) && !strings.HasSuffix(address, "-masters-"+hyphenate(in.Name))
}

func (p *planner) addTerraformChanges(found *tf.Plan) {
	for _, change := range found.Changes {
		kind, name, _ := strings.Cut(change.Path, ".")
		if kind == "outputs" && !slices.Contains(p.overlayNames, name) {
			continue
		}
		change.Destructive = p.in.destroys(change)
		if change.Destructive {
			p.approved = append(p.approved, exactAddress(change))
		}
		var fields []string
		for _, field := range change.Fields {
			fields = append(fields, field.Path)
		}
		// These hold the spec and user data, which are long, encoded and may be secret.
		if isTemplate(kind) || isObject(kind) {
			if change.Fields = nil; change.Op == nodes.Modify {
				change.Detail = strings.Join(fields, ", ")
			}
		}
		change.Secret = change.Secret || hasSecrets(p.req.Inputs)
		p.addResource(change, kind, name, fields)
	}
	if found.Changed && len(p.plan.Changes) == 0 {
		p.addResource(nodes.Change{Path: "terraform", Op: nodes.Run, Detail: "its state is brought up to date"}, "", "", nil)
	}
}

func exactAddress(change nodes.Change) string { return cmp.Or(change.Address, change.Path) }

func isObject(kind string) bool { return strings.HasSuffix(kind, "_object") }

// destroys is change.Destructive, except for what kops derives from the spec and
// can make again: its own files in the store, and its copy of the SSH key.
func (in inputs) destroys(change nodes.Change) bool {
	kind, name, _ := strings.Cut(change.Path, ".")
	cluster := hyphenate(in.Name)
	startsWith := func(prefix string) bool { return strings.HasPrefix(strings.TrimPrefix(name, "prefix_"), prefix) }
	derived := isObject(kind) &&
		slices.ContainsFunc([]string{"nodeupconfig-", "manifests-", cluster + "-addons-"}, startsWith) ||
		kind == "aws_key_pair" && startsWith("kubernetes-"+cluster)
	return change.Destructive && !derived
}

func (w *work) pickOverlayValues(all nodes.Values) nodes.Values {
	if slices.ContainsFunc(all.Unknown, func(path nodes.Path) bool { return len(path) == 0 }) {
		return withUnknown(nodes.Values{}, w.overlayNames)
	}
	return pick(all, func(name string) bool { return slices.Contains(w.overlayNames, name) })
}

func (p *planner) planOutDir(generated map[string][]byte) error {
	if p.in.Terraform.OutDir == "" {
		return nil
	}
	old, err := p.readOutDir()
	if err == nil && !maps.EqualFunc(old, generated, bytes.Equal) {
		p.generated = generated
		p.plan.Changes = append(p.plan.Changes, nodes.Change{
			Path: "terraform.outDir", Op: nodes.Run, Detail: "receives the generated files",
		})
	}
	return err
}
