package data_test

import (
	"testing"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

func values(t *testing.T, text string) nodes.Values {
	t.Helper()
	var v nodes.Values
	if err := data.Unmarshal([]byte(text), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestDiff(t *testing.T) {
	for name, c := range map[string]struct{ from, to, want string }{
		"numbers by value": {`{"data": {"a": 1000}}`, `{"data": {"a": 1e3}}`, `null`},
		"every digit counts": {
			`{"data": {"a": 9007199254740993}}`, `{"data": {"a": 9007199254740992}}`,
			`[{"path":"a","op":"modify","from":9007199254740993,"to":9007199254740992}]`,
		},
		"nested fields": {
			`{"data": {"a": {"x.y": 1}}}`, `{"data": {"a": {"z": [1]}}}`,
			`[{"path":"a.\"x.y\"","op":"remove","from":1},{"path":"a.z","op":"add","to":[1]}]`,
		},
		"unknown is not removed": {
			`{"data": {"a": {"b": 1}}}`, `{"unknown": [["a", "b"]]}`,
			`[{"path":"a.b","op":"modify","from":1,"unknown":true}]`,
		},
		"a secret's keys stay hidden": {
			`{"data": {"a": {"k": 1}}}`, `{"data": {"a": {"j": 1}}, "secret": [["a"]]}`,
			`[{"path":"a","op":"modify","from":{"k":1},"to":{"j":1},"secret":true}]`,
		},
	} {
		if got := data.Text(data.Diff(values(t, c.from), values(t, c.to))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestWithLeavesTheOriginalAlone(t *testing.T) {
	tree := values(t, `{"data": {"a": [{"b": 1}]}}`).Data
	changed := data.With(tree, nodes.Path{"a", "0", "b"}, "x")
	if got := data.Text([]any{tree, changed}); got != `[{"a":[{"b":1}]},{"a":[{"b":"x"}]}]` {
		t.Error(got)
	}
}
