package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
)

type stateForgetCommand struct {
	*app
	yes, retired bool
}

func newStateForgetCommand(a *app) *cobra.Command {
	c := &stateForgetCommand{app: a}
	cmd := a.takesNode(&cobra.Command{
		Use:   "forget NODE [ENV]",
		Short: "Drop a node from state, and leave what it made",
		Long: `Drop a node from state, and leave what it made: "down" will not destroy it.

Use it for a node whose cluster is gone for good, or that something else now
manages. Take the node out of the file too, or the next "up" plans it as a new
one. A protected node is refused.`,
		Example: `  orchestrate state forget zookeeper
  orchestrate state forget zookeeper envs/staging --yes`,
	}, c.run)
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&c.retired, "retired", false, "forget the old object of a replaced node")
	return cmd
}

func (c *stateForgetCommand) run(ctx context.Context, node, path string) (err error) {
	_, store, err := c.openStore(ctx, path)
	if err != nil {
		return err
	}
	session, err := store.Lock(ctx, "orchestrate state forget")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Close(ctx)) }()

	record, err := findRecord(session.State(), node, c.retired)
	if err != nil {
		return err
	}
	if record.Protect {
		return fmt.Errorf("%s: it is protected, and forgetting it would end that; declare it with `protect: false` and run `up` first", node)
	}
	dependents := slices.DeleteFunc(sortedRecords(session.State()), func(other *state.Record) bool {
		return !slices.Contains(other.Needs, record.ID) && !slices.Contains(other.Hosts, record.ID)
	})
	c.warn(record, dependents)
	if err := c.confirmIfAttended(ctx, c.yes, "Forget "+node+"?"); err != nil {
		return err
	}
	for _, dependent := range dependents {
		if err := session.Put(ctx, bypassing(*dependent, record)); err != nil {
			return err
		}
	}
	if err := session.Remove(ctx, record.ID); err != nil {
		return err
	}
	c.say("Forgot %s. Nothing was destroyed, and `down` will leave what it made.", node)
	if where, ok := store.StorageInUse(ctx, record.ID); ok {
		c.say("Its Terraform state stays in %s, where a node with the name that it was created under finds it again.", where)
	}
	return nil
}

func (c *stateForgetCommand) warn(record *state.Record, dependents []*state.Record) {
	if record.Phase != state.Healthy {
		c.say("The last operation on %s did not finish (%s), so it may be partly there.", record.Name, record.Phase)
	}
	var names []string
	for _, dependent := range dependents {
		names = append(names, dependent.Name)
	}
	if len(names) > 0 {
		c.say("These depend on %s and stay recorded: %s.", record.Name, strings.Join(slices.Compact(names), ", "))
	}
}

// bypassing gives a dependent the edges of a node that is about to be forgotten,
// so that it is still deleted before what it needed through that node.
func bypassing(dependent state.Record, forgotten *state.Record) *state.Record {
	merge := func(a, b []string) []string {
		return slices.DeleteFunc(data.Union(a, b), func(id string) bool { return id == dependent.ID })
	}
	dependent.Needs = merge(dependent.Needs, forgotten.Needs)
	if slices.Contains(dependent.Hosts, forgotten.ID) {
		dependent.Hosts = merge(dependent.Hosts, forgotten.Hosts)
	}
	return &dependent
}
