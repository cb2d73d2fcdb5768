package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/export"
	"github.com/orchestrate/orchestrate/internal/kinds"
	"github.com/orchestrate/orchestrate/internal/run"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/internal/ui"
)

type graphCommand struct {
	*app
	format, out, planFile string
	health                bool
}

func newGraphCommand(a *app) *cobra.Command {
	c := &graphCommand{app: a}
	cmd := a.takesEnv(&cobra.Command{
		Use:   "graph [ENV]",
		Short: "Show the nodes and what flows between them",
		Long: `Show the nodes and what flows between them, as text or as a picture.

It needs no cluster, tool or credential, except with --health. It names the readers
of an export if the state store answers. Without --format, the extension of -o picks
the format. Without either, a terminal gets a tree and anything else gets DOT.`,
		Example: `  orchestrate graph
  orchestrate graph -o graph.html
  orchestrate graph --plan review.plan -o plan.svg
  orchestrate graph --health -o health.html
  orchestrate graph --format json | jq '.edges[]'`,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	})
	cmd.Flags().StringVar(&c.format, "format", "", "one of "+strings.Join(export.Names(), ", "))
	cmd.Flags().StringVarP(&c.out, "out", "o", "", "write to `FILE` instead of stdout")
	cmd.Flags().StringVar(&c.planFile, "plan", "", "colour nodes by their action in the plan saved in `FILE`")
	cmd.Flags().BoolVar(&c.health, "health", false, "colour nodes by their live health")
	cmd.MarkFlagsMutuallyExclusive("plan", "health")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(export.Names(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (c *graphCommand) run(ctx context.Context, args []string) error {
	format, err := c.chooseFormat()
	if err != nil {
		return err
	}
	env, err := c.load(ctx, envPath(args))
	if err != nil {
		return err
	}
	g := export.New(env)
	links, err := kinds.Links(ctx, env)
	if g.AddLinks(links); err != nil {
		c.say("warning: the readers of exports are left out: %v", err)
	}
	if err := c.mark(ctx, g, env); err != nil {
		return err
	}
	if format.Name == "html" {
		c.declareOutputs(ctx, g, env)
	}
	content, err := format.Render(g)
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case c.toFile():
		err = os.WriteFile(c.out, content, 0o666)
	default:
		_, err = c.stdout.Write(content)
	}
	if err != nil {
		return fmt.Errorf("writing the graph: %w", err)
	}
	return nil
}

func (c *graphCommand) toFile() bool { return c.out != "" && c.out != "-" }

func (c *graphCommand) chooseFormat() (export.Format, error) {
	switch {
	case c.toFile() && strings.HasSuffix(c.out, ".cue"):
		return export.Format{}, fmt.Errorf("-o names the output, and %s is a CUE file; give the environment as an argument", c.out)
	case c.format != "":
		return export.Named(c.format)
	case c.toFile():
		return export.ForFile(c.out)
	case ui.Detect(c.stdout).IsTerminal:
		return export.Named("tree")
	default:
		return export.Named("dot")
	}
}

func (c *graphCommand) mark(ctx context.Context, g *export.Graph, env *graph.Env) error {
	if c.health {
		statuses, err := c.status(ctx, env, run.Options{Parallel: defaultParallel, LocalSecrets: true})
		g.MarkHealth(statuses)
		return err
	}
	if c.planFile == "" {
		return nil
	}
	saved, err := readPlan(c.planFile, func() (*state.Store, error) { return run.OpenStore(ctx, env) })
	if err != nil {
		return err
	}
	if saved.Report.Environment != env.Name {
		return fmt.Errorf("%s: the plan was made for environment %q, not %q", c.planFile, saved.Report.Environment, env.Name)
	}
	if saved.Configuration != env.Digest {
		c.say("warning: the files or the -t tags have changed since %s was made", c.planFile)
	}
	g.MarkPlan(saved.Report)
	return nil
}

// declareOutputs asks the kinds which outputs each node will have. A node that
// does not validate is still drawn.
func (c *graphCommand) declareOutputs(ctx context.Context, g *export.Graph, env *graph.Env) {
	checked, _ := c.validate(ctx, env)
	for name, declaration := range checked {
		g.DeclareOutputs(name, declaration.Outputs)
	}
}
