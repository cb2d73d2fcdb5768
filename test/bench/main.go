// Bench measures orchestrate beside Terragrunt and bare Terraform, and prints a
// Markdown table of the results. Run it on a machine that is otherwise idle.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/orchestrate/orchestrate/test/tools"
)

// A bench holds the settings of one run, and its results so far.
type bench struct {
	binary                                                      string
	aws, nodes, releases, large, chain, jobs, parallel, repeats int
	sizes                                                       []int

	dir string
	set *tools.Set
	log io.Writer
	// env is added to every command's.
	env []string
	report
}

// A group is some rows that share their set-up.
type group struct {
	name    string
	measure func(*bench, context.Context) error
}

func groups() []group {
	return []group{
		{"aws", (*bench).providerRows},
		{"terraform", (*bench).terraformRows},
		{"history", (*bench).historyRow},
		{"helm", (*bench).helmRow},
		{"kudo", (*bench).kudoRows},
		{"graph", (*bench).graphRow},
		{"cpu", (*bench).cpuRows},
		{"jobs", (*bench).jobsRow},
		{"scale", (*bench).scaleRows},
		{"version", (*bench).versionRow},
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	b := &bench{log: stderr}
	chosen, err := b.parse(args)
	if err != nil {
		return err
	}
	if b.set, err = tools.Ensure(ctx, stderr, tools.Terraform, tools.Terragrunt); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "bench-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.dir) }()

	for _, g := range chosen {
		b.say("measuring %s", g.name)
		if err = g.measure(b, ctx); err != nil {
			err = fmt.Errorf("%s: %w", g.name, err)
			break
		}
	}
	// Rows that were measured before a failure are still worth having.
	if _, failed := io.WriteString(stdout, b.markdown(b.conditions(ctx))); failed != nil {
		return failed
	}
	return err
}

func (b *bench) parse(args []string) ([]group, error) {
	var names []string
	for _, g := range groups() {
		names = append(names, g.name)
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&b.binary, "binary", "bin/orchestrate", "the program to measure")
	rows := flags.String("rows", strings.Join(names, ","), "the groups of rows to measure")
	flags.IntVar(&b.aws, "aws", 9, "nodes in the aws rows")
	flags.IntVar(&b.nodes, "nodes", 50, "nodes in the terraform rows")
	flags.IntVar(&b.releases, "releases", 30, "releases in the helm row")
	flags.IntVar(&b.large, "large", 1000, "nodes in the graph and cpu rows")
	flags.IntVar(&b.chain, "chain", 20, "nodes in the kudo rows")
	flags.IntVar(&b.jobs, "jobs", 500, "Jobs in flight in the jobs row")
	sizes := flags.String("sizes", "100,1000,10000", "nodes in the scale rows")
	flags.IntVar(&b.parallel, "parallel", 4, "nodes at a time")
	flags.IntVar(&b.repeats, "repeats", 3, "runs of each timed command, of which the median counts")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	for text := range strings.SplitSeq(*sizes, ",") {
		size, err := strconv.Atoi(text)
		if err != nil {
			return nil, fmt.Errorf("-sizes: %w", err)
		}
		b.sizes = append(b.sizes, size)
	}
	if min(b.aws, b.nodes, b.releases, b.large, b.chain-1, b.jobs, b.parallel, b.repeats, slices.Min(b.sizes)) < 1 {
		return nil, fmt.Errorf("every number must be positive, and -chain at least 2: %v", args)
	}
	var chosen []group
	for name := range strings.SplitSeq(*rows, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("-rows: %q is not one of %s", name, strings.Join(names, ", "))
		}
		chosen = append(chosen, groups()[i])
	}
	var err error
	b.binary, err = filepath.Abs(b.binary)
	return chosen, err
}

func (b *bench) say(format string, args ...any) { _, _ = fmt.Fprintf(b.log, format+"\n", args...) }
