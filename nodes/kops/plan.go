package kops

import (
	"context"

	"github.com/orchestrate/orchestrate/internal/identity"
	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

// work is what Plan hands to Apply and Await.
type work struct {
	composition
	// hasCA is set if the store had the cluster's keys when the plan was made.
	hasCA bool
	// changedSecrets and changedObjects say what is to be stored beside the spec.
	changedSecrets []string
	changedObjects bool
	// update is set if the cloud needs one, and upgrade if that comes in stages.
	update, upgrade bool
	// awaitsAddons is set if Apply is to wait for the add-ons, and roll what they mark.
	awaitsAddons bool
	// rolls are those that the plan shows, by group, and outgoing their machines, until
	// they are promised. With cloudOnly, none is drained.
	rolls     map[string]expectation
	outgoing  map[string][]machine
	cloudOnly bool
	// prune is set if kops has deletions that must wait for the roll.
	prune bool
	// approved are the addresses of the Terraform resources that the plan destroys.
	approved []string
	// overlay is the user's Terraform, whose outputs have these names and values.
	overlay       *tf.Source
	overlayNames  []string
	overlayValues nodes.Values
	// issuer is that of service account tokens, as last read.
	issuer string
	// generated is the newest Terraform from kops, if outDir may lack it.
	generated map[string][]byte
	// latest is the memo as last saved. A first creation has no Prior to hold it.
	latest memo
}

// A planner makes a plan.
type planner struct {
	*node
	*work
	plan *nodes.Plan
	// works is cluster.works, or assumed of a cluster that has been running.
	works bool
	// adds is set if the cloud gets a new resource, and changedAddons if an add-on changes.
	adds, changedAddons bool
	// movesAPI is set if a load balancer comes or goes.
	movesAPI bool
}

// Plan implements nodes.Driver.
func (driver) Plan(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	n, err := open(req)
	if err != nil {
		return nil, err
	}
	defer n.close()
	if n.memo.recorded() && n.memo.Name != n.in.Name {
		return n.replacement(), nil
	}
	p := &planner{node: n, work: &work{rolls: map[string]expectation{}}}
	p.plan = &nodes.Plan{Private: p.work, Claims: []string{n.in.claim()}}
	if p.patch, err = readPatch(req, n.in); err != nil {
		return nil, err
	}
	warning, err := p.checkRelease(ctx)
	if err != nil {
		return nil, err
	}
	if warning != "" {
		p.warn(warning)
	}
	for _, step := range []func(context.Context) error{
		p.convertFile, p.observe, p.checkCloud, p.readOverlay, p.compare, p.checkAccount,
		p.planShrinking, p.planAddons, p.planRerun, p.planRoll, p.conclude,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return p.plan, nil
}

func (n *node) replacement() *nodes.Plan {
	return &nodes.Plan{
		Action: nodes.Replace,
		Changes: []nodes.Change{
			{Path: "name", Op: nodes.Recreate, From: n.memo.Name, To: n.in.Name, Destructive: true},
		},
		Outputs: nodes.Values{Unknown: []nodes.Path{{}}},
	}
}

// observe reads the store, and refuses what would lose track of a cluster.
func (p *planner) observe(ctx context.Context) error {
	if p.memo.recorded() && p.memo.Target != p.in.Target {
		return nodes.Refuse(nodes.Path{"target"},
			"the cluster was made with target %q, and the other target would not know its resources; "+
				"restore target, or run `orchestrate state forget` and adopt the cluster", p.memo.Target)
	}
	found, verdict, err := lookup{node: p.node}.identify(ctx)
	if err != nil {
		return err
	}
	p.stored, p.hasCA = found.manifest, found.ca != ""
	switch {
	case verdict == identity.Gone:
		if p.memo.Stage == running {
			p.warn("the cluster is recorded but is gone from its state store, so it will be created anew")
		}
		p.memo = memo{Stage: creating, Terraform: p.memo.Terraform}
	case !p.memo.recorded():
		p.plan.Adopt, p.memo.Stage = true, running
	case p.memo.Stage == destroyed:
		p.memo.Stage = creating
	}
	if p.hasCA && p.memo.CA != "" && found.ca != p.memo.CA {
		p.warn("the cluster's CA is not the recorded one: it was rotated, " +
			"or the cluster was made again from its manifest")
	}
	p.memo.Name, p.memo.Store, p.memo.Target = p.in.Name, p.in.StateStore, p.in.Target
	p.memo.CA, p.memo.Created = found.ca, found.created()
	if p.stored != nil {
		p.stored.sshKeys, err = p.store().readSSHKeys(ctx)
	}
	return err
}

func (p *planner) warn(warning string) { p.plan.Warnings = append(p.plan.Warnings, warning) }

// compare finds the changes to the manifest, and then to the cloud.
func (p *planner) compare(ctx context.Context) error {
	scratch, err := composer{p.node, &p.composition}.run(ctx)
	if err != nil {
		return err
	}
	p.plan.Notes, p.plan.Warnings = p.notes, append(p.plan.Warnings, p.warnings...)
	if err := p.checkVacant(ctx, scratch); err != nil {
		return err
	}
	p.observeNodes(ctx)
	if base := text(p.desired.cluster, "spec", "configBase"); base != p.in.configBase() && !hasSecrets(p.req.Inputs) {
		p.warn("the cluster's keys and machine configuration are under " + base + ", outside stateStore; " +
			"spec.configBase says where")
	}
	if err := p.planUpgrade(ctx); err != nil {
		return err
	}
	if err := p.planSpec(); err != nil {
		return err
	}
	if scratch, err = p.planSecrets(ctx, scratch); err != nil {
		return err
	}
	p.update = len(p.plan.Changes) > 0 || p.upgrade || p.memo.Stage == creating
	if p.in.Target == targetTerraform && p.stored != nil {
		return p.planTerraform(ctx, scratch)
	}
	return p.planDirect(ctx, scratch)
}

// observeNodes finds whether the cluster works, where its record leaves that open, and
// whether it waits for a CNI of the user's.
func (p *planner) observeNodes(ctx context.Context) {
	ownCNI, isNew := ownsCNI(p.desired.cluster), p.memo.Stage == creating
	if p.works = !isNew; p.hasCA && (isNew || ownCNI) {
		if works, unreachable := p.cluster().works(ctx); unreachable == nil {
			p.works = works
		}
	}
	if ownCNI && !p.works {
		p.plan.Lacks = "a CNI"
	}
}

func (p *planner) conclude(ctx context.Context) (err error) {
	switch {
	case p.memo.Stage == creating:
		p.plan.Action = nodes.Create
	case len(p.plan.Changes) > 0 || p.update:
		p.plan.Action = nodes.Update
	default:
		p.plan.Action, p.memo.Deleting = nodes.None, false
		p.memo.Promised = nil // Those that are left are of groups that are no longer rolled.
		p.memo.recordFields(p.work)
		p.memo.Applied, p.memo.Kubernetes = p.patch.digest(), p.desired.version()
	}
	// Until the store has the new spec, the old fields are still there to remove.
	p.memo.Cluster = p.memo.Cluster.union(fieldSetOf(p.patch.cluster))
	p.memo.Groups = fieldSet(p.memo.Groups).union(p.groupFields)
	p.memo.SSHKey, p.memo.Objects = p.memo.SSHKey || p.patch.sshKey != "", p.memo.Objects || len(p.patch.objects) > 0
	if err := p.planOutputs(ctx); err != nil {
		return err
	}
	p.latest = p.memo
	p.plan.Memo, err = p.memo.encode()
	return err
}
