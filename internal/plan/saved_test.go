package plan_test

import (
	"os"
	"testing"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/plan"
)

// The file was written by a release. It must never be regenerated.
func TestPlanOfFormatOneOpensWhole(t *testing.T) {
	text, err := os.ReadFile("testdata/plan-v1.json")
	must(t, err)
	saved, err := plan.Decode(text)
	must(t, err)
	got, err := data.Plain(saved)
	must(t, err)
	var want map[string]any
	must(t, data.Unmarshal(text, &want))
	if !data.Equal(got, want) {
		t.Errorf("opened as\n%s\nwant\n%s", data.Text(got), data.Text(want))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDamagedPlansAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "null", "[]", `{"format": "orchestrate-plan", "version": 1}`,
		`{"format": "orchestrate-plan", "version": 1, "bindings": {}, "plan": {"nodes": [null]}}`,
	} {
		if _, err := plan.Decode([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
