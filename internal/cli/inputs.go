package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/run"
	"github.com/orchestrate/orchestrate/internal/ui"
	"github.com/orchestrate/orchestrate/nodes"
)

// unknownMark stands in for a value that is not known yet.
const unknownMark = "(unknown)"

type inputsCommand struct {
	*app
	json bool
}

func newInputsCommand(a *app) *cobra.Command {
	c := &inputsCommand{app: a}
	cmd := a.takesNode(&cobra.Command{
		Use:   "inputs NODE [ENV]",
		Short: "Print what a node's fields evaluate to",
		Long: `Print what a node's fields evaluate to, given the outputs that the last up
recorded. A value is (unknown) if it needs an output that is not recorded, or a
secret that cannot be read. A secret is masked. No tool or cluster is asked.`,
		Example: `  orchestrate inputs kafka
  orchestrate inputs network envs/staging --json | jq .vars`,
	}, c.run)
	cmd.Flags().BoolVar(&c.json, "json", false, "print the fields as one JSON object")
	return cmd
}

func (c *inputsCommand) run(ctx context.Context, node, path string) error {
	env, err := c.load(ctx, path)
	if err != nil {
		return err
	}
	user := c.newConsole()
	defer user.close()
	inputs, err := run.Inputs(ctx, user.config(env, run.Options{Parallel: 1}), node)
	if err != nil {
		return err
	}
	fields := c.masker.MaskValues(inputs)
	for _, unknown := range inputs.Unknown {
		// A secret struct is masked whole, with the names of its fields.
		hidden := func(mark nodes.Path) bool { return len(mark) < len(unknown) && mark.Covers(unknown) }
		if len(unknown) > 0 && !slices.ContainsFunc(inputs.Secret, hidden) {
			fields = data.With(fields, unknown, unknownMark)
		} else if len(unknown) == 0 {
			c.say("warning: %s: which fields it has is not known yet", node)
		}
	}
	if c.json {
		return c.printJSON(fields)
	}
	var text strings.Builder
	listFields(&text, nil, fields)
	_, err = fmt.Fprint(c.stdout, text.String())
	return err
}

// listFields writes a line for each field that is not a struct with fields.
func listFields(text *strings.Builder, at nodes.Path, value any) {
	fields, _ := value.(map[string]any)
	if len(fields) == 0 && len(at) > 0 {
		text.WriteString(ui.Line(at.String()+" = "+valueText(value)) + "\n")
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		listFields(text, data.Below(at, name), fields[name])
	}
}
