package cli

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/engine"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/internal/ui"
)

type upCommand struct {
	*app
	planFlags
	yes      bool
	planFile string
	// asking lets one node at a time put a question.
	asking sync.Mutex
}

func newUpCommand(a *app) *cobra.Command {
	c := &upCommand{app: a}
	cmd := a.takesEnv(&cobra.Command{
		Use:   "up [ENV]",
		Short: "Show the plan, ask, and bring every node to healthy",
		Long: `Show the plan, ask, and bring every node to healthy.

A node starts once everything it needs is healthy. A failure skips only the
nodes that depend on it. After a failure or a crash, run up again to finish.`,
		Example: `  orchestrate up
  orchestrate up envs/staging -t region=eu --yes
  orchestrate up --plan review.plan
  orchestrate up --target zookeeper --dependents
  orchestrate up --prune`,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	})
	c.register(a, cmd)
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "approve every change inside a node without asking")
	cmd.Flags().StringVar(&c.planFile, "plan", "", "apply the plan saved in `FILE`, and stop where reality differs from it")
	cmd.Flags().BoolVar(&c.json, "json", false, "print one JSON event a line")
	return cmd
}

func (c *upCommand) run(ctx context.Context, args []string) error {
	env, err := c.load(ctx, envPath(args))
	if err != nil {
		return err
	}
	options := c.engineOptions()
	var saved *engine.SavedPlan
	if c.planFile != "" {
		if saved, err = readPlan(c.planFile, func() (*state.Store, error) { return storeOf(ctx, env) }); err != nil {
			return err
		}
		if options.Narrowed() && !options.Equal(saved.Selection) {
			return errors.New("a saved plan has its own selection; pass --target, --dependents or --only to `plan` instead")
		}
		options.Selection, options.TrustState = saved.Selection, saved.TrustState
	} else if missing := c.needYes(c.yes); missing != nil {
		// What is wrong with the file is worth knowing either way.
		return errors.Join(c.check(ctx, env), missing)
	}
	return c.withEngine(ctx, job{env: env, options: options, lock: "orchestrate up"}, func(e *engine.Engine) error {
		approval, err := c.review(ctx, e, saved)
		if err != nil {
			return err
		}
		again := c.repeat("up", args, options.Selection)
		if options.Prune {
			again = append(again, "--prune")
		}
		if c.yes {
			again = append(again, "--yes")
		}
		return c.show(c.json, again, func() error { return e.Up(ctx, approval) })
	})
}

// review shows the plan, and returns what the user agrees to.
func (c *upCommand) review(ctx context.Context, e *engine.Engine, saved *engine.SavedPlan) (approval engine.Approval, err error) {
	if saved != nil {
		if err := e.Matches(saved); err != nil {
			return approval, err
		}
	}
	plan, forbidden := e.Preview(ctx)
	if plan == nil {
		return approval, forbidden
	}
	forbidden = errors.Join(forbidden, e.Consent())
	if saved != nil {
		forbidden = errors.Join(forbidden, e.Within(saved))
	}
	asks := saved == nil && !c.yes && forbidden == nil && slices.ContainsFunc(plan.Nodes, func(node *engine.NodePlan) bool {
		return node.Pending() && node.Error == "" && !node.NeedsPrune
	})
	// Unless the user has to weigh them first, the run reports these errors.
	failures := takeErrors(plan, !asks)
	c.showPlan(plan, c.json)
	if forbidden != nil {
		return approval, errors.Join(failures, forbidden)
	}
	switch {
	case saved != nil:
		approval.Reviewed = saved.Bindings
	case !c.yes:
		approval.Reviewed, approval.Stale = e.Bindings(), asks
	}
	if !c.yes && c.canAsk() {
		approval.Ask = c.askAgain
	}
	if asks {
		return approval, c.confirm(ctx, "Apply this plan to "+plan.Environment+"?")
	}
	return approval, nil
}

func (c *upCommand) askAgain(ctx context.Context, plan *engine.Plan) (approved bool) {
	c.asking.Lock()
	defer c.asking.Unlock()
	c.aside(func() {
		c.say("\nNow that its inputs are known, %s would destroy something that the plan did not show.\n", plan.Nodes[0].Name)
		c.showPlan(plan, true)
		approved = c.confirm(ctx, "Apply this change to "+plan.Nodes[0].Name+"?") == nil
	})
	return approved
}

// showPlan prints the plan of a run. A closed output must not stop the run.
func (a *app) showPlan(plan *engine.Plan, onStderr bool) {
	out := a.stdout
	if onStderr {
		out = a.stderr
	}
	_ = ui.WritePlan(out, plan, ui.Detect(out))
}
