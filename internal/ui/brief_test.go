package ui

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/nodes"
)

func TestABriefPlanFoldsAndCapsButHidesNoDestruction(t *testing.T) {
	label := nodes.Change{Path: "metadata.labels.version", Op: nodes.Modify, From: "1", To: "2"}
	long := strings.Repeat("x", 5000)
	changes := []nodes.Change{
		{Path: "ConfigMap new", Op: nodes.Add, Fields: []nodes.Change{{Path: "data.unseen", Op: nodes.Add, To: "1"}}},
		{Path: "StatefulSet db", Op: nodes.Modify, Fields: []nodes.Change{label, {Path: "image", Op: nodes.Modify, From: long + "old", To: long + "new"}}},
		{Path: "Job lost", Op: nodes.Recreate, Destructive: true, Fields: []nodes.Change{label}},
		{Path: "ConfigMap big", Op: nodes.Modify, Fields: []nodes.Change{{Path: "data.text", Op: nodes.Add, To: strings.Repeat("line\n", 500)}}},
	}
	for i := range 100 {
		changes = append(changes, nodes.Change{Path: fmt.Sprint("Service s", i), Op: nodes.Modify, Fields: []nodes.Change{label}})
	}
	report := &plan.Report{Nodes: []*plan.NodeReport{{Name: "app", Kind: "helm", Action: nodes.Update, Destructive: true, Changes: changes}}}
	text := func(detail Detail) string {
		return written(t, func(w io.Writer) error { return WritePlan(w, report, Terminal{}, detail) })
	}
	brief, verbose := text(Brief), text(Verbose)
	for _, want := range []string{
		"+ ConfigMap new\n", "~ 101 objects alike\n        # StatefulSet db, Service s0,", `xold" → …x`, `xnew"`, "… 476 more lines",
		"± Job lost [destroyed and recreated]\n        ~ metadata.labels.version", shortened,
	} {
		if !strings.Contains(brief, want) {
			t.Errorf("no %q in:\n%s", want, brief)
		}
	}
	if end := "NODE  KIND  ACTION  ADD  CHANGE  DESTROY\napp   helm  update    1     102        1\n"; !strings.HasSuffix(brief, end) {
		t.Errorf("it does not end with the table:\n%s", brief)
	}
	if strings.Contains(brief, "data.unseen") || strings.Count(brief, "\n") > 60 || len(brief) > 3000 {
		t.Errorf("it is not brief:\n%s", brief)
	}
	if !strings.Contains(verbose, "data.unseen") || !strings.Contains(verbose, long+"old") ||
		strings.Count(verbose, label.Path) != 102 || strings.Contains(verbose, shortened) {
		t.Error("the verbose plan is not whole")
	}
}
