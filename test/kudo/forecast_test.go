package kudo_test

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/kudopkg"
)

// forecast [OUTPUT...] plans env.cue and brings it up. The plan must know exactly those outputs
// of the node db, and each must turn out as it said. It prints the plan of db.
//
// An output is seen through a node of its name, which puts it in a ConfigMap. The tag "round"
// makes that a change even if the output stays the same.
func forecast(ts *testscript.TestScript, _ bool, known []string) {
	round := ts.Getenv("ROUND") + "i"
	ts.Setenv("ROUND", round)
	orchestrate := func(args ...string) string {
		ts.Check(ts.Exec("orchestrate", append(args, "-t", "round="+round)...))
		return ts.ReadFile("stdout")
	}
	plan := orchestrate("plan", "--json")
	orchestrate("up", "--yes")
	actual := orchestrate("output", "--json")
	for _, reader := range gjson.Get(plan, `nodes.#(kind=="kubernetes")#`).Array() {
		output, unknown := reader.Get("name").String(), reader.Get("changes.#(unknown==true)").Exists()
		if slices.Contains(known, output) == unknown {
			ts.Fatalf("%s is unknown: %t", output, unknown)
		}
		said := strings.TrimPrefix(reader.Get("changes.0.fields.0.to").String(), round)
		got := gjson.Get(actual, "db."+output)
		if !unknown && (!got.Exists() || fmt.Sprint(gjson.Parse(said).Value()) != fmt.Sprint(got.Value())) {
			ts.Fatalf("the plan gave %s as %s, and KUDO made %s", output, said, got)
		}
	}
	fmt.Fprint(ts.Stdout(), gjson.Get(plan, `nodes.#(name=="db")`))
}

// render DIR prints data.text of the last object of a package's deploy plan, as we render it
// for an Instance "db" in a namespace of the directory's name.
func render(ts *testscript.TestScript, _ bool, args []string) {
	var loader kudopkg.Loader
	bundle, err := loader.Load(context.Background(), kudopkg.Source{Path: args[0]}, kudopkg.Options{Dir: ts.MkAbs("."), Offline: true})
	ts.Check(err)
	effects, err := bundle.Root().Effects("deploy", kudopkg.Instance{Name: "db", Namespace: args[0]})
	ts.Check(err)
	text, _, err := unstructured.NestedString(effects[len(effects)-1].Object, "data", "text")
	ts.Check(err)
	fmt.Fprint(ts.Stdout(), text)
}
