package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/test/sandbox/process"
	"github.com/orchestrate/orchestrate/test/tools"
)

// patience bounds every wait. Only a failing test takes this long.
const patience = 3 * time.Minute

func basicCommands() map[string]Command {
	return map[string]Command{
		"capture":    capture,
		"cluster":    cluster,
		"copytree":   copytree,
		"event":      event,
		"eventually": eventually,
		"exits":      exits,
		"freeport":   freeport,
		"json":       checkJSON,
		"kubectl":    kubectl,
		"order":      order,
		"replace":    replace,
		"waitfile":   waitfile,
	}
}

func usage(ts *testscript.TestScript, ok bool, text string) {
	if !ok {
		ts.Fatalf("usage: %s", text)
	}
}

func compile(ts *testscript.TestScript, pattern string) *regexp.Regexp {
	re, err := regexp.Compile("(?m)" + pattern)
	ts.Check(err)
	return re
}

// poll calls try until it succeeds.
func poll(ts *testscript.TestScript, try func() error) {
	deadline := time.Now().Add(patience)
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, 500*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("after %s: %v", patience, err)
		}
		time.Sleep(delay)
	}
}

func exits(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) >= 2, "exits CODE PROGRAM [ARG...]")
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	err = execute(ts, args[1], args[2:])
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}

func eventually(ts *testscript.TestScript, neg bool, args []string) {
	pattern := ""
	if len(args) > 1 && args[0] == "-stdout" {
		pattern, args = args[1], args[2:]
	}
	usage(ts, !neg && len(args) > 0, "eventually [-stdout REGEXP] PROGRAM [ARG...]")
	re := compile(ts, pattern)
	poll(ts, func() error {
		if err := execute(ts, args[0], args[1:]); err != nil {
			return err
		}
		if !re.MatchString(ts.ReadFile("stdout")) {
			return fmt.Errorf("no match for %#q in stdout", pattern)
		}
		return nil
	})
}

func waitfile(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && (len(args) == 1 || len(args) == 2), "waitfile FILE [REGEXP]")
	re := compile(ts, strings.Join(args[1:], ""))
	poll(ts, func() error {
		text, err := os.ReadFile(ts.MkAbs(args[0]))
		if err == nil && !re.Match(text) {
			return fmt.Errorf("no match for %#q in %s:\n%s", re, args[0], text)
		}
		return err
	})
}

func replace(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 3, "replace FILE OLD NEW")
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s does not contain %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o644))
}

func copytree(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "copytree FROM TO")
	ts.Check(tools.CopySources(ts.MkAbs(args[0]), ts.MkAbs(args[1])))
}

func freeport(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 1, "freeport VAR")
	port, err := process.FreePort()
	ts.Check(err)
	ts.Setenv(args[0], strconv.Itoa(port))
}

func capture(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && (len(args) == 2 || len(args) == 3), "capture VAR FILE [JSON-PATH]")
	value := strings.TrimSpace(ts.ReadFile(args[1]))
	if len(args) == 3 {
		result := lookup(ts, args[1], args[2])
		if !result.Exists() {
			ts.Fatalf("%s has no %s", args[1], args[2])
		}
		value = plain(result)
	}
	ts.Setenv(args[0], value)
}
