// Package chaos_test kills orchestrate at random instants, and checks from outside
// that the next run converges. docs/state.md gives the method.
package chaos_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/sandbox"
	"github.com/orchestrate/orchestrate/test/tools"
)

var (
	kills        = flag.Int("kills", 6, "how many kills must hit a live process")
	environments = flag.Int("environments", 2, "how many environments run side by side; every second one keeps its state on S3")
	seed         = flag.Uint64("seed", 1, "decides the steps, and the instants as fractions of a run")
	build        = flag.Bool("build", false, "kill the binary that users get, and not this test's copy of the command")
)

// patience bounds a run that is not killed. Only a failure takes this long.
const patience = 5 * time.Minute

func TestMain(m *testing.M) { harness.Main(m) }

func TestEveryKilledRunConverges(t *testing.T) {
	cluster := harness.StartCluster(t, sandbox.Options{})
	harness.InstallKUDO(t, cluster)
	s3 := harness.StartS3(t)
	t.Run("the checks can fail", func(t *testing.T) { checksCanFail(t, newWorld(t, "planted", cluster)) })
	binary := "orchestrate"
	if *build {
		binary = harness.Binary(t)
	}
	began, score := time.Now(), &score{kills: map[step]int{}}
	var wg sync.WaitGroup
	for i := range *environments {
		e := newEnvironment(t, i, cluster, s3)
		e.binary, e.score = binary, score
		e.quota = (*kills + i) / *environments
		wg.Go(func() {
			if err := e.exercise(t.Context()); err != nil {
				t.Errorf("%s, seed %d: %v\n\nits last runs:\n%s", e.name, *seed, err, bytes.Join(e.transcript, nil))
			}
		})
	}
	wg.Wait()
	t.Logf("seed %d, %d environments, %s\n%s", *seed, *environments, time.Since(began).Round(time.Second), score)
}

// A step is what a run is asked to do.
type step string

const (
	create step = "up (create)"
	change step = "up (change)"
	down   step = "down"
)

type score struct {
	mu    sync.Mutex
	kills map[step]int
	// late counts kills that came after the run had ended, which are not in kills.
	late, converged int
}

func (s *score) add(update func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	update()
}

func (s *score) String() string {
	text, total := "", 0
	for _, step := range slices.Sorted(maps.Keys(s.kills)) {
		text += fmt.Sprintf("%4d kills in %s\n", s.kills[step], step)
		total += s.kills[step]
	}
	return text + fmt.Sprintf("%4d kills of a live process (%d more came too late)\n%4d runs after a kill converged", total, s.late, s.converged)
}

// An environment is one copy of testdata, with a world of its own.
type environment struct {
	*world
	binary, dir string
	env, tags   []string
	random      *rand.Rand
	score       *score
	// quota is how many kills are still to be made.
	quota    int
	revision int
	// lengths says how long each step takes when it is left alone.
	lengths    map[step]time.Duration
	transcript [][]byte
}

func newEnvironment(t *testing.T, i int, cluster *sandbox.Cluster, s3 *harness.S3Server) *environment {
	e := &environment{
		world:   newWorld(t, fmt.Sprint("chaos-", i), cluster),
		dir:     t.TempDir(),
		env:     append(harness.Environ(t, tools.Terraform, tools.Providers), s3.Env()...),
		random:  rand.New(rand.NewPCG(*seed, uint64(i))),
		lengths: map[step]time.Duration{},
	}
	e.tags = []string{"-t", "name=" + e.name, "-t", "world=" + e.things, "-t", "kubeconfig=" + cluster.Kubeconfig()}
	if i%2 == 1 {
		bucket, err := s3.NewBucket(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		e.tags = append(e.tags, "-t", "url=s3://"+bucket)
	}
	if err := os.CopyFS(e.dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	return e
}

// exercise goes round create, change and down: once to time them, and then with
// kills until the quota is met.
func (e *environment) exercise(ctx context.Context) error {
	for round := 0; round == 0 || e.quota > 0; round++ {
		for _, s := range []step{create, change, down} {
			e.revision += 1 + e.random.IntN(2)
			var err error
			switch {
			case round == 0:
				e.lengths[s], err = e.converge(ctx, s)
			case e.quota > 0:
				err = e.disturb(ctx, s)
			case s == down:
				_, err = e.converge(ctx, s)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// disturb kills a step, and sometimes the run that recovers from that. Then it
// lets a run finish, which one time in four goes the other way first.
func (e *environment) disturb(ctx context.Context, s step) error {
	before := e.quota
	// The last two kills are left for other steps, so that three cover them all.
	for again := true; again; again = e.random.IntN(2) == 0 && e.quota > 2 {
		killed, length, err := e.run(ctx, s, time.Duration(e.random.Float64()*float64(e.lengths[s])))
		if err != nil {
			return err
		}
		if err := e.checkNoDuplicates(ctx, s); err != nil {
			return err
		}
		if !killed {
			if e.quota == before {
				e.lengths[s] = length // The machine has become less busy.
			}
			e.score.add(func() { e.score.late++ })
			break
		}
		e.quota--
		e.score.add(func() { e.score.kills[s]++ })
	}
	steps := []step{s}
	if e.random.IntN(4) == 0 {
		steps = []step{map[step]step{create: down, change: down, down: create}[s], s}
	}
	for _, next := range steps {
		if _, err := e.converge(ctx, next); err != nil {
			return err
		}
	}
	if e.quota < before {
		e.score.add(func() { e.score.converged++ })
	}
	return nil
}

// converge runs a step to its end, checks the world, and returns how long the run took.
func (e *environment) converge(ctx context.Context, s step) (time.Duration, error) {
	killed, length, err := e.run(ctx, s, patience)
	switch {
	case err != nil:
		return 0, err
	case killed:
		return 0, fmt.Errorf("%s did not end in %s", s, patience)
	case s == down:
		return length, e.checkEmpty(ctx)
	}
	if err := e.checkUp(ctx, e.revision); err != nil {
		return 0, err
	}
	if out, err := e.command(ctx, "plan", "--detailed-exitcode").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("the plan after %s: %w\n%s", s, err, out)
	}
	return length, nil
}

func (e *environment) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, e.binary, slices.Concat(args, e.tags, []string{"-t", fmt.Sprint("revision=", e.revision)})...)
	cmd.Dir, cmd.Env = e.dir, e.env
	return cmd
}

// run sends SIGKILL after limit, and reports whether that is what ended the process.
func (e *environment) run(ctx context.Context, s step, limit time.Duration) (killed bool, length time.Duration, err error) {
	cmd := e.command(ctx, "up", "--yes", "--prune")
	if s == down {
		cmd = e.command(ctx, "down", "--yes")
	}
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Start(); err != nil {
		return false, 0, err
	}
	began := time.Now()
	timer := time.AfterFunc(limit, func() { _ = cmd.Process.Kill() })
	err = cmd.Wait()
	timer.Stop()
	length = time.Since(began)

	const kept = 6
	entry := fmt.Appendf(nil, "--- %s at revision %d: %s after %s\n%s", s, e.revision, cmd.ProcessState, length, &out)
	e.transcript = append(e.transcript[max(0, len(e.transcript)+1-kept):], entry)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		return true, length, nil
	}
	if err != nil {
		err = fmt.Errorf("%s failed: %w", s, err)
	}
	return false, length, err
}
