package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/history"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/internal/ui"
	"github.com/orchestrate/orchestrate/nodes"
)

type whyCommand struct {
	*app
	json bool
}

func newWhyCommand(a *app) *cobra.Command {
	c := &whyCommand{app: a}
	cmd := a.takesNode(&cobra.Command{
		Use:   "why NODE[.FIELD] [ENV]",
		Short: "Say when a value last changed, and what was behind it",
		Long: `Say when a node, or one of its inputs or outputs, last changed, and follow the
causes upstream to the edit and the commit behind them. It reads only the history.

FIELD is a path such as vars.cidr or outputs.id. Its first part may be left out.`,
		Example: `  orchestrate why kafka
  orchestrate why kafka.parameters.ZOOKEEPER_URI
  orchestrate why network.vpc_id envs/production --json`,
	}, c.run)
	cmd.Flags().BoolVar(&c.json, "json", false, "print JSON")
	a.registerVerbose(cmd)
	return cmd
}

func (c *whyCommand) run(ctx context.Context, subject, path string) error {
	log, recorded, err := c.openHistory(ctx, path)
	if err != nil {
		return err
	}
	runs, unreadable := log.Runs(ctx)
	if unreadable != nil {
		unreadable = fmt.Errorf("the answer may be wrong, since part of the history is missing:\n%w", unreadable)
	}
	node, field, err := splitSubject(strings.ReplaceAll(subject, `"`, ""), recorded, runs)
	if err != nil {
		return errors.Join(err, unreadable)
	}
	record, _ := recorded.Find(node, false) // The node may have been deleted.
	id := ""
	if record != nil {
		id = record.ID
	}
	causes := history.Why(runs, node, id, field)
	for _, cause := range causes {
		if record != nil {
			cause.Check(record)
		}
	}
	if len(causes) == 0 && field != "" {
		if err := checkField(record, node, field); err != nil {
			return errors.Join(err, unreadable)
		}
	}
	return errors.Join(c.print(subject, causes, runs), unreadable)
}

func (c *whyCommand) print(subject string, causes []*history.Cause, runs []*history.Run) (err error) {
	switch {
	case c.json:
		return c.printJSON(struct {
			Version int              `json:"version"`
			Changes []*history.Cause `json:"changes"`
		}{history.Version, append([]*history.Cause{}, causes...)})
	case len(causes) > 0:
		return ui.WriteCauses(c.stdout, causes, ui.Detect(c.stdout), ui.Detail(c.verbose))
	case len(runs) == 0:
		_, err = fmt.Fprintf(c.stdout, "The history is empty, so it is not known when %s last changed.\n", ui.Line(subject))
	default:
		_, err = fmt.Fprintf(c.stdout, "The history, which begins at revision %d, has no change of %s.\n", runs[0].Revision, ui.Line(subject))
	}
	return err
}

// splitSubject takes the longest name that fits, since a node's may hold a dot.
func splitSubject(subject string, recorded *state.State, runs []*history.Run) (node, field string, err error) {
	var names []string
	for _, record := range recorded.Records {
		names = append(names, record.Name)
	}
	for _, run := range runs {
		for _, n := range run.Nodes {
			names = append(names, n.Name)
		}
	}
	names = data.Union(names)
	for _, name := range slices.Backward(names) {
		if rest, found := strings.CutPrefix(subject+".", name+"."); found {
			return name, strings.TrimSuffix(rest, "."), nil
		}
	}
	first, _, _ := strings.Cut(subject, ".")
	return "", "", fmt.Errorf("neither state nor the history has a node %q%s", first, suggest.DidYouMean(first, names))
}

// checkField refuses a field that a record, which may be nil, does not have.
func checkField(record *state.Record, node, field string) error {
	var known []string
	if record != nil {
		whole := data.With(record.Inputs.Data, nodes.Path{"outputs"}, record.Outputs().Data)
		data.Leaves(nil, whole, func(path nodes.Path, _ any) {
			known = append(known, strings.Join(path, "."), strings.Join(path[1:], "."))
		})
	}
	if slices.ContainsFunc(known, func(leaf string) bool { return strings.HasPrefix(leaf+".", field+".") }) {
		return nil
	}
	return fmt.Errorf("%s has no input or output %q%s; see `orchestrate state show %[1]s`", node, field, suggest.DidYouMean(field, known))
}
