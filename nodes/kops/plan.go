package kops

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

// work is what Plan hands to Apply and Await.
type work struct {
	// stored is nil if the store has no such cluster.
	stored, desired *manifest
	// leaving are the groups to drain and delete. They are not in desired.
	leaving []string
	// groupFields are the fields that the intent sets in each group.
	groupFields map[string]shape
	want        *intent
	// update is set if the cloud needs one, and upgrade if that comes in stages.
	update, upgrade bool
	// prune is set if kops has deletions that must wait for the roll.
	prune bool
	// approved are the Terraform resources whose destruction the plan showed.
	approved []string
	// overlay is the user's Terraform; extra has the values of its outputs.
	overlay        *tf.Source
	overlayOutputs []string
	extra          nodes.Values
	// generated is the newest Terraform from kops, if outDir may lack it.
	generated map[string][]byte
	// latest is the memo as last saved. A first creation has no Prior to hold it.
	latest memo
}

// A planner is a session that makes a plan.
type planner struct {
	*session
	*work
	plan *nodes.Plan
	// wanted is the intent for each group, with controlPlane's laid under it.
	wanted map[string]object
	// built is set if the store has the cluster's keys.
	built bool
	// rolls holds the reason why each group will be rolled.
	rolls map[string]string
}

// Plan implements nodes.Driver.
func (driver) Plan(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	s, err := open(req)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if s.memo.recorded() && s.memo.Name != s.in.Name {
		return s.replacement(), nil
	}
	p := &planner{session: s, work: &work{}, rolls: map[string]string{}}
	p.plan = &nodes.Plan{Private: p.work, Claims: []string{s.in.claim()}}
	if p.want, err = readIntent(req, s.in); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{p.observe, p.readOverlay, p.compare, p.checkRebuild, p.planRoll, p.conclude} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return p.plan, nil
}

func (s *session) replacement() *nodes.Plan {
	return &nodes.Plan{
		Action:  nodes.Replace,
		Changes: []nodes.Change{{Path: "name", Op: nodes.Recreate, From: s.memo.Name, To: s.in.Name, Destructive: true}},
		Outputs: nodes.Values{Unknown: []nodes.Path{{}}},
	}
}

// observe reads the store, and refuses what would lose track of a cluster.
func (p *planner) observe(ctx context.Context) (err error) {
	if p.memo.recorded() && p.memo.Target != p.in.Target {
		return nodes.Refuse(nodes.Path{"target"}, "the cluster was made with target %q, and the other target would not know its resources; "+
			"restore target, or run `orchestrate state forget` and adopt the cluster", p.memo.Target)
	}
	if p.stored, err = p.real().read(ctx); err != nil {
		return err
	}
	authority := ""
	if p.stored != nil {
		if p.stored.keys, err = p.real().readKeys(ctx); err != nil {
			return err
		}
		authority, err = p.writeKubeconfig(ctx)
		if p.built = err == nil; err != nil && !failedWith(err, "cannot find CA certificate") {
			return err
		}
	}
	moved := p.memo.recorded() && p.memo.Store != p.in.StateStore
	if moved && (p.stored == nil || p.memo.Authority != "" && authority != p.memo.Authority) {
		return nodes.Refuse(nodes.Path{"stateStore"}, "the cluster is recorded in %s and is not in %s; copy its state there, or restore stateStore",
			p.memo.Store, p.in.StateStore)
	}
	switch {
	case p.stored == nil:
		if p.memo.Stage == running {
			p.plan.Warnings = append(p.plan.Warnings, "the cluster is recorded but is gone from its state store, so it will be created anew")
		}
		p.memo = memo{Stage: creating, Terraform: p.memo.Terraform}
	case !p.memo.recorded():
		p.plan.Adopt, p.memo.Stage = true, running
	case p.memo.Stage == destroyed:
		p.memo.Stage = creating
	}
	if !p.built && p.memo.Stage == running && p.memo.Authority != "" {
		return nodes.Refuse(nodes.Path{"stateStore"}, "the store has the cluster's spec but not its keys, and new keys would cut off every machine; restore them from a backup")
	}
	if p.built && p.memo.Authority != "" && authority != p.memo.Authority {
		p.plan.Warnings = append(p.plan.Warnings, "the cluster's CA is not the recorded one: it was rotated, or this is another cluster of the same name")
	}
	p.memo.Name, p.memo.Store, p.memo.Target, p.memo.Authority = p.in.Name, p.in.StateStore, p.in.Target, authority
	return nil
}

// compare finds the changes to the manifest, and then to the cloud.
func (p *planner) compare(ctx context.Context) error {
	composed, err := p.compose(ctx)
	if err != nil {
		return err
	}
	rehearsal, err := p.rehearse(ctx, composed)
	if err != nil {
		return err
	}
	if base := text(p.desired.cluster, "spec", "configBase"); base != p.in.configBase() && !hasSecrets(p.req.Inputs) {
		p.plan.Warnings = append(p.plan.Warnings, "the cluster's keys and machine configuration are under "+base+", outside stateStore; spec.configBase says where")
	}
	if err := p.planUpgrade(ctx); err != nil {
		return err
	}
	p.plan.Changes = p.specChanges()
	p.update = len(p.plan.Changes) > 0 || p.upgrade || p.memo.Stage == creating
	if p.in.Target == targetTerraform && p.stored != nil {
		return p.planTerraform(ctx, rehearsal)
	}
	return p.planDirect(ctx, rehearsal)
}

func (p *planner) planDirect(ctx context.Context, rehearsal store) error {
	out, _, err := rehearsal.update(ctx)
	if err != nil {
		return p.blame(err)
	}
	changes, err := parsePreview(out)
	if err != nil {
		return unrecognised("update cluster", err)
	}
	if p.stored == nil {
		return p.checkVacant(changes)
	}
	drift := p.isDrift()
	for _, c := range changes {
		change := nodes.Change{Path: c.kind + "/" + c.name, Op: c.op, Drift: drift, Detail: strings.Join(c.fields, ", ")}
		// kops trims a launch template's old versions, which nothing runs from.
		change.Destructive = c.op == nodes.Remove && c.kind != "LaunchTemplate"
		p.prune = p.prune || c.deferred
		p.addResource(change, c.kind, c.name)
	}
	return nil
}

// checkVacant refuses to create a cluster over the machines of one whose state
// is elsewhere or lost: new keys would cut them off.
func (p *planner) checkVacant(changes []cloudChange) error {
	for _, c := range changes {
		if c.op == nodes.Modify && isTemplate(c.kind) {
			return nodes.Refuse(nodes.Path{"stateStore"}, "%s has no cluster %s, but the cloud has its %s %s; name the store that holds it, or restore its state",
				p.in.StateStore, p.in.Name, c.kind, c.name)
		}
	}
	return nil
}

// checkRebuild looks twice at a plan that makes a network or a security group, as
// one for the wrong account would.
func (p *planner) checkRebuild(ctx context.Context) error {
	if p.memo.IDs != nil {
		return nil
	}
	return p.checkAccount(ctx)
}

// isDrift reports whether a change of the cloud has no cause in the environment.
func (p *planner) isDrift() bool {
	return !p.update && p.memo.Intent == p.want.digest() && p.req.Prior != nil && !p.req.Prior.Unfinished
}

// addResource records a change of the cloud, and what follows from it.
func (p *planner) addResource(change nodes.Change, kind, name string) {
	p.plan.Changes = append(p.plan.Changes, change)
	p.update = true
	if group := p.desired.groupOf(name); group != "" && isTemplate(kind) && change.Op != nodes.Remove && p.stored.groups[group] != nil {
		p.rolls[group] = "its machines' configuration changes"
	}
	if change.Op != nodes.Modify && hasIDOutput(kind) {
		p.memo.IDs = nil
	}
}

// isTemplate reports whether machines are started from a kind of resource, as
// kops or Terraform names it.
func isTemplate(kind string) bool {
	return slices.Contains([]string{
		"LaunchTemplate", "InstanceTemplate", "VMScaleSet", "ServerGroup",
		"aws_launch_template", "google_compute_instance_template",
	}, kind)
}

func (p *planner) planRoll(ctx context.Context) error {
	if p.stored == nil || !p.built {
		return nil
	}
	if !sameKeys(p.stored.keys, p.desired.keys) {
		for name := range p.stored.groups {
			p.rolls[name] = "its machines' configuration changes"
		}
	}
	stale, _, err := p.staleGroups(ctx)
	if err != nil {
		return err
	}
	for name := range stale {
		p.rolls[name] = "it has machines that are out of date"
	}
	if p.upgrade {
		p.plan.Changes = append(p.plan.Changes, nodes.Change{Path: "upgrade", Op: nodes.Run, Detail: "the control plane is updated and rolled before the workers"})
	}
	for _, name := range rollOrder(p.desired, slices.Collect(maps.Keys(p.rolls))) {
		p.plan.Changes = append(p.plan.Changes, p.rollChange(name))
	}
	return nil
}

func (p *planner) rollChange(group string) nodes.Change {
	change := nodes.Change{Path: "roll " + group, Op: nodes.Run, Detail: p.rolls[group]}
	if p.cloudOnly() {
		change.Detail += "; they are replaced without a drain or validation"
	}
	return change
}

func (p *planner) conclude(ctx context.Context) (err error) {
	switch {
	case p.memo.Stage == creating:
		p.plan.Action = nodes.Create
	case len(p.plan.Changes) > 0 || p.update:
		p.plan.Action = nodes.Update
	default:
		p.plan.Action, p.memo.Deleting = nodes.None, false
		p.memo.recordFields(p.work)
		p.memo.Intent, p.memo.Kubernetes = p.want.digest(), p.desired.version()
	}
	// Until the store has the new spec, the old fields are still there to remove.
	p.memo.Cluster = p.memo.Cluster.union(shapeOf(p.want.cluster))
	p.memo.Groups = shape(p.memo.Groups).union(p.groupFields)
	p.memo.Key = p.memo.Key || p.want.key != ""
	if err := p.planOutputs(ctx); err != nil {
		return err
	}
	p.latest = p.memo
	p.plan.Memo, err = p.memo.encode()
	return err
}

// recordFields notes that the store holds the intent. A group that is leaving
// stays recorded until it is gone.
func (m *memo) recordFields(w *work) {
	m.Cluster, m.Groups, m.Key = shapeOf(w.want.cluster), maps.Clone(w.groupFields), w.want.key != ""
	for _, name := range w.leaving {
		m.Groups[name] = shape{}
	}
}
