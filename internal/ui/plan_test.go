package ui

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/nodes"
)

// golden compares text with a file in testdata, which UPDATE_SCRIPTS=1 rewrites.
func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if os.Getenv("UPDATE_SCRIPTS") != "" {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", name, diff)
	}
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func planText(t *testing.T, report *plan.Report, terminal Terminal) string {
	t.Helper()
	return written(t, func(w io.Writer) error { return WritePlan(w, report, terminal, Brief) })
}

func planMarkdown(t *testing.T, report *plan.Report) string {
	t.Helper()
	return written(t, func(w io.Writer) error { return WriteMarkdown(w, report, Brief) })
}

func richPlan() *plan.Report {
	return &plan.Report{Environment: "staging", Nodes: []*plan.NodeReport{
		{Name: "quiet", Kind: "helm", Action: nodes.None},
		{Name: "network", Kind: "terraform", Action: nodes.Update, Destructive: true, Drift: true, Changes: []nodes.Change{
			{Path: "aws_db_instance.main", Op: nodes.Recreate, Destructive: true, Fields: []nodes.Change{
				{Path: "engine", Op: nodes.Modify, From: "mysql", To: "postgres", Detail: "forces replacement"},
				{Path: "id", Op: nodes.Modify, From: "db-1", Unknown: true},
				{Path: "port", Op: nodes.Modify, From: json.Number("3306")},
			}},
			{Path: "aws_vpc.main", Op: nodes.Modify, Drift: true, Fields: []nodes.Change{{Path: "tags.owner", Op: nodes.Remove, From: "x"}}},
			{Path: "vault.login", Op: nodes.Modify, Secret: true, Fields: []nodes.Change{{Path: "word", Op: nodes.Modify, From: "hunter2", To: "hunter3"}}},
		}},
		{Name: "zookeeper", Kind: "kudo", Action: nodes.Update, MovedFrom: "zk", Changes: []nodes.Change{
			{Path: "parameters.NODE_COUNT", Op: nodes.Modify, From: json.Number("3"), To: json.Number("5")},
			{Path: "parameters.CONFIG", Op: nodes.Modify, From: "a=1\nb=2\nc=3\n", To: "a=1\nb=4\nc=3\n"},
			{Path: "plan deploy", Op: nodes.Run},
		}, Notes: []string{"pods restart one at a time"}},
		{
			Name: "kafka", Kind: "kudo", Action: nodes.Deferred,
			Changes: []nodes.Change{{Path: "parameters.ZOOKEEPER_URI", Op: nodes.Add, Unknown: true}},
			Because: []string{"parameters.ZOOKEEPER_URI ← zookeeper.outputs.uri ← zookeeper: NODE_COUNT 3 → 5"},
		},
		{Name: "ingress", Kind: "helm", Action: nodes.None, Adopt: true, Warnings: []string{"the chart is deprecated"}},
		{Name: "dns", Kind: "terraform", Action: nodes.Deferred, Error: "terraform plan failed:\nno credentials"},
		{Name: "cache", Kind: "kudo", Action: nodes.Delete, Destructive: true, NeedsPrune: true},
		{Name: "legacy", Kind: "kudo", Action: nodes.Delete, Keep: true, NeedsPrune: true},
	}}
}

func TestAPlanShowsChangesCausesAndDangers(t *testing.T) {
	plain := planText(t, richPlan(), Terminal{})
	golden(t, "plan.txt", plain)
	golden(t, "plan.md", planMarkdown(t, richPlan()))

	colored := planText(t, richPlan(), Terminal{Color: true})
	if colored == plain || regexp.MustCompile("\x1b[^m]*m").ReplaceAllString(colored, "") != plain {
		t.Errorf("colour must add to the text and take nothing away:\n%s", colored)
	}
	if strings.Contains(plain, "hunter") {
		t.Error("a field of a secret change shows its value")
	}
}

func TestAPlanSaysWhenNothingChangesOrStateIsEmpty(t *testing.T) {
	report := &plan.Report{Environment: "dev", Nodes: []*plan.NodeReport{{Name: "a", Kind: "helm", Action: nodes.None}}}
	if got := planText(t, report, Terminal{}); got != "No changes.\n" {
		t.Errorf("got %q", got)
	}
	report.Nodes[0].Settings = true
	if got := planText(t, report, Terminal{}); !strings.HasPrefix(got, "= a (helm): record new settings\n\nPlan: 1 with new settings.\n") {
		t.Errorf("got %q", got)
	}
	report.EmptyState, report.Nodes[0].Adopt = true, true
	if got := planText(t, report, Terminal{}); !strings.Contains(got, "dev is empty") || strings.Contains(got, "No changes") {
		t.Errorf("got %q", got)
	}
}

func hostilePlan(text string) *plan.Report {
	return &plan.Report{Environment: text, EmptyState: true, Nodes: []*plan.NodeReport{{
		Name: text, Kind: text, Action: nodes.Update, Destructive: true, NeedsPrune: true, MovedFrom: text, Error: text,
		Because: []string{text}, Notes: []string{text}, Warnings: []string{text},
		Changes: []nodes.Change{
			{Path: text, Op: nodes.Modify, From: text, To: text + "more", Detail: text, Destructive: true},
			{Path: text, Op: nodes.Add, To: map[string]any{text: text}},
		},
	}}}
}

func TestNoTextInAPlanOrStatusReachesTheTerminalAsACommand(t *testing.T) {
	const text = "a\x1b[2J\r\u202e\nb"
	statuses := []event.Status{{Name: text, Kind: text, Health: event.IsHealthy, Message: text}}
	for _, got := range []string{
		planText(t, hostilePlan(text), Terminal{}),
		planMarkdown(t, hostilePlan(text)),
		written(t, func(w io.Writer) error { return WriteStatus(w, statuses, Terminal{}) }),
	} {
		if strings.ContainsAny(got, "\x1b\r\u202e") {
			t.Errorf("unsafe output: %q", got)
		}
	}
}

func TestNoTextInAPlanBecomesMarkdown(t *testing.T) {
	var page bytes.Buffer
	renderer := goldmark.New(goldmark.WithRendererOptions(html.WithUnsafe()))
	source := planMarkdown(t, hostilePlan("`` ` <img src=x> [a](b)\n\n```\n</details>\n<img src=y>\n# c"))
	if err := renderer.Convert([]byte(source), &page); err != nil {
		t.Fatal(err)
	}
	for tag, want := range map[string]int{"<img": 0, "<a ": 0, "<h1": 0, "</details>": 1, "<pre>": 1} {
		if got := strings.Count(page.String(), tag); got != want {
			t.Errorf("%d of %s, want %d:\n%s", got, tag, want, &page)
		}
	}
}

func TestALongMarkdownPlanFitsACommentAndKeepsItsSummary(t *testing.T) {
	report := &plan.Report{Environment: "big"}
	for i := range 1000 {
		report.Nodes = append(report.Nodes, &plan.NodeReport{Name: fmt.Sprint("n", i), Action: nodes.Create, Notes: []string{strings.Repeat("x", 200)}})
	}
	report.Nodes = append(report.Nodes, &plan.NodeReport{Name: "last", Action: nodes.Delete, Destructive: true})
	got := planMarkdown(t, report)
	if len(got) > 65536 || !strings.Contains(got, "last: the whole node is deleted") || !strings.Contains(got, "left out") {
		t.Errorf("%d bytes, beginning %q", len(got), got[:300])
	}
}

func TestStatusIsATable(t *testing.T) {
	golden(t, "status.txt", written(t, func(w io.Writer) error {
		return WriteStatus(w, []event.Status{
			{Name: "network", Kind: "terraform", Health: event.IsHealthy},
			{Name: "日本語", Kind: "kudo", Health: event.IsUnhealthy, Message: "2 of 3 pods ready\nzk-2 is pending"},
			{Name: "new", Kind: "helm", Health: event.IsAbsent},
			{Name: "old", Kind: "helm", Health: event.IsHealthy, Orphan: true},
		}, Terminal{})
	}))
}
