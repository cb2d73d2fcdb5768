package kudo

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"

	"github.com/orchestrate/orchestrate/internal/kudopkg"
)

func version(params ...kudoapi.Parameter) *kudoapi.OperatorVersionSpec {
	return &kudoapi.OperatorVersionSpec{
		Parameters: params,
		Plans:      map[string]kudoapi.Plan{"deploy": {}, "update": {}, "tune": {}, notAllowed: {}},
	}
}

func (t *transition) outline() string {
	if err := t.holdFixed(); err != nil {
		return "refused"
	}
	steps, err := t.steps()
	if err != nil {
		return "refused"
	}
	var lines []string
	for _, s := range steps {
		lines = append(lines, fmt.Sprintf("%s%s %v %v", s.plan, s.version, s.set, s.unset))
	}
	return strings.Join(lines, "; ")
}

func TestUpgradesGetTheValuesTheyNeedInTime(t *testing.T) {
	type values = map[string]string
	plain := kudoapi.Parameter{Name: "P", Default: new("a")}
	immutable := kudoapi.Parameter{Name: "P", Default: new("b"), Immutable: new(true)}
	enum := func(allowed ...string) kudoapi.Parameter { return kudoapi.Parameter{Name: "P", Enum: &allowed} }
	for name, c := range map[string]struct {
		from, to   *kudoapi.OperatorVersionSpec
		have, want values
		steps      string
	}{
		"becomes immutable":        {version(plain), version(immutable), values{}, values{}, "update map[P:a] []; update-2 map[] []"},
		"arrives immutable":        {version(), version(immutable), values{}, values{}, "update-2 map[P:b] []"},
		"stays immutable":          {version(immutable), version(immutable), values{"P": "x"}, values{}, "update-2 map[] []"},
		"changes though immutable": {version(immutable), version(immutable), values{"P": "x"}, values{"P": "y"}, "refused"},
		"becomes mutable":          {version(immutable), version(plain), values{"P": "x"}, values{"P": "y"}, "update-2 map[] []; update map[P:y] []"},
		"is dropped":               {version(plain), version(), values{"P": "x"}, values{}, "update-2 map[] [P]"},
		"loses its value":          {version(enum("x", "y")), version(enum("y")), values{"P": "x"}, values{"P": "y"}, "update map[P:y] []; update-2 map[] []"},
		"has no common value":      {version(enum("x")), version(enum("y")), values{"P": "x"}, values{"P": "y"}, "refused"},
	} {
		if got := (&transition{from: c.from, to: c.to, upgrade: "-2", have: c.have, want: c.want}).outline(); got != c.steps {
			t.Errorf("%s: got %q, want %q", name, got, c.steps)
		}
	}
}

func TestEachStepTriggersOnePlanAndTogetherTheyMakeTheEdit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	accepted := 0
	for range 2000 {
		spec, have, want := version(), map[string]string{}, map[string]string{}
		for _, name := range []string{"A", "B", "C", "D"} {
			param := kudoapi.Parameter{Name: name, Default: new("x"), Trigger: pick("", "", "deploy", "tune", "update", notAllowed), Immutable: new(random.IntN(8) == 0)}
			spec.Parameters = append(spec.Parameters, param)
			have[name], want[name] = pick("", "x", "y"), pick("", "x", "y")
		}
		for _, values := range []map[string]string{have, want} {
			maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
		}
		edit := &transition{from: spec, to: spec, have: have, want: maps.Clone(want)}
		if edit.holdFixed() != nil {
			continue
		}
		accepted++
		live := replay(t, edit)
		for name, value := range kudopkg.Effective(spec, want) {
			if _, given := want[name]; !given && kudopkg.Declared(spec, name).IsImmutable() {
				value = kudopkg.Effective(spec, have)[name]
			}
			if got := kudopkg.Effective(spec, live)[name]; got != value {
				t.Fatalf("%v to %v leaves %s = %q", have, want, name, got)
			}
		}
	}
	if accepted < 500 {
		t.Errorf("only %d edits were accepted", accepted)
	}
}

// replay takes an edit's steps, and returns the parameters that result.
func replay(t *testing.T, edit *transition) map[string]string {
	t.Helper()
	steps, err := edit.steps()
	if err != nil {
		t.Fatal(err)
	}
	live := kudoapi.InstanceSpec{Parameters: maps.Clone(edit.have)}
	var plans []string
	for _, s := range steps {
		before := maps.Clone(live.Parameters)
		if !s.edit(&live) || slices.Contains(plans, s.plan) {
			t.Fatalf("needless step %+v", s)
		}
		plans = append(plans, s.plan)
		for _, name := range differing(before, live.Parameters) {
			if triggered(edit.to, name) != s.plan || isFixed(kudopkg.Declared(edit.to, name)) {
				t.Fatalf("step %+v must not write %s", s, name)
			}
		}
	}
	return live.Parameters
}
