// Package chaos_test kills orchestrate at random instants, alone or with all that
// it has started, and checks from outside that the next run converges.
// docs/testing.md gives the method.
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
	environments = flag.Int("environments", 2,
		"how many environments run side by side; every second one keeps its state on S3")
	treeEvery = flag.Int("tree-every", 4, "kill the whole process tree in one of so many disturbed steps")
	seed      = flag.Uint64("seed", 1, "decides the steps, and the instants as fractions of a run")
	build     = flag.Bool("build", false, "kill the binary that users get, and not this test's copy of the command")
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
	// trees counts the kills of a whole tree, and withTerraform those that hit one.
	trees, withTerraform int
	// worst counts the kills of loseAThing, which are in no other count of kills.
	worst int
	// advised counts failed runs whose advice was followed, and untracked the things
	// that Terraform did not know it had made.
	advised, untracked int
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
	return text +
		fmt.Sprintf("%4d kills of a live process (%d more came too late)\n", total, s.late) +
		fmt.Sprintf("%4d of them of the whole tree, %d with a Terraform in it\n", s.trees, s.withTerraform) +
		fmt.Sprintf("%4d more kills of the whole tree, between making a thing and storing that\n", s.worst) +
		fmt.Sprintf("%4d runs after a kill of a tree failed with advice, which was followed\n", s.advised) +
		fmt.Sprintf("%4d things were in no Terraform state, each with a warning\n", s.untracked) +
		fmt.Sprintf("%4d runs after a kill converged", s.converged)
}

// An environment is one copy of testdata, with a world of its own.
type environment struct {
	*world
	binary, dir string
	env, tags   []string
	random      *rand.Rand
	score       *score
	s3          *harness.S3Server
	onS3        bool
	// quota is how many kills are still to be made.
	quota    int
	revision int
	// disturbed counts steps, from another number in each environment.
	disturbed int
	// damage is set from a kill of the whole tree until a run has finished.
	damage *damage
	// lengths says how long each step takes when it is left alone.
	lengths    map[step]time.Duration
	transcript [][]byte
}

func newEnvironment(t *testing.T, i int, cluster *sandbox.Cluster, s3 *harness.S3Server) *environment {
	e := &environment{
		world:     newWorld(t, fmt.Sprint("chaos-", i), cluster),
		dir:       t.TempDir(),
		env:       append(harness.Environ(t, tools.Terraform, tools.Providers), s3.Env()...),
		random:    rand.New(rand.NewPCG(*seed, uint64(i))),
		lengths:   map[step]time.Duration{},
		s3:        s3,
		disturbed: i + 1,
	}
	e.tags = []string{"-t", "name=" + e.name, "-t", "world=" + e.things, "-t", "kubeconfig=" + cluster.Kubeconfig()}
	if e.onS3 = i%2 == 1; e.onS3 {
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
// kills until the quota is met. With state on S3 it ends with the worst case.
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
	if !e.onS3 {
		return nil
	}
	if err := e.loseAThing(ctx, down); err != nil {
		return err
	}
	return e.loseAThing(ctx, create)
}

// disturb kills a step. Then it lets a run finish, which one time in four goes the
// other way first.
func (e *environment) disturb(ctx context.Context, s step) error {
	before, kill := e.quota, e.killOrchestrate
	if e.disturbed++; e.disturbed%*treeEvery == 0 {
		kill = e.killEverything
	}
	if err := kill(ctx, s); err != nil {
		return err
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

// interrupt runs a step and calls kill at a random instant, if the run lasts that long.
func (e *environment) interrupt(ctx context.Context, s step, first bool, kill func(*os.Process)) (bool, error) {
	r, err := e.run(ctx, s, time.Duration(e.random.Float64()*float64(e.lengths[s])), kill)
	switch {
	case err != nil:
	case r.killed:
		e.quota--
		e.score.add(func() { e.score.kills[s]++ })
	default:
		if first {
			e.lengths[s] = r.length // The machine has become less busy.
		}
		e.score.add(func() { e.score.late++ })
	}
	return r.killed, err
}

func killAlone(p *os.Process) { _ = p.Kill() }

// killOrchestrate sometimes kills the run that recovers too.
func (e *environment) killOrchestrate(ctx context.Context, s step) error {
	for first := true; ; first = false {
		killed, err := e.interrupt(ctx, s, first, killAlone)
		if err == nil {
			err = e.checkNoDuplicates(ctx, s)
		}
		// The last two kills are left for other steps, so that three cover them all.
		if err != nil || !killed || e.random.IntN(2) == 0 || e.quota <= 2 {
			return err
		}
	}
}

func (e *environment) killEverything(ctx context.Context, s step) error {
	before, err := e.files()
	if err != nil {
		return err
	}
	var tree []child
	killed, err := e.interrupt(ctx, s, true, func(p *os.Process) { tree = killTree(p) })
	if s == down {
		clear(e.identities)
	}
	if err != nil || !killed {
		return err
	}
	e.damage, err = e.assess(tree, before)
	e.score.add(func() {
		e.score.trees++
		e.score.withTerraform += min(len(e.damage.nodes), 1)
	})
	return err
}

// finish runs a step to its end. Only after a Terraform was killed may a run fail,
// once for each that was, and it must then say what to do.
func (e *environment) finish(ctx context.Context, s step) (time.Duration, error) {
	for failures := 0; ; failures++ {
		r, err := e.run(ctx, s, patience, killAlone)
		if r.killed {
			return 0, fmt.Errorf("%s did not end in %s", s, patience)
		}
		if e.damage == nil {
			return r.length, err
		}
		if e.damage.said += r.output; err == nil || failures == len(e.damage.nodes) {
			return r.length, err
		}
		if followed, followErr := e.follow(ctx, r.output); !followed {
			return 0, errors.Join(fmt.Errorf("%w, with no advice that could be followed", err), followErr)
		}
		e.score.add(func() { e.score.advised++ })
	}
}

// converge finishes a step, checks the world, and returns how long the run took.
func (e *environment) converge(ctx context.Context, s step) (time.Duration, error) {
	length, err := e.finish(ctx, s)
	if err == nil && e.damage != nil {
		err = e.removeUntracked(e.damage, s)
		e.score.add(func() { e.score.untracked += e.damage.untracked })
		e.damage = nil
	}
	switch {
	case err != nil:
		return 0, err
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
	cmd := exec.CommandContext(ctx, e.binary,
		slices.Concat(args, e.tags, []string{"-t", fmt.Sprint("revision=", e.revision)})...)
	cmd.Dir, cmd.Env = e.dir, e.env
	return cmd
}

// A result is how a run ended.
type result struct {
	killed bool
	length time.Duration
	output string
}

// run calls kill after limit. A run that dies of it has not failed.
func (e *environment) run(ctx context.Context, s step, limit time.Duration, kill func(*os.Process)) (result, error) {
	cmd := e.command(ctx, "up", "--yes", "--prune")
	if s == down {
		cmd = e.command(ctx, "down", "--yes")
	}
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Start(); err != nil {
		return result{}, err
	}
	began, done := time.Now(), make(chan struct{})
	timer := time.AfterFunc(limit, func() { kill(cmd.Process); close(done) })
	err := cmd.Wait()
	if !timer.Stop() {
		<-done
	}
	r := result{length: time.Since(began), output: out.String()}

	const kept = 6
	entry := fmt.Appendf(nil, "--- %s at revision %d: %s after %s\n%s", s, e.revision, cmd.ProcessState, r.length, &out)
	e.transcript = append(e.transcript[max(0, len(e.transcript)+1-kept):], entry)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		r.killed = exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	}
	if err != nil && !r.killed {
		return r, fmt.Errorf("%s failed: %w", s, err)
	}
	return r, nil
}
