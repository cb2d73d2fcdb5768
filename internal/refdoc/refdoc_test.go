package refdoc

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/orchestrate/orchestrate/schemas"
)

func TestTheReferenceIsCurrentAndExplainsEveryField(t *testing.T) {
	want, err := Pages(schemas.FS())
	if err != nil {
		t.Fatal(err)
	}
	paths, err := filepath.Glob("../../docs/reference/*")
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		got[filepath.Base(path)] = string(text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("docs/reference is stale; run `make docs` (-schemas +docs):\n%s", diff)
	}
	for name, page := range want {
		for line := range strings.Lines(page) {
			if strings.HasSuffix(line, "|  |\n") {
				t.Errorf("%s: the schema has no comment for %s", name, line)
			}
		}
	}
}

func TestAPageShowsTypesDefaultsAndNestedFields(t *testing.T) {
	pages, err := Pages(fstest.MapFS{"toy.cue": {Data: []byte(`
// A toy.
#Kinds: toy: {
	#Node
	timeout: *"5m" | _
	// Where.
	cluster!: #Cluster
	// One of a | b, in $HOME.
	mode: *"a" | "b"
	// How many.
	size: *1 | int & >0
	// The parts.
	parts?: [string]: #Part
	outputs: {
		// Its address.
		url: string
	}
}
#Part: {
	// Those inside.
	inner?: [...#Part]
}`)}})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"A toy.",
		"The default `timeout` is `\"5m\"`.",
		"| `cluster` | [cluster](cluster.md) | required | Where. |",
		"| `mode` | `\"a\"` or `\"b\"` | `\"a\"` | One of a \\| b, in \\$HOME. |",
		"| `size` | int, `>0` | `1` | How many. |",
		"| `parts` | map of struct |  | The parts. |",
		"| `parts.NAME.inner` | list of struct |  | Those inside. |",
		"| `url` | string | Its address. |",
	} {
		if !strings.Contains(pages["toy.md"], want) {
			t.Errorf("no %q in:\n%s", want, pages["toy.md"])
		}
	}
}
