package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/sandbox"
	"github.com/orchestrate/orchestrate/test/tools"
)

// Each Job's script says that it has begun, and waits for a lock that the benchmark holds until all have.
const jobsEnv = `import "list"
name: "jobs"
state: url: "s3://%s"
nodes: first: {kind: "command", up: ["sh", "-c", #"echo '{"x": 1}' >$ORCHESTRATE_OUTPUTS"#]}
for i in list.Range(0, %d, 1) {
	nodes: "n\(i)": {
		kind: "command"
		up: ["sh", "-c", "touch $BENCH/begun/$ORCHESTRATE_NODE; exec flock --shared $BENCH/gate true"]
		inputs: x: nodes.first.outputs.x
		runner: {cluster: kubeconfig: %q, namespace: "default", image: %q}
	}
}
`

func (b *bench) jobsRow(ctx context.Context) error {
	if runtime.GOOS != "linux" {
		b.note("Jobs were not measured, because that needs Linux's /proc.")
		return nil
	}
	dir := filepath.Join(b.dir, "jobs")
	cluster, err := sandbox.Start(ctx, sandbox.Options{Dir: filepath.Join(b.dir, "jobs-cluster"), Log: b.log})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	store, err := harness.NewS3Server(ctx, b.dir)
	if err != nil {
		return err
	}
	defer store.Stop()
	bucket, err := store.NewBucket(ctx)
	image := cluster.HostImage("bench", append(tools.Offline(), "BENCH="+dir, "PATH="+filepath.Dir(b.binary)+":/usr/bin:/bin"))
	env := files{"env.cue": fmt.Sprintf(jobsEnv, bucket, b.jobs, cluster.Kubeconfig(), image)}
	if err := errors.Join(err, env.write(dir), os.Mkdir(filepath.Join(dir, "begun"), 0o700)); err != nil {
		return err
	}
	gate, err := proc.Acquire(ctx, filepath.Join(dir, "gate"), nil)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	gathered := make(chan error, 1)
	go func() {
		defer gate.Release()
		gathered <- awaitBegun(ctx, filepath.Join(dir, "begun"), b.jobs)
	}()
	up := b.command(ctx, dir, b.binary, "up", "--yes", "--parallel", strconv.Itoa(b.jobs))
	up.Env = append(up.Env, store.Env()...)
	used, err := up.ownCPU()
	if err == nil {
		err = <-gathered
	}
	if err == nil {
		b.add(row{
			work: fmt.Sprintf("Our own CPU time per node, and memory in all, with %d Jobs in flight", b.jobs),
			ours: fmt.Sprintf("%s; %d MB", brief(used/time.Duration(b.jobs)), up.peakMemory()/1e6),
		})
	}
	return err
}

// awaitBegun returns once dir has a file for each Job. It gives up in the end, since a node that
// has failed never makes one.
func awaitBegun(ctx context.Context, dir string, jobs int) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	var begun []os.DirEntry
	for len(begun) < jobs {
		if !await.Sleep(ctx, time.Second) {
			return fmt.Errorf("only %d of %d Jobs were in flight at once", len(begun), jobs)
		}
		begun, _ = os.ReadDir(dir) // If it cannot be read, none has begun.
	}
	return nil
}
