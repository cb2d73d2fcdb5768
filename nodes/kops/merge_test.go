package kops

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/orchestrate/orchestrate/internal/data"
)

func fromYAML(t *testing.T, source string) object {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(source))
	if err != nil {
		t.Fatal(err)
	}
	var o object
	if err := data.Unmarshal(encoded, &o); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestMerge(t *testing.T) {
	for _, c := range []struct{ name, live, had, want, result string }{
		{"fields never set are kept", `{a: 1, b: {c: 2}}`, `{}`, `{b: {d: 3}}`, `{a: 1, b: {c: 2, d: 3}}`},
		{"a removed field goes, and its neighbour stays", `{b: {c: 2, d: 3}}`, `{b: {d: 3}}`, `{}`, `{b: {c: 2}}`},
		{"an object that was set empty keeps what was never set", `{b: {c: 2}}`, `{b: {}}`, `{}`, `{b: {c: 2}}`},
		{"an object that was set empty and is empty goes", `{b: {}}`, `{b: {}}`, `{}`, `{}`},
		{"an emptied object goes", `{b: {d: 3}}`, `{b: {d: 3}}`, `{}`, `{}`},
		{"null removes a default", `{a: 1, b: 2}`, `{}`, `{a: null}`, `{b: 2}`},
		{"a list is replaced", `{a: [1, 2]}`, `{}`, `{a: [3]}`, `{a: [3]}`},
		{
			"a named element keeps what kops gave it",
			`{subnets: [{name: a, cidr: x, egress: e}, {name: b}]}`, `{subnets: [{name: a, egress: e}]}`,
			`{subnets: [{name: c}, {name: a, zone: z}]}`, `{subnets: [{name: c}, {name: a, cidr: x, zone: z}]}`,
		},
		{"a removed named list goes whole", `{hooks: [{name: a, x: 1}]}`, `{hooks: [{name: a}]}`, `{}`, `{}`},
		{"an alternative displaces the others", `{networking: {cilium: {x: 1}}}`, `{}`, `{networking: {calico: {}}}`, `{networking: {calico: {}}}`},
		{"an emptied alternative stays chosen", `{networking: {calico: {mtu: 1}}}`, `{networking: {calico: {mtu: 1}}}`, `{}`, `{networking: {calico: {}}}`},
		{"a load balancer displaces DNS", `{api: {dns: {}}}`, `{}`, `{api: {loadBalancer: {type: Public}}}`, `{api: {loadBalancer: {type: Public}}}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec := func(source string) object { return object{"spec": fromYAML(t, source)} }
			if got := merge(spec(c.live), spec(c.want), fieldSetOf(spec(c.had))); !data.Equal(got, spec(c.result)) {
				t.Errorf("got %s, want the spec %s", data.Text(got), c.result)
			}
		})
	}
}

// randomObject has scalars under x and y and objects under a and b, so that two
// of them never disagree about a type.
func randomObject(r *rand.Rand, depth int) object {
	o := object{"x": json.Number("1")}
	if r.IntN(2) == 0 {
		o = object{"y": []string{"one", "two"}[r.IntN(2)]}
	}
	for _, name := range []string{"a", "b"} {
		if depth > 0 && r.IntN(2) == 0 {
			o[name] = randomObject(r, depth-1)
		}
	}
	return o
}

func TestMergeForgetsEarlierPatchesEvenAfterACrash(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		first, second, third := randomObject(r, 3), randomObject(r, 3), randomObject(r, 3)
		live := merge(object{"theirs": true}, first, nil)
		before := data.Text(live)
		// The second patch was recorded, and may or may not have been stored.
		stored := live
		if r.IntN(2) == 0 {
			stored = merge(live, second, fieldSetOf(first))
		}
		got := merge(stored, third, fieldSetOf(first).union(fieldSetOf(second)))
		if want := with(third, true, "theirs"); !data.Equal(got, want) {
			t.Fatalf("got %s, want %s", data.Text(got), data.Text(want))
		}
		if again := merge(got, third, fieldSetOf(third)); !data.Equal(again, got) {
			t.Fatalf("a second patch turned %s into %s", data.Text(got), data.Text(again))
		}
		if data.Text(live) != before {
			t.Fatal("patch changed its argument")
		}
	}
}
