package safety_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/test/harness"
)

// A script is what the commands remember about one script.
type script struct {
	// variables name the environment that start passes on.
	variables []string
	runs      map[string]*background
}

type scriptKey struct{}

type background struct {
	cmd  *exec.Cmd
	done chan struct{}
}

func usage(ts *testscript.TestScript, ok bool, text string) {
	if !ok {
		ts.Fatalf("usage: %s", text)
	}
}

// start runs orchestrate in the background, in a process group of its own as a
// shell would, writing to $WORK/NAME.out and NAME.err, or with -closed to pipes
// that nobody reads. It sets $PID.
func start(ts *testscript.TestScript, neg bool, args []string) {
	closed := len(args) > 0 && args[0] == "-closed"
	if closed {
		args = args[1:]
	}
	usage(ts, !neg && len(args) > 1, "start [-closed] NAME ARG...")
	s, name := ts.Value(scriptKey{}).(*script), args[0]
	cmd := exec.CommandContext(context.Background(), "orchestrate", args[1:]...)
	cmd.Dir, cmd.SysProcAttr = ts.MkAbs("."), &syscall.SysProcAttr{Setpgid: true}
	for _, variable := range s.variables {
		cmd.Env = append(cmd.Env, variable+"="+ts.Getenv(variable))
	}
	stdout, stderr := output(ts, name+".out", closed), output(ts, name+".err", closed)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	ts.Check(errors.Join(cmd.Start(), stdout.Close(), stderr.Close()))
	run := &background{cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // finish looks at the status.
		close(run.done)
	}()
	ts.Defer(func() { _ = cmd.Process.Kill() })
	s.runs[name] = run
	ts.Setenv("PID", strconv.Itoa(cmd.Process.Pid))
}

func output(ts *testscript.TestScript, name string, closed bool) *os.File {
	if closed {
		r, w, err := os.Pipe()
		ts.Check(errors.Join(err, r.Close()))
		return w
	}
	file, err := os.Create(filepath.Join(ts.Getenv("WORK"), name))
	ts.Check(err)
	return file
}

func started(ts *testscript.TestScript, name string) *background {
	run := ts.Value(scriptKey{}).(*script).runs[name]
	if run == nil {
		ts.Fatalf("%s was not started", name)
	}
	return run
}

// signal sends to the whole group, as a terminal or a CI runner does.
func signal(ts *testscript.TestScript, neg bool, args []string) {
	signals := map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}
	usage(ts, !neg && len(args) == 2 && signals[args[1]] != 0, "signal NAME INT|TERM|KILL")
	run := started(ts, args[0])
	select {
	case <-run.done:
		ts.Fatalf("%s has already ended: %s", args[0], run.cmd.ProcessState)
	default:
		ts.Check(syscall.Kill(-run.cmd.Process.Pid, signals[args[1]]))
	}
}

// finish waits for a run and checks its exit code, which is -1 after a kill.
func finish(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "finish NAME CODE")
	run := started(ts, args[0])
	select {
	case <-run.done:
	case <-time.After(3 * time.Minute):
		ts.Fatalf("%s did not end", args[0])
	}
	stderr, _ := os.ReadFile(filepath.Join(ts.Getenv("WORK"), args[0]+".err"))
	if ts.Logf("%s", stderr); strconv.Itoa(run.cmd.ProcessState.ExitCode()) != args[1] {
		ts.Fatalf("%s ended with %s, want code %s", args[0], run.cmd.ProcessState, args[1])
	}
}

// ledger checks what was done to things since it was last called, in order unless
// -sorted is given. Each argument is VERB-NAME.
func ledger(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg, "ledger [-sorted] [VERB-NAME...]")
	path := filepath.Join(ts.Getenv("WORK"), "ledger")
	content, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		ts.Check(errors.Join(err, os.Remove(path)))
	}
	got := strings.Fields(strings.ReplaceAll(string(content), " ", "-"))
	if len(args) > 0 && args[0] == "-sorted" {
		args = args[1:]
		slices.Sort(got)
	}
	if !slices.Equal(got, args) {
		ts.Fatalf("the ledger has %v, want %v", got, args)
	}
}

// eachFile visits the regular files at or below the paths, of which there must be some.
func eachFile(ts *testscript.TestScript, paths []string, visit func(path string, mode fs.FileMode)) {
	for _, root := range paths {
		seen := false
		ts.Check(filepath.Walk(ts.MkAbs(root), func(path string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode().IsRegular() {
				seen = true
				visit(path, info.Mode())
			}
			return err
		}))
		if !seen {
			ts.Fatalf("%s holds no file", root)
		}
	}
}

// nowhere fails if a file holds the text. Negated, it fails if none does.
func nowhere(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, len(args) > 1, "[!] nowhere TEXT PATH...")
	var found []string
	eachFile(ts, args[1:], func(path string, _ fs.FileMode) {
		content, err := os.ReadFile(path)
		if ts.Check(err); bytes.Contains(content, []byte(args[0])) {
			found = append(found, path)
		}
	})
	if neg == (len(found) == 0) {
		ts.Fatalf("%q is in %v", args[0], found)
	}
}

// private fails if a file that holds the text has a mode wider than 0600.
func private(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 1, "private TEXT PATH...")
	eachFile(ts, args[1:], func(path string, mode fs.FileMode) {
		if mode.Perm()&0o077 != 0 && strings.Contains(ts.ReadFile(path), args[0]) {
			ts.Fatalf("%s holds %q and has mode %v", path, args[0], mode)
		}
	})
}

func touch(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, "touch FILE...")
	for _, name := range args {
		ts.Check(os.WriteFile(ts.MkAbs(name), nil, 0o600))
	}
}

// s3 prints an object of the script's bucket, or without a key its listing.
func s3(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) <= 1, "s3 [KEY]")
	url := strings.Join(append([]string{ts.Getenv("AWS_ENDPOINT_URL"), ts.Getenv("BUCKET")}, args...), "/")
	answer, err := harness.CallS3(context.Background(), http.MethodGet, url, "")
	ts.Check(err)
	_, err = io.WriteString(ts.Stdout(), answer)
	ts.Check(err)
}
