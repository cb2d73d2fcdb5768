package tf

import (
	"fmt"
	"io"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

func TestOnlyCertainPartsOfAnOutputAreKnown(t *testing.T) {
	var change tfjson.Change
	if err := data.Unmarshal([]byte(`{"actions": ["update"],
		"after": {"name": "a", "ids": ["x", null], "tags": {"fixed": 1}, "ports": [80]},
		"after_unknown": {"id": true, "ids": [false, true], "tags": {"made": true}, "ports": [false]}
	}`), &change); err != nil {
		t.Fatal(err)
	}
	got := plannedOutputs(&tfjson.Plan{OutputChanges: map[string]*tfjson.Change{"o": &change}})
	if want := `{"o":{"name":"a","ports":[80],"tags":{"fixed":1}}}`; data.Text(got.Data) != want {
		t.Errorf("got %s, want %s", data.Text(got.Data), want)
	}
	if want := "[o.id o.ids o.tags.made]"; fmt.Sprint(got.Unknown) != want {
		t.Errorf("got %v, want %s", got.Unknown, want)
	}
}

func TestUnfamiliarActionCountsAsDestructive(t *testing.T) {
	for action, want := range map[string]bool{
		"create": false, "import": false, "forget": false, "replace": true, "transmute": true,
	} {
		if got := (resourceChange{Action: action}).describe().Destructive; got != want {
			t.Errorf("%s: destructive is %v", action, got)
		}
	}
}

func TestOnlyTheRecordedStateIsAccepted(t *testing.T) {
	state := func(lineage string, serial uint64, contents string) *State {
		return &State{Resources: []string{"a.b"}, lineage: lineage, serial: serial, contents: contents}
	}
	here := Record{Location: "here", Lineage: "one", Serial: 5, Contents: "ids"}
	there := Record{Location: "there", Lineage: "one", Serial: 5, Contents: "ids"}
	for name, c := range map[string]struct {
		record  Record
		state   *State
		refusal string
	}{
		"applied by hand since":         {here, state("one", 9, "more"), ""},
		"restored from a backup":        {here, state("one", 2, "fewer"), ""},
		"overwritten by another":        {here, state("two", 9, "other"), "there is another state"},
		"migrated with a new lineage":   {there, state("two", 1, "ids"), ""},
		"moved onto another":            {there, state("two", 9, "other"), "there is another state"},
		"emptied":                       {here, &State{}, "there is no state"},
		"restored to before any apply":  {here, &State{lineage: "one", serial: 1}, "there is an older copy"},
		"destroyed by hand":             {here, &State{lineage: "one", serial: 6}, ""},
		"moved while it held nothing":   {Record{Location: "there"}, &State{}, ""},
		"moved during its first apply":  {Record{Location: "there", Pending: true}, &State{}, "did not finish"},
		"killed before its first write": {Record{Location: "here", Pending: true}, &State{}, ""},
	} {
		err := checkState(&Module{Record: c.record, Request: &nodes.Request{}}, location{name: "here"}, c.state)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}

func TestNewerRecordIsRefused(t *testing.T) {
	m := Module{Record: Record{Version: recordVersion + 1}}
	if _, err := m.Plan(t.Context(), PlanOptions{}); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestInvokedActionIsListed(t *testing.T) {
	r := &report{run: &runner{module: &Module{Request: &nodes.Request{Log: io.Discard}}}}
	r.read(`{"type": "planned_action_invocation", "invocation": {"action_addr": {"addr": "action.aws_stop.all"},
		"lifecycle_trigger": {"triggering_resource": {"addr": "a.b"}, "triggering_event": "AfterCreate"}}}`)
	want := `[{"path":"action.aws_stop.all","op":"run","detail":"on AfterCreate of a.b"}]`
	if got := data.Text(r.list(false)); got != want {
		t.Errorf("got %s", got)
	}
}

func TestHiddenMapKeysStayInTheAddress(t *testing.T) {
	hide := func(key string) nodes.Change {
		fields := []nodes.Change{{Path: "tags.same", Op: nodes.Add}, {Path: "tags." + key, Op: nodes.Remove}}
		return withoutValues([]nodes.Change{{Path: "a.b", Fields: fields}})[0]
	}
	one, two := hide("one"), hide("two")
	if data.Text(one) != data.Text(two) || one.Address != "" || one.Fields[0].Address == two.Fields[0].Address {
		t.Errorf("got %+v and %+v", one, two)
	}
}
