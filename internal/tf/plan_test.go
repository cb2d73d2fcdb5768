package tf

import (
	"fmt"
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
		"after_unknown": {"id": true, "ids": [false, true], "tags": {"made": true}, "ports": [false]}}`), &change); err != nil {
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
	for action, want := range map[string]bool{"create": false, "import": false, "forget": false, "replace": true, "transmute": true} {
		if got := (resourceChange{Action: action}).describe().Destructive; got != want {
			t.Errorf("%s: destructive is %v", action, got)
		}
	}
}

func TestOnlyTheRecordedStateIsAccepted(t *testing.T) {
	state := func(lineage string, serial uint64, contents string) *State {
		return &State{Resources: []string{"a.b"}, lineage: lineage, serial: serial, contents: contents}
	}
	here := Record{Place: "here", Lineage: "one", Serial: 5, Contents: "ids"}
	there := Record{Place: "there", Lineage: "one", Serial: 5, Contents: "ids"}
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
		"moved while it held nothing":   {Record{Place: "there"}, &State{}, ""},
		"moved during its first apply":  {Record{Place: "there", Pending: true}, &State{}, "did not finish"},
		"killed before its first write": {Record{Place: "here", Pending: true}, &State{}, ""},
	} {
		s := session{module: &Module{Record: c.record, Request: &nodes.Request{}}, place: place{name: "here"}}
		if err := s.check(c.state); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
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
