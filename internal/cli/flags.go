package cli

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/run"
)

// planFlags are the flags that `plan` and `up` share.
type planFlags struct {
	options run.Options
	refresh bool
	json    bool
}

func (f *planFlags) register(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.options.Targets, "target", nil, "work only on this `NODE`, a name or a glob, and what it needs (repeatable)")
	flags.BoolVar(&f.options.Dependents, "dependents", false, "with --target, include what depends on the targets too")
	flags.StringVar(&f.options.Only, "only", "", "work only on this `NODE`, with its upstream's present outputs")
	registerExclude(cmd, &f.options.Exclude, "leave this `NODE`, a name or a glob, unwritten; its dependents go on if it is healthy (repeatable)")
	registerRevision(cmd, &f.options.Revision, "use the files and tags of run `N` of the history, with today's outputs")
	flags.BoolVar(&f.options.Prune, "prune", false, "delete nodes that have left the file, and allow whole nodes to be replaced")
	registerAllowDestroy(cmd, &f.options.AllowDestroy)
	flags.BoolVar(&f.refresh, "refresh", true, "compare with live objects; if false, trust state for nodes whose inputs and source are unchanged")
	flags.StringArrayVar(&f.options.Rerun, "rerun", nil, "do again what has not changed, in `NODE[:WHAT]`; WHAT is a Terraform address to replace, a Job, a kops group to roll or a KUDO plan (repeatable)")
	registerParallel(cmd, &f.options.Parallel)
	a.registerVerbose(cmd)
	cmd.MarkFlagsMutuallyExclusive("only", "target")
	cmd.MarkFlagsMutuallyExclusive("only", "dependents")
	a.completeNodes(cmd, "target", "only", "exclude", "allow-destroy", "rerun")
}

func (f *planFlags) runOptions() run.Options {
	options := f.options
	options.TrustState = !f.refresh
	return options
}

func registerExclude(cmd *cobra.Command, into *[]string, usage string) {
	cmd.Flags().StringArrayVar(into, "exclude", nil, usage)
}

func registerRevision(cmd *cobra.Command, into *int, usage string) {
	cmd.Flags().Func("revision", usage, func(text string) (err error) {
		if *into, err = strconv.Atoi(text); err != nil || *into < 1 {
			return errors.New("it is not the number of a run, as `orchestrate history` lists them")
		}
		return nil
	})
}

func registerAllowDestroy(cmd *cobra.Command, into *[]string) {
	cmd.Flags().StringArrayVar(into, "allow-destroy", nil, "accept destruction in this `NODE` that the reviewed plan could not show, or of an exported value in use (repeatable)")
}

func (a *app) registerVerbose(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&a.verbose, "verbose", "v", false, "show every field and every value in full")
}

func registerLockTimeout(cmd *cobra.Command, into *time.Duration) {
	cmd.Flags().DurationVar(into, "lock-timeout", 0, "wait this `DURATION`, such as 10m, for a lock that another run holds")
}

func registerParallel(cmd *cobra.Command, into *int) {
	cmd.Flags().IntVar(into, "parallel", defaultParallel, "work on at most `N` nodes at once")
	cmd.PreRun = func(*cobra.Command, []string) { tuneCollectorFor(*into) }
}

// completeNodes makes the shell complete the flags with the file's node names.
func (a *app) completeNodes(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		// Registering fails only for a flag that does not exist.
		_ = cmd.RegisterFlagCompletionFunc(flag, func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			return a.nodeNames(envPath(args)), cobra.ShellCompDirectiveNoFileComp
		})
	}
}

// nodeNames lists an environment's nodes, as far as it loads.
func (a *app) nodeNames(path string) []string {
	// Cobra parses the flags twice while completing, which repeats each tag.
	tags := map[string]bool{}
	for _, tag := range a.tags {
		tags[tag] = true
	}
	env, _ := graph.Load(path, graph.Options{Tags: slices.Sorted(maps.Keys(tags))})
	if env == nil {
		return nil
	}
	var names []string
	for _, node := range env.Nodes {
		names = append(names, node.Name)
	}
	slices.Sort(names)
	return names
}

func addCompletionExamples(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, err := root.Find([]string{"completion"})
	if err != nil {
		return
	}
	completion.Example = "  source <(orchestrate completion bash)"
	for _, shell := range completion.Commands() {
		shell.Example = "  orchestrate completion " + shell.Name()
	}
}
