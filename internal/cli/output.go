package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/internal/ui"
	"github.com/orchestrate/orchestrate/nodes"
)

// outputWidth caps a line of the listing, in which a release's objects would fill pages.
const outputWidth = 500

type outputCommand struct {
	*app
	json, showSecrets bool
	get               string
}

func newOutputCommand(a *app) *cobra.Command {
	c := &outputCommand{app: a}
	cmd := a.takesEnv(&cobra.Command{
		Use:   "output [ENV]",
		Short: "Print the outputs that the last up recorded",
		Example: `  orchestrate output
  orchestrate output --get zookeeper.uri
  orchestrate output --get zookeeper.hosts.0
  orchestrate output --json --show-secrets`,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	})
	cmd.Flags().BoolVar(&c.json, "json", false, "print {node: {key: value}}")
	cmd.Flags().StringVar(&c.get, "get", "", "print the one value at `NODE.KEY`: a string raw, anything else as JSON")
	cmd.Flags().BoolVar(&c.showSecrets, "show-secrets", false, "print secret values too")
	a.registerVerbose(cmd)
	a.completeNodes(cmd, "get")
	return cmd
}

func (c *outputCommand) run(ctx context.Context, args []string) error {
	_, store, err := c.openStore(ctx, envPath(args))
	if err != nil {
		return err
	}
	recorded, err := store.Read(ctx)
	if err != nil {
		return err
	}
	all := nodes.Values{Data: map[string]any{}}
	for _, record := range recorded.Records {
		if record.Deposed {
			continue
		}
		outputs := record.Outputs()
		if outputs.Data == nil {
			outputs.Data = map[string]any{}
		}
		all.Data[record.Name] = outputs.Data
		for _, path := range outputs.Secret {
			all.Secret = append(all.Secret, data.Below(nodes.Path{record.Name}, path...))
		}
	}
	if c.get != "" {
		return c.printOne(all)
	}
	if c.json {
		return c.printJSON(c.visible(all))
	}
	if len(all.Data) == 0 {
		c.say("No outputs: %s records no node. Run `orchestrate up`.", store)
	}
	return c.printAll(c.visible(all))
}

// visible returns the outputs with each secret masked, unless they were asked for.
func (c *outputCommand) visible(all nodes.Values) map[string]any {
	if c.showSecrets {
		return all.Data
	}
	for _, mark := range all.Secret {
		paths := []nodes.Path{mark}
		if outputs, ok := all.Data[mark[0]].(map[string]any); ok && len(mark) == 1 {
			paths = nil
			for key := range outputs {
				paths = append(paths, data.Below(mark, key))
			}
		}
		for _, path := range paths {
			if _, exists := all.Get(path...); exists {
				all.Data = data.With(all.Data, path, redact.Mask)
			}
		}
	}
	return all.Data
}

func (c *outputCommand) printAll(byNode map[string]any) error {
	var text strings.Builder
	capped := false
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		outputs, _ := byNode[node].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(outputs)) {
			line := ui.Line(nodes.Path{node, key}.String() + " = " + valueText(outputs[key]))
			if short := ui.Cap(line, outputWidth); !c.verbose && short != line {
				line, capped = short, true
			}
			text.WriteString(line + "\n")
		}
	}
	_, err := fmt.Fprint(c.stdout, text.String())
	if capped {
		c.say("Long values are cut short; --get, --json and --verbose print them whole.")
	}
	return err
}

// valueText gives a value as JSON, but leaves bare what stands in for one.
func valueText(value any) string {
	if value == redact.Mask || value == unknownMark {
		return value.(string)
	}
	return data.Text(value)
}

func (c *outputCommand) printOne(all nodes.Values) error {
	path, err := resolve(all, c.get, c.showSecrets)
	if err != nil {
		return err
	}
	value, _ := all.Get(path...)
	if all.IsSecret(path...) && !c.showSecrets {
		// A script must not take the mask for the value.
		return fmt.Errorf("%s is or holds a secret; pass --show-secrets to print it", path)
	}
	text, raw := value.(string)
	switch {
	case !raw || c.json:
		text = data.Text(value)
	case ui.Detect(c.stdout).IsTerminal:
		text = ui.Clean(text)
	}
	_, err = fmt.Fprintln(c.stdout, text)
	return err
}

// resolve splits a dotted name into a path that exists. Names may hold dots
// themselves, so at each level it takes the longest one that fits. A name may
// also be quoted, as `output` prints it.
func resolve(all nodes.Values, dotted string, showSecrets bool) (nodes.Path, error) {
	var path nodes.Path
	for rest := dotted; rest != ""; {
		if !showSecrets && slices.ContainsFunc(all.Secret, func(mark nodes.Path) bool { return len(path) > 1 && mark.Covers(path) }) {
			return path, nil
		}
		value, _ := all.Get(path...)
		names := children(value)
		best, after := "", rest
		for _, name := range names {
			for _, spelt := range []string{name, strconv.Quote(name)} {
				if tail, ok := strings.CutPrefix(rest+".", spelt+"."); ok && len(tail) <= len(after) {
					best, after = name, strings.TrimSuffix(tail, ".")
				}
			}
		}
		if after == rest {
			missing, _, _ := strings.Cut(rest, ".")
			if len(path) == 0 {
				return nil, fmt.Errorf("state records no node %q%s", missing, suggest.DidYouMean(missing, names))
			}
			return nil, fmt.Errorf("%s has no output %q%s", path, missing, suggest.DidYouMean(missing, names))
		}
		path, rest = append(path, best), after
	}
	return path, nil
}

func children(value any) []string {
	if fields, ok := value.(map[string]any); ok {
		return slices.Sorted(maps.Keys(fields))
	}
	list, _ := value.([]any)
	indexes := make([]string, len(list))
	for i := range list {
		indexes[i] = strconv.Itoa(i)
	}
	return indexes
}
