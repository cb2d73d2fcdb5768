package tf

import (
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

func TestOnlyAModuleThatMayVaryOffersAReplay(t *testing.T) {
	const remote = `module "m" { source = "acme/thing/any" }`
	for name, c := range map[string]struct {
		text, downloaded string
		want             bool
	}{
		"constants":                 {`resource "terraform_data" "r" { input = timestamp() }`, ``, false},
		"plantimestamp":             {`output "o" { value = plantimestamp() }`, ``, true},
		"a data source":             {`data "external" "d" {}`, ``, true},
		"a constant remote module":  {remote, `output "o" { value = 1 }`, false},
		"a remote module's instant": {remote, `output "o" { value = plantimestamp() }`, true},
	} {
		file, err := writePlan(map[string][]byte{"tfconfig/m-m/main.tf": []byte(c.downloaded)})
		if err != nil {
			t.Fatal(err)
		}
		m := moduleOf(t, c.text, ``)
		o := &operation{module: m, config: m.Source.terraform, copy: &workingCopy{}, backend: &backend{module: m}}
		plan := &Plan{options: PlanOptions{Details: true}, prior: &State{}, set: changeSet{File: file}}
		if o.offerReplay(t.Context(), plan); (plan.Replay != nil) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}

func TestOnlyNewValuesMayDiffer(t *testing.T) {
	set := func(before string, changes ...nodes.Change) changeSet {
		return changeSet{
			Changes: changes, Before: map[string]string{"a.a": before}, drifted: map[string]string{"c.c": "update"},
		}
	}
	step := func(path string, op nodes.Op, to string) nodes.Change {
		destructive := op == nodes.Remove || op == nodes.Recreate
		return nodes.Change{Path: path, Op: op, Destructive: destructive, Fields: []nodes.Change{{Path: "v", To: to}}}
	}
	shown, other := step("a.a", nodes.Modify, "1"), step("a.a", nodes.Modify, "2")
	token := nodes.Change{Path: "outputs.token", Op: nodes.Modify, Secret: true}
	for name, c := range map[string]struct {
		fresh changeSet
		want  bool
	}{
		"another new value":         {set("old", other), true},
		"another prior value":       {set("drifted", other), false},
		"a step that is not wanted": {set("old"), false},
		"a deletion in its place":   {set("old", step("a.a", nodes.Remove, "")), false},
		"one more deletion":         {set("old", other, step("b.b", nodes.Remove, "")), false},
		"one more creation":         {set("old", other, step("b.b", nodes.Add, "")), false},
		"one more value":            {set("old", other, step("b.b", nodes.Recreate, "")), true},
		"drift elsewhere":           {set("old", other, step("c.c", nodes.Modify, "")), false},
		"a new token":               {set("old", other, token), false},
	} {
		if _, got := newValuesOnly(set("old", shown), c.fresh); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestKeyCoversEverySensitiveValue(t *testing.T) {
	const shown = `{"variables": {"v": {"value": "variable"}},
		"prior_state": {"values": {"root_module": {"child_modules": [{"resources": [
			{"values": {"token": "read", "time": "plain"}, "sensitive_values": {"token": true}}]}]}}},
		"resource_changes": [{"change": {
			"after": {"l": ["open", "planned"]}, "after_sensitive": {"l": [false, true]}}}],
		"output_changes": {"o": {"after": "given", "after_sensitive": true}}}`
	key := func(text string) string {
		secrets, err := secretsInPlan([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return data.Digest(secrets)
	}
	for value, secret := range map[string]bool{
		"variable": true, "read": true, "planned": true, "given": true, "plain": false, "open": false,
	} {
		if changed := key(strings.Replace(shown, `"`+value+`"`, `"other"`, 1)) != key(shown); changed != secret {
			t.Errorf("%s: the key changed: %v", value, changed)
		}
	}
}

func TestReviewedPlanOpensOnlyWithItsKey(t *testing.T) {
	key := func(text string) replayKey { return func(bool) (string, error) { return text, nil } }
	changes := []nodes.Change{{Path: "action.a.b", Address: "exact", To: "hunter2"}}
	sealed, err := sealReviewed(changeSet{Changed: true, Changes: changes, File: []byte("hunter2")}, key("right"))
	if err != nil {
		t.Fatal(err)
	}
	if set, ok := unsealReviewed(sealed, key("right")); !ok || set.Changes[0].Address != "exact" {
		t.Errorf("got %+v", set)
	}
	for name, text := range map[string]string{
		"cut short":      string(sealed[:len(sealed)-1]),
		"a newer format": strings.Replace(string(sealed), "replay 1", "replay 2", 1),
		"relabelled":     strings.Replace(string(sealed), changedHeader, unchangedHeader, 1),
	} {
		if _, ok := unsealReviewed([]byte(text), key("right")); ok {
			t.Errorf("%s: it opened", name)
		}
	}
	if _, ok := unsealReviewed(sealed, key("wrong")); ok {
		t.Error("it opened with another key")
	}
}

func TestPlanAfterATrialMayDoOnlyWhatThatListed(t *testing.T) {
	remove := func(address string, destructive bool) changeSet {
		change := nodes.Change{Path: address, Op: nodes.Remove, Destructive: destructive}
		return changeSet{Changed: true, Changes: []nodes.Change{change}}
	}
	o := &operation{run: &runner{hides: true}}
	for name, c := range map[string]struct {
		trial, real changeSet
		want        bool
	}{
		"the same":                 {remove(`a.b["one"]`, true), remove(`a.b["one"]`, true), true},
		"another hidden key":       {remove(`a.b["one"]`, true), remove(`a.b["two"]`, true), false},
		"destroyed, not forgotten": {remove(`a.b["two"]`, false), remove(`a.b["two"]`, true), false},
	} {
		err := o.keepWithinTrial(&Plan{set: c.real}, c.trial)
		if (err == nil) != c.want || err != nil && strings.Contains(err.Error(), "two") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
