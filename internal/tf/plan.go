package tf

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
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
	// Details asks for attributes and planned outputs. They cost a process if
	// anything changes.
	Details bool
}

// A Plan is what applying would do.
type Plan struct {
	// Changed is set if Apply has anything to do.
	Changed bool
	// Changes lists resources by address, and then outputs by name.
	Changes []nodes.Change
	// Outputs are those after applying.
	Outputs nodes.Values
	// Resources are the addresses in the state before applying.
	Resources []string
	// Record is to be saved before Apply, or now if nothing has Changed.
	Record                  Record
	Claims, Notes, Warnings []string

	options PlanOptions
	// saved is the tool's plan file. It is kept in memory, because it holds
	// secrets and nothing would remove it after a crash.
	saved       []byte
	tofuVersion string
	// trial is set if the plan was made against a stand-in for the state, which
	// is incoming if that is set, and otherwise empty.
	trial    bool
	incoming *incoming
}

// Plan refreshes the state and compares. It takes no lock on the state, and
// writes neither the state nor a workspace.
func (m *Module) Plan(ctx context.Context, options PlanOptions) (*Plan, error) {
	s, err := m.open(ctx, forReading)
	if err != nil {
		return nil, err
	}
	defer s.close()
	in, warnings, err := s.findIncoming(ctx)
	if err != nil {
		return nil, err
	}
	var plan *Plan
	if in == nil {
		plan, err = s.plan(ctx, options, s.check)
	}
	if in != nil || errors.Is(err, errNoWorkspace) {
		plan, err = s.planTrial(ctx, options, in)
	}
	if err == nil && in == nil {
		err = s.checkLeftover(plan)
	}
	if err != nil {
		return nil, err
	}
	plan.Claims, plan.Warnings = m.claims(s.place), append(warnings, plan.Warnings...)
	return plan, nil
}

// checkLeftover protects what a former node of the same name was told to keep.
// Its state is still in the storage, where a new node finds it unasked.
func (s *session) checkLeftover(plan *Plan) error {
	doomed := slices.IndexFunc(plan.Changes, func(c nodes.Change) bool { return c.Destructive })
	if doomed < 0 || !s.place.storage || s.module.Request.Prior != nil || s.module.Record != (Record{}) {
		return nil
	}
	return nodes.Refuse(nil, "%s is the Terraform state of a former node of this name, and taking it over would destroy %s; "+
		"give this node another name, or move the file away", s.storageAddress(), plan.Changes[doomed].Path)
}

// planTrial plans against a local stand-in, where the real state cannot be used
// without a write: its workspace is missing, or a state file has yet to go there.
func (s *session) planTrial(ctx context.Context, options PlanOptions, in *incoming) (*Plan, error) {
	trial, err := s.module.open(ctx, forTrial)
	if err != nil {
		return nil, err
	}
	defer trial.close()
	text, note := []byte(nil), fmt.Sprintf("the workspace %s will be created", s.module.workspace())
	if in != nil {
		text, note = in.text, fmt.Sprintf("the Terraform state in %s will be copied to %s", in.path, s.place.name)
	}
	if _, err := trial.writePrivate(stateFile, text); err != nil {
		return nil, err
	}
	plan, err := trial.plan(ctx, options, s.check)
	if err != nil {
		return nil, err
	}
	plan.Changed, plan.trial, plan.incoming, plan.saved = true, true, in, nil
	plan.Notes = append(plan.Notes, note)
	// Nothing is known of the real state until Apply has put it in place.
	plan.Record = s.module.Record
	plan.Record.Version, plan.Record.Place, plan.Record.Exposed = recordVersion, s.place.name, s.hidesValues()
	if in != nil && in.digest != "" {
		plan.Record.Adopted = in.digest
	}
	return plan, nil
}

func (s *session) plan(ctx context.Context, options PlanOptions, check func(*State) error) (*Plan, error) {
	file, err := s.writePrivate("plan", nil)
	if err != nil {
		return nil, err
	}
	heard, err := s.runPlan(ctx, file, options.Targets)
	if err != nil {
		return nil, err
	}
	plan := &Plan{options: options, tofuVersion: heard.tofuVersion, Warnings: data.Union(heard.warnings)}
	if plan.saved, err = os.ReadFile(file); err != nil {
		return nil, err
	}
	state, err := stateInPlan(plan.saved)
	if err != nil {
		// The file is encrypted, or of a form that is new to us.
		if state, err = s.state(ctx); err != nil {
			return nil, err
		}
	}
	if err := check(state); err != nil {
		return nil, err
	}
	return plan, s.describe(ctx, plan, heard, state, file)
}

func (s *session) runPlan(ctx context.Context, file string, targets []string) (*transcript, error) {
	args := append([]string{"-lock=false", "-out=" + file}, s.varArgs...)
	for _, target := range targets {
		args = append(args, "-target="+target)
	}
	var heard *transcript
	err := s.whenReady(ctx, func() (err error) {
		heard, err = s.stream(ctx, "plan", append(args, "-detailed-exitcode")...)
		if len(heard.rejected) > 0 && len(heard.rejected) == len(heard.errors) {
			return errors.Join(heard.rejected...)
		}
		if proc.ExitCode(err) != 2 || len(heard.errors) > 0 || ctx.Err() != nil {
			return err
		}
		// A crash exits with 2 as well, and a remote run may not list its changes.
		if !heard.summarized {
			return fmt.Errorf("the changes were not listed: %w", err)
		}
		return nil
	})
	return heard, err
}

// stateInPlan reads the state that a plan started from, which spares `output`
// and `state pull`. A plan file is a zip that holds it twice: as it was stored,
// but without its lineage, and refreshed, but with planned outputs.
func stateInPlan(saved []byte) (*State, error) {
	archive, err := zip.NewReader(bytes.NewReader(saved), int64(len(saved)))
	if err != nil {
		return nil, err
	}
	var states []*State
	for _, name := range []string{"tfstate-prev", "tfstate"} {
		text, err := fs.ReadFile(archive, name)
		if err != nil {
			return nil, err
		}
		state, err := parseState(text)
		if err != nil {
			return nil, err
		}
		states = append(states, state)
	}
	stored, refreshed := states[0], states[1]
	stored.lineage, stored.serial, stored.hasData = refreshed.lineage, refreshed.serial, refreshed.hasData
	return stored, nil
}

// describe fills in a plan from what the tool reported.
func (s *session) describe(ctx context.Context, plan *Plan, heard *transcript, state *State, file string) error {
	digest := s.module.digest()
	unedited := digest == s.module.Record.Applied
	plan.Resources = state.Resources
	plan.Changes, plan.Outputs = heard.list(unedited), heard.unchangedOutputs(state)
	rotating := heard.onlySecretOutputs() && (unedited || state.hasData)
	plan.Changed = len(plan.Changes) > 0 && !rotating

	if rotating || plan.Changed && plan.options.Details {
		shown, err := s.show(ctx, file)
		if err != nil {
			return err
		}
		plan.Outputs = plannedOutputs(shown)
		// Only an apply can give a value that is not known yet.
		plan.Changed = plan.Changed || len(plan.Outputs.Unknown) > 0
		addDetails(plan.Changes, shown, plan.Outputs, unedited)
	}
	plan.Outputs = s.outputsOf(plan, plan.Outputs, state)
	if s.hidesValues() {
		hideValues(plan.Changes)
	}
	plan.Record = s.module.Record.seen(s.place, state)
	if plan.Changed {
		plan.Record.Pending, plan.Record.Applied, plan.Record.Exposed = true, "", s.hidesValues()
		return nil
	}
	plan.Changes, plan.saved, plan.Record.Exposed = nil, nil, s.exposed
	if len(plan.options.Targets) == 0 {
		plan.Record.Applied = digest
	}
	return nil
}

// outputsOf completes outputs. A targeted run leaves some unevaluated, and those
// are unknown rather than null.
func (s *session) outputsOf(plan *Plan, outputs nodes.Values, state *State) nodes.Values {
	if len(plan.options.Targets) > 0 {
		outputs.Unknown = slices.Clone(outputs.Unknown)
		for _, name := range slices.Sorted(maps.Keys(s.config.outputs)) {
			if _, ok := outputs.Data[name]; !ok && outputs.IsKnown(name) {
				outputs.Unknown = append(outputs.Unknown, nodes.Path{name})
			}
		}
	}
	return s.complete(outputs, state)
}
