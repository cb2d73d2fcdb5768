package tf

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

// PlanOptions adjust Module.Plan.
type PlanOptions struct {
	// Targets limits the plan to these addresses and what they need.
	Targets []string
	// Rerun asks for an apply even if nothing differs, and Replace for these
	// addresses to be made anew.
	Rerun   bool
	Replace []string
	// Details asks for attributes and planned outputs. They cost a process if
	// anything changes.
	Details bool
	// Reviewed is what Plan.Replay returned for the plan that was approved, or nil.
	Reviewed []byte
	// BeforeUpstream is set if an upstream node may have been written since the
	// module was first planned in this run. It has the Readings of that plan.
	BeforeUpstream *Readings
}

// A Plan is what applying would do.
type Plan struct {
	// Changed is set if Apply has anything to do.
	Changed bool
	// Changes lists resources by address, then actions, and then outputs by name.
	Changes []nodes.Change
	// Outputs are those after applying.
	Outputs nodes.Values
	// Resources are the addresses in the state before applying.
	Resources []string
	// Adopt is set if the node is recorded, but another writer made those.
	Adopt bool
	// Record is to be saved before Apply, or now if nothing has Changed.
	Record                  Record
	Claims, Notes, Warnings []string
	// Replay is as in nodes.Plan. It is nil if no new value can differ in another plan.
	Replay func() ([]byte, error)
	// Readings are set with Replay.
	Readings Readings

	options PlanOptions
	set     changeSet
	// prior is the state that the plan starts from, and version the tool's.
	prior   *State
	version string
	// trial is set if the plan was made against a stand-in for the state, which
	// is unpushed if that is set, and otherwise empty.
	trial    bool
	unpushed *unpushedState
}

// A changeSet is what one run of the tool planned, with nothing hidden. It is
// kept in memory, or sealed, because it holds secrets.
type changeSet struct {
	Changed bool           `json:"changed"`
	Changes []nodes.Change `json:"changes"`
	Outputs nodes.Values   `json:"outputs"`
	// Before has a digest of the prior values of each object, if the changes have
	// their details.
	Before map[string]string `json:"before"`
	// Dir is the directory in which the tool ran, and File its plan file.
	Dir  string `json:"dir"`
	File []byte `json:"file"`

	// drifted are the resources that changed outside Terraform.
	drifted map[string]string
	// shown is what `show -json` printed, if it ran.
	shown []byte
}

// Plan refreshes the state and compares. It takes no lock on the state, and
// writes neither the state nor a workspace.
func (m *Module) Plan(ctx context.Context, options PlanOptions) (*Plan, error) {
	if m.Record.isFlat() {
		return m.planFlat(ctx, options)
	}
	return m.plan(ctx, options)
}

func (m *Module) plan(ctx context.Context, options PlanOptions) (*Plan, error) {
	o, err := open(ctx, m, forReading)
	if err != nil {
		return nil, err
	}
	defer o.close()
	options.Details = options.Details || options.Reviewed != nil
	var warnings []string
	unpushed, err := o.findRecovered(ctx)
	if err == nil && unpushed == nil {
		unpushed, warnings, err = o.findAdoptable(ctx)
	}
	if err != nil {
		return nil, err
	}
	var plan *Plan
	var saved map[string]any
	if unpushed == nil {
		plan, err = o.plan(ctx, options, nil)
		_, saved = readBackendFile(o.backend)
	}
	if unpushed != nil || errors.Is(err, errNoWorkspace) {
		plan, err = o.planTrial(ctx, options, unpushed)
	}
	if err == nil && (unpushed == nil || unpushed.origin != fromUser) {
		err = o.checkLeftover(plan)
	}
	if err != nil {
		return nil, err
	}
	plan.Claims, plan.Warnings = o.claims(saved, plan.prior), append(warnings, plan.Warnings...)
	return plan, nil
}

// checkLeftover protects what a former node of the same name was told to keep.
// Its state is still in the state store, where a new node finds it unasked.
func (o *operation) checkLeftover(plan *Plan) error {
	first := slices.IndexFunc(plan.Changes, func(c nodes.Change) bool { return c.Destructive })
	if first < 0 || !o.backend.inStore || o.module.Request.Prior != nil || o.module.Record.Version != 0 {
		return nil
	}
	return nodes.Refuse(nil, "%s is the Terraform state of a former node of this name, and taking it over would "+
		"destroy %s; give this node another name, or move the file away", o.backend.address, plan.Changes[first].Path)
}

// plan runs the tool. If the result would go beyond a trial, that is an error.
func (o *operation) plan(ctx context.Context, options PlanOptions, trial *changeSet) (*Plan, error) {
	file, err := o.copy.writePrivate("plan", nil)
	if err != nil {
		return nil, err
	}
	streamed, err := o.runPlan(ctx, file, options)
	if err != nil {
		return nil, err
	}
	plan := &Plan{options: options, version: streamed.version, set: changeSet{Dir: o.copy.dir}}
	if plan.set.File, err = os.ReadFile(file); err != nil {
		return nil, err
	}
	if o.backend.isHosted() && bytes.Contains(plan.set.File, []byte(`"remote_plan_format"`)) {
		return nil, o.backend.refuseRemoteRun()
	}
	if plan.prior, err = stateInPlan(plan.set.File); err != nil {
		// The file is encrypted, or of a form that is new to us.
		if plan.prior, err = o.backend.read(ctx); err != nil {
			return nil, err
		}
	}
	if err := o.check(plan.prior); err != nil {
		return nil, err
	}
	o.run.briefing.state = plan.prior.text
	plan.Warnings = append(o.stateWarnings(plan.prior), data.Union(streamed.warnings)...)
	if err := o.readChanges(ctx, plan, streamed, file); err != nil {
		return nil, err
	}
	if err := o.checkReplacements(plan); err != nil {
		return nil, err
	}
	if trial != nil {
		err = o.keepWithinTrial(plan, *trial)
	} else {
		o.offerReplay(ctx, plan)
	}
	o.publish(plan)
	return plan, err
}

func (o *operation) runPlan(ctx context.Context, file string, options PlanOptions) (*report, error) {
	args := slices.Concat([]string{"-lock=false", "-detailed-exitcode", "-out=" + file}, o.run.varArgs, o.backend.onlyLocally("plan"))
	for _, target := range options.Targets {
		args = append(args, "-target="+target)
	}
	for _, address := range options.Replace {
		args = append(args, "-replace="+address)
	}
	if o.backend.file != "" {
		o.run.briefing.state, _ = os.ReadFile(o.backend.file) // It only spares a second run.
	} else if len(options.Targets) > 0 {
		// Of a type that is only in the state and is not targeted, the tool would merely warn.
		o.run.briefing.off = true
	}
	var streamed *report
	err := o.backend.whenReady(ctx, func() (err error) {
		streamed, err = o.run.stream(ctx, "plan", o.backend.file, args...)
		if len(streamed.rejected) > 0 && len(streamed.rejected) == len(streamed.errors) {
			return errors.Join(streamed.rejected...)
		}
		if proc.ExitCode(err) != 2 || len(streamed.errors) > 0 || ctx.Err() != nil {
			return err
		}
		// A crash exits with 2 as well, and a remote run may not list its changes.
		if !streamed.summarized {
			return fmt.Errorf("the changes were not listed: %w", err)
		}
		return nil
	})
	return streamed, o.backend.explainRemoteRun(err)
}

// readChanges fills in a plan's change set from what the tool reported.
func (o *operation) readChanges(ctx context.Context, plan *Plan, streamed *report, file string) error {
	set, state := &plan.set, plan.prior
	unedited := !plan.options.Rerun && (o.module.digest() == o.module.Record.Applied || o.module.onlyRenewed())
	set.Changes, set.Outputs, set.drifted = streamed.list(unedited), streamed.unchangedOutputs(state), streamed.drifted
	rotating := unedited && streamed.onlySecretOutputs()
	if plan.options.Rerun && len(set.Changes) == 0 {
		set.Changes = []nodes.Change{{Path: "apply", Op: nodes.Run, Detail: "asked for with --rerun"}}
	}
	set.Changed = len(set.Changes) > 0 && !rotating
	// Only show tells a deposed object from the current one.
	if !rotating && (!set.Changed || !plan.options.Details && !state.hasDeposed) {
		return nil
	}
	args := slices.Concat([]string{"show", "-json", "-no-color"}, o.run.earlyVars(), []string{file})
	var err error
	o.run.briefed(ctx, func() bool {
		set.shown, err = o.run.capture(ctx, o.module.workspace(), args...)
		return err != nil
	})
	if err != nil {
		return err
	}
	shown, err := parseShown(set.shown)
	if err != nil {
		return fmt.Errorf("reading the output of %s show: %w", o.run.tool, err)
	}
	set.Outputs, set.Before = plannedOutputs(shown), priorDigests(shown)
	// Only an apply can give a value that is not known yet.
	set.Changed = set.Changed || len(set.Outputs.Unknown) > 0
	nameDeposed(set.Changes, shown)
	addDetails(set.Changes, shown, set.Outputs, unedited)
	return nil
}

// publish fills in what a caller sees of a plan.
func (o *operation) publish(plan *Plan) {
	plan.Resources, plan.Record = plan.prior.Resources, o.observe(plan.prior)
	plan.Adopt = o.module.Record.Preempted && len(plan.Resources) > 0
	plan.Outputs = o.outputs(plan.set.Outputs, plan.prior, plan.options.Targets)
	// Only Apply can stop the run to report untracked resources.
	plan.Changed = plan.set.Changed || plan.Record.Unreported
	if plan.set.Changed {
		plan.Changes = plan.set.Changes
	}
	if o.run.hides {
		plan.Changes = withoutValues(plan.Changes)
	}
	if plan.Changed {
		plan.Record.Pending, plan.Record.Applied, plan.Record.Exposed = true, "", o.run.hides
		return
	}
	plan.set.File, plan.Record.Exposed, plan.Record.Untracked = nil, o.exposed, nil
	if len(plan.options.Targets) == 0 {
		plan.Record.Applied = o.module.digest()
	}
}
