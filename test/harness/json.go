package harness

import (
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

// lookup applies a gjson path to a file. A path that starts with ".." reads the
// file as one value a line.
func lookup(ts *testscript.TestScript, file, path string) gjson.Result {
	text := ts.ReadFile(file)
	if strings.HasPrefix(path, "..") {
		jsonLines(ts, file)
	} else if !gjson.Valid(text) {
		ts.Fatalf("%s is not JSON:\n%s", file, text)
	}
	return gjson.Get(text, path)
}

func jsonLines(ts *testscript.TestScript, file string) []gjson.Result {
	var values []gjson.Result
	for line := range strings.Lines(ts.ReadFile(file)) {
		if !gjson.Valid(line) {
			ts.Fatalf("%s has a line that is not JSON: %s", file, line)
		}
		values = append(values, gjson.Parse(line))
	}
	if len(values) == 0 {
		ts.Fatalf("%s is empty", file)
	}
	return values
}

// plain returns a string as it is, and anything else as compact JSON.
func plain(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Get("@ugly").Raw
}

func checkJSON(ts *testscript.TestScript, neg bool, args []string) {
	match := len(args) == 4 && args[0] == "-match"
	if match {
		args = args[1:]
	}
	usage(ts, len(args) == 2 || len(args) == 3, "[!] json [-match] FILE PATH [VALUE]")
	file, path := args[0], args[1]
	value := lookup(ts, file, path)
	if len(args) == 2 && neg {
		if value.Exists() {
			ts.Fatalf("%s is %s, want it absent", path, value.Raw)
		}
		return
	}
	// Even a negated comparison needs the field, or a misspelt path would pass.
	if !value.Exists() {
		ts.Fatalf("%s has no %s:\n%s", file, path, ts.ReadFile(file))
	}
	if len(args) == 2 {
		return
	}
	got, want := plain(value), args[2]
	same := got == want
	if match {
		same = compile(ts, want).MatchString(got)
	}
	switch {
	case same && neg:
		ts.Fatalf("%s is %s, want anything else", path, got)
	case !same && !neg:
		ts.Fatalf("%s is %s, want %s", path, got, want)
	}
}

// events reads the output of "up --json" as NODE:EVENT words.
func events(ts *testscript.TestScript, file string) []string {
	var words []string
	for _, line := range jsonLines(ts, file) {
		words = append(words, line.Get("node").String()+":"+line.Get("event").String())
	}
	return words
}

// find returns the first index of NODE:EVENT, where NODE may be "*", or -1.
func find(ts *testscript.TestScript, events []string, want string) int {
	usage(ts, strings.Contains(want, ":"), "an event is written NODE:EVENT")
	return slices.IndexFunc(events, func(got string) bool {
		return got == want || strings.HasPrefix(want, "*:") && strings.HasSuffix(got, want[1:])
	})
}

func event(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, len(args) >= 2, "[!] event FILE NODE:EVENT...")
	all := events(ts, args[0])
	for _, want := range args[1:] {
		switch found := find(ts, all, want) >= 0; {
		case found && neg:
			ts.Fatalf("unexpected %s in %v", want, all)
		case !found && !neg:
			ts.Fatalf("no %s in %v", want, all)
		}
	}
}

// order compares first occurrences, so that an early event cannot hide behind a
// later one of the same name.
func order(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) >= 3, "order FILE NODE:EVENT NODE:EVENT...")
	all := events(ts, args[0])
	last := -1
	for i, want := range args[1:] {
		at := find(ts, all, want)
		if at < 0 {
			ts.Fatalf("no %s in %v", want, all)
		}
		if at <= last {
			ts.Fatalf("%s came before %s in %v", want, args[i], all)
		}
		last = at
	}
}
