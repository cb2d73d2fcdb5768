package migrate

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/format"
	"github.com/google/go-cmp/cmp"

	"github.com/orchestrate/orchestrate/internal/data"
)

// A drawer draws values, each with the plain data that it has to evaluate to.
type drawer struct {
	*rand.Rand
	tag  *Tag
	unit string
}

func (d drawer) pick(options ...string) string { return options[d.IntN(len(options))] }

func (d drawer) text() string {
	var text strings.Builder
	for range d.IntN(5) {
		text.WriteString(d.pick("a", "\n", "\n", "\t", " ", "\r", `"`, `"""`, `\`, `\(x)`, `\#(`, "#", "${x}", "<PART>", "//", "é", "\x00", "\uFEFF", d.unit))
	}
	return text.String()
}

func (d drawer) value(depth int) (value, plain any) {
	switch kind := d.IntN(5 + 3*min(depth, 1)); kind {
	case 0:
		value = []any{nil, true, json.Number("-1.5"), json.Number("12345678901234567890")}[d.IntN(4)]
		return value, value
	case 1:
		before, after := d.text(), d.text()
		return Join(before, d.tag, after), before + "tag" + after
	case 2:
		text := d.text()
		return Compute("strings.ToLower($0)", Join(text, d.tag)), strings.ToLower(text) + "tag"
	case 3, 4:
		text := d.text()
		return text, text
	case 5:
		first, plainFirst := d.value(depth - 1)
		second, plainSecond := d.value(depth - 1)
		return []any{first, Named{d.text(), second}}, []any{plainFirst, plainSecond}
	}
	return d.fields(depth - 1)
}

func (d drawer) fields(depth int) (fields, plain map[string]any) {
	fields, plain = map[string]any{}, map[string]any{}
	for range d.IntN(5) {
		label := d.pick("a", "b", "settings", "strings", "nodes", "_unit", "#a", "a-b", "", "if", "null", "string", "1", "$0", "a\nb")
		fields[label], plain[label] = d.value(depth)
	}
	return fields, plain
}

// Whatever is shared, quoted or interpolated, CUE gives each node the data that it was drafted with.
func TestFileEvaluatesToTheDraft(t *testing.T) {
	for seed := range uint64(300) {
		want := map[string]any{}
		draft, err := Translate(Options{Out: t.TempDir(), Name: "drawn"}, func(d *Draft) error {
			tag := d.Tag(Tag{Name: "TAG", Value: "tag", Origin: "$TAG"})
			random := rand.New(rand.NewPCG(seed, 0))
			for i := range 1 + random.IntN(6) {
				// Nodes that draw from one stream differ only in their units.
				name, unit := []string{"nodes", "a-b", "c", "d", "e", "_f"}[i], fmt.Sprint("a/", i)
				vars, plain := drawer{rand.New(rand.NewPCG(seed, random.Uint64N(2))), tag, unit}.fields(2)
				d.Nodes = append(d.Nodes, &Node{Name: name, Unit: unit, Fields: map[string]any{"kind": "k", "vars": vars}})
				d.Note(Position{File: d.Out}, "%s", drawer{random, tag, unit}.text())
				want[name] = map[string]any{"kind": "k", "vars": plain}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		report, err := draft.Write()
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		text, _ := os.ReadFile(report.File)
		encoded, err := cuecontext.New().CompileBytes(text).LookupPath(cue.ParsePath("nodes")).MarshalJSON()
		var got map[string]any
		if err != nil || data.Unmarshal(encoded, &got) != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, text)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("seed %d: (-want +got)\n%s\n%s", seed, diff, text)
		}
		if again, _ := format.Source(text); string(again) != string(text) {
			t.Fatalf("seed %d: it is not formatted:\n%s", seed, cmp.Diff(string(text), string(again)))
		}
	}
}

func TestNodeNames(t *testing.T) {
	for paths, want := range map[string]string{
		"live/eu/vpc live/eu/db":            "vpc db",
		"live/prod/eu/db live/stage/eu/db":  "prod-db stage-db",
		"live/a-b/c live/a/b-c live/x/c":    "a-b-c a-b-c_2 x-c",
		"live/prod/prod/db live/qa/test/db": "prod-db qa-test-db",
		"live/a.b live/é":                   "a-b main",
	} {
		var split [][]string
		for path := range strings.FieldsSeq(paths) {
			split = append(split, strings.Split(path, "/"))
		}
		if got := strings.Join(NodeNames(split), " "); got != want {
			t.Errorf("%s: got %s, want %s", paths, got, want)
		}
	}
}
