package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A race holds each contender's times for one piece of work.
type race struct {
	work string
	// edit is set if a leaf is edited first.
	edit       bool
	ours       []string
	terragrunt string
	bare       [][]string

	oursTook, terragruntTook, bareTook sample
}

func firstUp(work string) *race {
	return &race{
		work: work,
		ours: []string{"up", "--yes"}, terragrunt: "apply", bare: [][]string{{"init"}, {"apply", "-auto-approve"}},
	}
}

func emptyPlan(work string) *race {
	plan := []string{"plan", "--detailed-exitcode"}
	return &race{work: work, ours: plan, terragrunt: "plan", bare: [][]string{plan}}
}

func leafEdit(work string) *race {
	return &race{work: work, edit: true, ours: []string{"up", "--yes", "--refresh=false"}, terragrunt: "apply"}
}

func (b *bench) terraformRows(ctx context.Context) error {
	w := plain(newGraph("layered", b.nodes))
	emptyUp := emptyPlan("No provider: `up` with no changes, full refresh")
	emptyUp.ours, emptyUp.terragrunt = []string{"up", "--yes"}, "apply"
	dir, err := b.compete(ctx, "plain", w, []*race{
		firstUp(fmt.Sprintf("No provider: first `up --yes`, %d layered nodes, %d at a time", b.nodes, b.parallel)),
		emptyPlan("No provider: `plan` with no changes, full refresh"),
		emptyUp,
		leafEdit("No provider: `up --refresh=false` after editing one leaf"),
	})
	if err != nil {
		return err
	}
	return b.otherProcessesRow(ctx, filepath.Join(dir, "ours"), w)
}

// compete lets the contenders take turns, so that a change in the machine's speed
// falls on all of them. It returns the last round's directory.
func (b *bench) compete(ctx context.Context, name string, w workload, races []*race) (dir string, err error) {
	for w.round = range b.repeats {
		dir = filepath.Join(b.dir, fmt.Sprintf("%s-%d", name, w.round))
		// No round profits from what an earlier one left in orchestrate's cache.
		if err := os.RemoveAll(b.cache()); err != nil {
			return "", err
		}
		for _, r := range races {
			if err := b.runRace(ctx, dir, w, r); err != nil {
				return "", err
			}
			b.say("  round %d: %s: %s against %s", w.round+1, r.work, brief(r.oursTook[w.round]), brief(r.terragruntTook[w.round]))
		}
		if err := b.checkTokens(ctx, dir, w.graph); err != nil {
			return "", err
		}
	}
	for _, r := range races {
		ours, theirs := r.oursTook.median(), r.terragruntTook.median()
		result := row{
			work: r.work, ours: fmt.Sprintf("%s (%.3f×)", brief(ours), ratio(ours, theirs)), rival: brief(theirs),
		}
		if r.bare != nil {
			result.bare = fmt.Sprintf("%s (%.3f×)", brief(r.bareTook.median()), ratio(r.bareTook.median(), theirs))
		}
		b.add(result)
	}
	return dir, nil
}

func (b *bench) runRace(ctx context.Context, dir string, w workload, r *race) error {
	note := ""
	if r.edit {
		note = "edited"
	}
	ours, theirs, bare := filepath.Join(dir, "ours"), filepath.Join(dir, "terragrunt"), filepath.Join(dir, "bare")
	if err := errors.Join(w.ours(note).write(ours), w.terragrunt(note).write(theirs), w.bare().write(bare)); err != nil {
		return err
	}
	terragrunt := b.command(ctx, theirs, b.set.Path("terragrunt"),
		"run", "--all", "--non-interactive", "--parallelism", strconv.Itoa(b.parallel), "--", r.terragrunt)
	return errors.Join(
		r.oursTook.time(b.ours(ctx, ours, r.ours...).run),
		r.terragruntTook.time(terragrunt.run),
		r.bareTook.time(func() error { return b.runBare(ctx, bare, w.graph, r.bare) }),
	)
}

// runBare makes the calls in each node's directory, in the graph's order.
func (b *bench) runBare(ctx context.Context, dir string, g graph, calls [][]string) error {
	slots, errs := make(chan struct{}, b.parallel), make([]error, len(g))
	done := make([]chan struct{}, len(g))
	var all sync.WaitGroup
	for i := range g {
		done[i] = make(chan struct{})
		all.Go(func() {
			defer close(done[i])
			for _, upstream := range g[i] {
				<-done[upstream]
			}
			slots <- struct{}{}
			defer func() { <-slots }()
			for _, args := range calls {
				errs[i] = errors.Join(errs[i], b.command(ctx, filepath.Join(dir, fmt.Sprintf("n%d", i)), b.set.Path("terraform"), args...).run())
			}
		})
	}
	all.Wait()
	return errors.Join(errs...)
}

// checkTokens shows that the contenders did the same work.
func (b *bench) checkTokens(ctx context.Context, dir string, g graph) error {
	leaf, want := fmt.Sprintf("n%d", len(g)-1), g.tokens()[len(g)-1]
	for _, c := range []*command{
		b.ours(ctx, filepath.Join(dir, "ours"), "output", "--get", leaf+".token"),
		b.command(ctx, filepath.Join(dir, "terragrunt", leaf), b.set.Path("terragrunt"), "output", "-raw", "token"),
		b.command(ctx, filepath.Join(dir, "bare", leaf), b.set.Path("terraform"), "output", "-raw", "token"),
	} {
		if err := c.run(); err != nil {
			return err
		}
		if !strings.Contains(c.output.String(), want) {
			return c.failed(fmt.Errorf("the last node's token is not %s", want))
		}
	}
	return nil
}

// otherProcessesRow edits the leaf once more, with a spy in front of Terraform.
func (b *bench) otherProcessesRow(ctx context.Context, dir string, w workload) error {
	up := b.ours(ctx, dir, "up", "--yes", "--refresh=false")
	calls := filepath.Join(b.dir, "calls")
	up.Env = append(up.Env, "CALLS="+calls, "REAL="+b.set.Path("terraform"))
	if err := errors.Join(w.ours("edited again").write(dir), up.withTerraform(`pwd >>"$CALLS"; exec "$REAL" "$@"`)); err != nil {
		return err
	}
	if err := up.run(); err != nil {
		return err
	}
	text, err := os.ReadFile(calls)
	if err != nil {
		return err
	}
	all := slices.Collect(strings.Lines(string(text)))
	others := slices.DeleteFunc(slices.Clone(all), func(line string) bool { return strings.Contains(line, fmt.Sprintf("/n%d/", len(w.graph)-1)) })
	b.add(row{
		work: "Processes for other nodes in that run", ours: fmt.Sprintf("%d (%d for the leaf)", len(others), len(all)-len(others)),
	})
	return nil
}
