package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/history"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/internal/ui"
)

type historyCommand struct {
	*app
	revision int
	json     bool
}

func newHistoryCommand(a *app) *cobra.Command {
	c := &historyCommand{app: a}
	cmd := a.takesEnv(&cobra.Command{
		Use:   "history [ENV]",
		Short: "List the runs that changed something, or show one",
		Long: `List the runs that changed something, oldest first: when, who, from which commit,
and how each ended. With --revision, show what one did to each node, and why.`,
		Example: `  orchestrate history
  orchestrate history envs/production --revision 7
  orchestrate history --json | jq '.runs[-1].nodes[].name'`,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), envPath(args)) },
	})
	registerRevision(cmd, &c.revision, "show the run with this number, `N`")
	cmd.Flags().BoolVar(&c.json, "json", false, "print JSON, with each run's nodes")
	a.registerVerbose(cmd)
	return cmd
}

func (a *app) openHistory(ctx context.Context, path string) (*history.Log, *state.State, error) {
	store, recorded, err := a.readState(ctx, path)
	if err != nil {
		return nil, nil, err
	}
	log, err := history.Open(ctx, store)
	return log, recorded, err
}

func (c *historyCommand) run(ctx context.Context, path string) error {
	log, _, err := c.openHistory(ctx, path)
	if err != nil {
		return err
	}
	if c.revision == 0 {
		runs, unreadable := log.Runs(ctx)
		if c.json {
			return errors.Join(c.printRuns(runs), unreadable)
		}
		if len(runs) == 0 && unreadable != nil {
			return unreadable
		}
		return errors.Join(ui.WriteHistory(c.stdout, runs, ui.Detect(c.stdout)), unreadable)
	}
	run, err := log.Run(ctx, c.revision)
	switch {
	case err != nil:
		return err
	case c.json:
		return c.printRuns([]*history.Run{run})
	}
	return ui.WriteRun(c.stdout, run, ui.Detect(c.stdout), ui.Detail(c.verbose))
}

func (c *historyCommand) printRuns(runs []*history.Run) error {
	return c.printJSON(struct {
		Version int            `json:"version"`
		Runs    []*history.Run `json:"runs"`
	}{history.Version, runs})
}
