package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/internal/ui"
	"github.com/orchestrate/orchestrate/nodes"
)

// A recordView is a record as users see it. The driver's memo is left out, since
// nothing says which parts of it are secret.
type recordView struct {
	Name     string      `json:"name"`
	Kind     string      `json:"kind"`
	Phase    state.Phase `json:"phase"`
	Needs    []string    `json:"needs"`
	Deposed  bool        `json:"retired"`
	Adopted  bool        `json:"adopted"`
	Protect  bool        `json:"protect"`
	OnDelete string      `json:"onDelete,omitempty"`
	Approval string      `json:"approval,omitempty"`

	Owns    []string `json:"owns,omitempty"`
	Inputs  any      `json:"inputs,omitempty"`
	Outputs any      `json:"outputs,omitempty"`
}

func summarise(recorded *state.State, record *state.Record) recordView {
	view := recordView{
		Name: record.Name, Kind: record.Kind, Phase: record.Phase, Needs: []string{},
		Deposed: record.Deposed, Adopted: record.Adopted, Protect: record.Protect, OnDelete: record.OnDelete,
		Approval: record.Approval,
	}
	for _, id := range record.Needs {
		if upstream := recorded.Records[id]; upstream != nil {
			view.Needs = append(view.Needs, upstream.Name)
		}
	}
	slices.Sort(view.Needs)
	view.Needs = slices.Compact(view.Needs)
	return view
}

func (v recordView) notes() string {
	var notes []string
	for note, applies := range map[string]bool{
		"adopted": v.Adopted, "onDelete=" + v.OnDelete: v.OnDelete != "", "protected": v.Protect, "retired": v.Deposed,
		"approval=" + v.Approval: v.Approval != "",
	} {
		if applies {
			notes = append(notes, note)
		}
	}
	slices.Sort(notes)
	return strings.Join(notes, ", ")
}

func newStateListCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := a.takesEnv(&cobra.Command{
		Use:   "list [ENV]",
		Short: "List the recorded nodes",
		Long: `List the recorded nodes, with how far each one's last operation got: applying,
applied, healthy or deleting. A retired record is the old object of a replaced
node, which "up --prune" has yet to delete.`,
		Example: `  orchestrate state list
  orchestrate state list envs/staging --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.listState(cmd.Context(), envPath(args), asJSON)
		},
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (a *app) listState(ctx context.Context, path string, asJSON bool) error {
	store, recorded, err := a.readState(ctx, path)
	if err != nil {
		return err
	}
	views := []recordView{}
	for _, record := range recorded.Sorted() {
		views = append(views, summarise(recorded, record))
	}
	if asJSON {
		return a.printJSON(map[string]any{"version": 1, "location": store.String(), "serial": recorded.Serial, "nodes": views})
	}
	if len(views) == 0 {
		a.say("%s records no node.", store)
		return nil
	}
	rows := [][]string{{"NODE", "KIND", "PHASE", "NEEDS", "NOTES"}}
	for _, v := range views {
		rows = append(rows, []string{v.Name, v.Kind, string(v.Phase), strings.Join(v.Needs, ", "), v.notes()})
	}
	return printColumns(a.stdout, rows)
}

func printColumns(out io.Writer, rows [][]string) error {
	var aligned, trimmed strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = ui.Line(cell)
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t")) // Flush reports errors.
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err := io.WriteString(out, trimmed.String())
	return err
}

type stateShowCommand struct {
	*app
	json, deposed bool
}

func newStateShowCommand(a *app) *cobra.Command {
	c := &stateShowCommand{app: a}
	cmd := a.takesNode(&cobra.Command{
		Use:   "show NODE [ENV]",
		Short: "Show a node's recorded inputs and outputs, with secrets masked",
		Example: `  orchestrate state show zookeeper
  orchestrate state show zookeeper envs/staging --json`,
	}, c.run)
	cmd.Flags().BoolVar(&c.json, "json", false, "print JSON")
	cmd.Flags().BoolVar(&c.deposed, "retired", false, "show the old object of a replaced node")
	return cmd
}

func (c *stateShowCommand) run(ctx context.Context, node, path string) error {
	_, recorded, err := c.readState(ctx, path)
	if err != nil {
		return err
	}
	record, err := recorded.Find(node, c.deposed)
	if err != nil {
		return err
	}
	view, outputs := summarise(recorded, record), record.Outputs()
	view.Inputs = c.masker.MaskValues(record.Inputs)
	view.Outputs = c.masker.MaskValues(outputs)
	for _, claim := range record.Claims {
		view.Owns = append(view.Owns, c.masker.Mask(claim))
	}
	if c.json {
		return c.printJSON(view)
	}
	return printColumns(c.stdout, view.rows())
}

func (v recordView) rows() [][]string {
	rows := [][]string{{"name", v.Name}, {"kind", v.Kind}, {"phase", string(v.Phase)}, {"needs", strings.Join(v.Needs, ", ")}, {"notes", v.notes()}}
	for _, claim := range v.Owns {
		rows = append(rows, []string{"owns", claim})
	}
	add := func(path nodes.Path, value any) { rows = append(rows, []string{path.String(), valueText(value)}) }
	data.Leaves(nodes.Path{"inputs"}, v.Inputs, add)
	data.Leaves(nodes.Path{"outputs"}, v.Outputs, add)
	return slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
}
