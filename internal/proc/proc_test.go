package proc_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/orchestrate/orchestrate/internal/proc"
)

func shell(dir, script string) proc.Command {
	return proc.Command{Path: "sh", Args: []string{"-c", script}, Dir: dir}
}

func TestLinesArriveWholeWithTheExitCode(t *testing.T) {
	var stdout []string
	var stderr strings.Builder
	cmd := shell("", `printf 'a\r\n\n%0100000d\nlast' 0; echo "$WORD" >&2; exit 3`)
	cmd.Env = proc.Environ(map[string]string{"WORD": "oops"})
	cmd.Stdout = proc.Lines(func(line string) { stdout = append(stdout, line) })
	cmd.Stderr = &stderr
	if err := proc.Run(t.Context(), cmd); proc.ExitCode(err) != 3 {
		t.Errorf("got %v, want exit status 3", err)
	}
	if want := []string{"a", "", strings.Repeat("0", 100000), "last"}; !slices.Equal(stdout, want) {
		t.Errorf("stdout is %.20q", stdout)
	}
	if stderr.String() != "oops\n" {
		t.Errorf("stderr is %q", stderr.String())
	}
}

func TestChildIsInterruptedOnceAndAwaited(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var seen []string
	cmd := shell("", `trap 'echo interrupted; stop=1' INT; echo ready
		until [ "$stop" ]; do sleep 0.02; done; sleep 0.3; echo saved; exit 1`)
	cmd.Stdout = proc.Lines(func(line string) {
		seen = append(seen, line)
		cancel()
	})
	if err := proc.Run(ctx, cmd); !errors.Is(err, context.Canceled) || proc.ExitCode(err) != 1 {
		t.Errorf("got %v", err)
	}
	if want := []string{"ready", "interrupted", "saved"}; !slices.Equal(seen, want) {
		t.Errorf("got %q, want %q", seen, want)
	}
}

// The test runs itself as the parent, which its child kills.
func TestChildOutlivesUsAndTheNextRunWaits(t *testing.T) {
	if dir := os.Getenv("PROC_TEST_DIR"); dir != "" {
		cmd := shell(dir, `until grep -q " $$\$" lock; do sleep 0.02; done; kill -9 $PPID
			until [ -e proceed ]; do sleep 0.02; done; echo output && echo >finished`)
		cmd.Stdout = os.Stdout
		cmd.Lock, _ = proc.Acquire(t.Context(), filepath.Join(dir, "lock"), nil)
		t.Fatal(proc.Run(t.Context(), cmd))
	}
	dir := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	parent := exec.CommandContext(ctx, os.Args[0], "-test.run="+t.Name())
	parent.Env = proc.Environ(map[string]string{"PROC_TEST_DIR": dir})
	if output, err := parent.CombinedOutput(); proc.ExitCode(err) != -1 {
		t.Fatalf("the parent was not killed: %v\n%s", err, output)
	}

	var step string
	lock, err := proc.Acquire(ctx, filepath.Join(dir, "lock"), func(s string) {
		step = s
		if err := os.WriteFile(filepath.Join(dir, "proceed"), nil, 0o600); err != nil {
			t.Error(err)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	lock.Release()
	if !strings.Contains(step, "left running by an earlier run") {
		t.Errorf("progress was %q", step)
	}
	if _, err := os.Stat(filepath.Join(dir, "finished")); err != nil {
		t.Errorf("the child did not finish first: %v", err)
	}
}

func TestWaitingForALockEndsWithTheContext(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	lock, err := proc.Acquire(t.Context(), path, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Release()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := proc.Acquire(ctx, path, func(string) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAliasMayLeadToAWrapperOfItsName(t *testing.T) {
	dir := t.TempDir()
	wrapper := filepath.Join(dir, "a wrapper")
	if err := os.WriteFile(wrapper, []byte("#!/bin/sh\n[ \"$1\" = wrapped ] && exit 1\nexec env echo wrapped \"$@\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	path, err := proc.Alias(filepath.Join(dir, "bin"), "echo", wrapper, os.Getenv("PATH"))
	if err != nil {
		t.Fatal(err)
	}
	got, err := exec.CommandContext(t.Context(), "env", "PATH="+path, "echo", "word").Output()
	if string(got) != "wrapped word\n" {
		t.Errorf("got %q, %v", got, err)
	}
}
