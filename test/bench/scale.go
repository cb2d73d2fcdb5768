package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

func (b *bench) versionRow(ctx context.Context) error {
	took, err := repeat(5*b.repeats, func() *command { return b.ours(ctx, b.dir, "version") })
	if err == nil {
		b.add(row{work: "`orchestrate version`", ours: brief(took)})
	}
	return err
}

func (b *bench) graphRow(ctx context.Context) error {
	g, ourDir, theirDir := newGraph("layered", b.large), filepath.Join(b.dir, "graph-ours"), filepath.Join(b.dir, "graph-terragrunt")
	if err := errors.Join(plain(g).ours("").write(ourDir), plain(g).terragrunt("").write(theirDir)); err != nil {
		return err
	}
	ours, err := repeat(b.repeats, func() *command { return b.ours(ctx, ourDir, "graph", "--format", "json") })
	if err != nil {
		return err
	}
	theirs, err := repeat(b.repeats, func() *command { return b.command(ctx, theirDir, b.set.Path("terragrunt"), "dag", "graph") })
	if err != nil {
		return err
	}
	b.add(row{
		work: fmt.Sprintf("`graph --format json`, %d layered nodes", b.large), ours: fmt.Sprintf("%s (%.3f×)", brief(ours), ratio(ours, theirs)),
		rival: brief(theirs),
	})
	return nil
}

func (b *bench) cpuRows(ctx context.Context) error {
	if runtime.GOOS != "linux" {
		b.note("Our own CPU time was not measured, because that needs Linux's /proc.")
		return nil
	}
	for _, shape := range shapes() {
		dir := filepath.Join(b.dir, "cpu-"+shape)
		if err := plain(newGraph(shape, b.large)).ours("").write(dir); err != nil {
			return err
		}
		used, err := b.ours(ctx, dir, "up", "--yes").ownCPU()
		if err != nil {
			return err
		}
		each := used / time.Duration(b.large)
		b.add(row{
			work: fmt.Sprintf("Our own CPU time per node, first `up` of %d (%s)", b.large, shape), ours: brief(each),
		})
	}
	b.note("CPU time is user and system time without Terraform's, from one run of each shape.")
	return nil
}

// standIn answers as Terraform would for a module that is already applied.
const standIn = `for arg; do case $arg in -state=*) state=${arg#-state=};; esac; done
[ "$1" = plan ] && mkdir -p "${state%/*}" && echo '{"version": 4, "lineage": "'"$state"'", "serial": 1,
"outputs": {"token": {"value": "0123456789012345678901234567890123456789"}},
"resources": [{"mode": "managed", "type": "terraform_data", "name": "this", "instances": [{}]}]}' >"$state"
`

func (b *bench) scaleRows(ctx context.Context) error {
	for _, size := range b.sizes {
		b.say("  recording %d nodes", size)
		up := b.ours(ctx, b.scaleDir(size), "up", "--yes")
		if err := errors.Join(plain(newGraph("layered", size)).ours("").write(up.Dir), up.withTerraform(standIn)); err != nil {
			return err
		}
		if err := up.run(); err != nil {
			return err
		}
	}
	for _, args := range [][]string{{"validate"}, {"graph", "--format", "json"}, {"plan", "--refresh=false", "--detailed-exitcode"}} {
		if err := b.scaleRow(ctx, args); err != nil {
			return err
		}
	}
	b.note("The scale rows start no Terraform. Their state was recorded beforehand, untimed, with a script in Terraform's place.")
	return nil
}

func (b *bench) scaleDir(size int) string { return filepath.Join(b.dir, fmt.Sprintf("scale-%d", size)) }

// scaleRow lets the sizes take turns, so that a change in the machine's speed
// falls on all of them.
func (b *bench) scaleRow(ctx context.Context, args []string) error {
	runs := make([]sample, len(b.sizes))
	var peak int64
	for range b.repeats {
		for i, size := range b.sizes {
			c := b.ours(ctx, b.scaleDir(size), args...)
			c.Env = append(c.Env, "PATH=") // A run that wanted Terraform would fail.
			if err := runs[i].time(c.run); err != nil {
				return err
			}
			peak = max(peak, c.peakMemory())
		}
	}
	var sizes, times []string
	var worst float64
	for i, size := range b.sizes {
		if i > 0 && size > b.sizes[i-1] {
			tenfolds := math.Log10(float64(size) / float64(b.sizes[i-1]))
			worst = max(worst, math.Pow(ratio(runs[i].median(), runs[i-1].median()), 1/tenfolds))
		}
		sizes, times = append(sizes, fmt.Sprint(size)), append(times, brief(runs[i].median()))
	}
	b.add(row{
		work: fmt.Sprintf("`%s` at %s layered nodes", strings.TrimSuffix(strings.Join(args, " "), " --detailed-exitcode"), strings.Join(sizes, ", ")),
		ours: fmt.Sprintf("%s; worst step %.1f×; %d MB", strings.Join(times, ", "), worst, peak/1e6),
	})
	return nil
}
