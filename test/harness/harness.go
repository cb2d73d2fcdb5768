// Package harness runs script tests of orchestrate against real programs.
// docs/testing.md lists the commands and variables that scripts get.
package harness

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/internal/cli"
	"github.com/orchestrate/orchestrate/test/sandbox"
	"github.com/orchestrate/orchestrate/test/tools"
)

// Main is the TestMain of a package of scripts. It puts the test binary on PATH
// as orchestrate, and under the names of any other programs given.
func Main(m *testing.M, programs ...map[string]func()) {
	all := map[string]func(){"orchestrate": cli.Main}
	for _, more := range programs {
		maps.Copy(all, more)
	}
	if os.Getenv("GORACE") == "" {
		// The race detector otherwise sleeps for a second at each exit.
		_ = os.Setenv("GORACE", "atexit_sleep_ms=0")
	}
	testscript.Main(m, all)
}

// A Need is something that scripts run against.
type Need int

const (
	// Terraform puts terraform on PATH, with the archive, random, local and tls providers.
	Terraform Need = iota + 1
	// Tofu does the same for tofu.
	Tofu
	// S3 gives each script an empty $BUCKET on a shared moto server, and AWS
	// variables that lead there.
	S3
	// Cluster gives each script its own $NAMESPACE in a shared cluster, reached
	// through the file $WORK/kubeconfig.
	Cluster
	// KUDO is Cluster, with KUDO installed.
	KUDO
)

// A Command is a script command.
type Command = func(ts *testscript.TestScript, neg bool, args []string)

// Options say what scripts need beyond the orchestrate command.
type Options struct {
	// Needs are shared by the scripts of one Run. With -short, scripts that have
	// any, or any Tools, are skipped.
	Needs []Need
	// Tools are further programs for PATH.
	Tools []tools.Tool
	// Commands are added to the harness's, and win over them.
	Commands map[string]Command
	// Setup runs before each script, after the harness's own set-up.
	Setup func(*testscript.Env) error
	// Condition decides [name] conditions that testscript does not know.
	Condition func(name string) (bool, error)
}

func (o Options) needs(need Need) bool { return slices.Contains(o.Needs, need) }

func (o Options) tools() []tools.Tool {
	all := slices.Clone(o.Tools)
	if o.needs(Terraform) {
		all = append(all, tools.Terraform, tools.Providers)
	}
	if o.needs(Tofu) {
		all = append(all, tools.Tofu, tools.Providers)
	}
	if o.needs(Cluster) || o.needs(KUDO) {
		all = append(all, tools.Kubectl)
	}
	return all
}

// Run runs the scripts in dir as parallel subtests. With UPDATE_SCRIPTS=1, a
// failing cmp rewrites the expected file in its script.
func Run(t *testing.T, dir string, options Options) {
	t.Helper()
	if len(options.Needs)+len(options.Tools) > 0 {
		SkipIfShort(t)
	}
	var shared *sandbox.Cluster
	if options.needs(Cluster) || options.needs(KUDO) {
		shared = StartCluster(t, sandbox.Options{})
	}
	if options.needs(KUDO) {
		InstallKUDO(t, shared)
	}
	setups := []func(*testscript.Env) error{isolate(t, Tools(t, options.tools()...)), clusterSetup(shared)}
	if options.needs(S3) {
		setups = append(setups, StartS3(t).setup)
	}
	if options.Setup != nil {
		setups = append(setups, options.Setup)
	}
	commands := basicCommands()
	maps.Copy(commands, options.Commands)
	deadline, _ := t.Deadline()
	testscript.RunT(scriptT{t}, testscript.Params{
		Dir:                dir,
		Cmds:               commands,
		Condition:          options.Condition,
		Deadline:           deadline,
		RequireUniqueNames: true,
		UpdateScripts:      os.Getenv("UPDATE_SCRIPTS") != "",
		Setup: func(env *testscript.Env) error {
			for _, setup := range setups {
				if err := setup(env); err != nil {
					return err
				}
			}
			return nil
		},
	})
}

// scriptT lets commands reach their script's own *testing.T.
type scriptT struct{ *testing.T }

func (t scriptT) Run(name string, f func(testscript.T)) {
	t.T.Run(name, func(t *testing.T) { f(scriptT{t}) })
}

func (scriptT) Verbose() bool { return testing.Verbose() }

// isolate gives a script a home and a cache of its own. testscript passes on
// none of the user's variables, so there are no credentials to remove.
func isolate(t *testing.T, set *tools.Set) func(*testscript.Env) error {
	checkout := Checkout(t)
	return func(env *testscript.Env) error {
		home := filepath.Join(env.WorkDir, ".home")
		env.Setenv("HOME", home)
		env.Setenv("ORCHESTRATE_CACHE_DIR", filepath.Join(env.WorkDir, ".cache"))
		env.Setenv("CHECKOUT", checkout)
		// Scripts start thousands of short-lived Go programs, which need not collect much.
		env.Setenv("GOGC", "400")
		setenv(env, set.Env())
		return os.MkdirAll(home, 0o700)
	}
}

func setenv(env *testscript.Env, pairs []string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env.Setenv(name, value)
	}
}

// SkipIfShort skips a test that needs servers or tools when -short is given.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the sandbox")
	}
}

// Tools finds or installs programs, or fails the test.
func Tools(t testing.TB, wanted ...tools.Tool) *tools.Set {
	t.Helper()
	set, err := tools.Ensure(t.Context(), os.Stderr, wanted...)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// Environ returns the environment that a script would get, for Go tests that
// run programs themselves: the tools, a new home and cache, and no credentials.
func Environ(t testing.TB, wanted ...tools.Tool) []string {
	t.Helper()
	return append(Tools(t, wanted...).Env(),
		"HOME="+t.TempDir(),
		"TMPDIR="+t.TempDir(),
		"ORCHESTRATE_CACHE_DIR="+t.TempDir(),
		"GORACE="+os.Getenv("GORACE"),
	)
}

// Checkout returns the root of the repository.
func Checkout(t testing.TB) string {
	t.Helper()
	dir, err := tools.Checkout()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Binary builds orchestrate as "make build" does, and returns its path. That takes
// seconds; after Main, the test binary is already on PATH as orchestrate.
func Binary(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "orchestrate")
	cmd := exec.CommandContext(t.Context(), "go", "build", "-tags=kustomize_disable_go_plugin_support", "-o", path, "./cmd/orchestrate")
	cmd.Dir = Checkout(t)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building orchestrate: %v\n%s", err, out)
	}
	return path
}
