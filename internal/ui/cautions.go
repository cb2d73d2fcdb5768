package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/nodes"
)

// A caution is a part of the summary that a reviewer must not miss.
type caution struct {
	style Style
	title string
	items []string
}

func cautions(report *plan.Report) []caution {
	destroyed := caution{style: Alarm, title: "DESTRUCTIVE changes:"}
	gated := caution{style: Yellow, title: "Done only from a prompt or a saved plan that shows it in full:"}
	reached := caution{style: Yellow, title: "Other environments that this reaches:"}
	unpruned := caution{style: Yellow, title: "Done only with --prune:"}
	broken := caution{style: Red, title: "This plan is incomplete. Not planned:"}
	for _, node := range report.Nodes {
		name := Line(node.Name)
		if node.Destructive {
			for _, loss := range losses(node) {
				destroyed.items = append(destroyed.items, name+": "+loss)
			}
		}
		if node.NeedsPrune {
			action := string(node.Action)
			if node.Action == nodes.Delete && node.Keep {
				action = "forget"
			}
			unpruned.items = append(unpruned.items, name+": "+action)
		}
		if node.NeedsApproval {
			gated.items = append(gated.items, name)
		}
		reached.items = append(reached.items, readers(node)...)
		if node.Error != "" {
			broken.items = append(broken.items, name)
		}
	}
	return slices.DeleteFunc([]caution{goingBack(report.Revision), broken, gated, reached, unpruned, destroyed},
		func(c caution) bool { return len(c.items) == 0 })
}

// goingBack has no items for a plan of today's files.
func goingBack(revision int) caution {
	c := caution{style: Yellow, title: fmt.Sprintf("These are the files and tags of revision %d. What does not come back:", revision)}
	if revision > 0 {
		c.items = []string{
			"data, and whatever a command has done; an older version may not run on today's data",
			"secrets, imported values and other outputs, which are today's",
			"files named by an absolute path, the programs of checks, and remote sources with no exact version",
			"your own files; unless you revert them too, the next `up` undoes this one",
		}
	}
	return c
}

// readers says which of a node's changes each other environment uses.
func readers(node *plan.NodeReport) (items []string) {
	for _, environment := range node.Reaches {
		var used []string
		for _, change := range node.Changes {
			if slices.Contains(change.UsedBy, environment) {
				used = append(used, strings.TrimPrefix(change.Path, "values."))
			}
		}
		items = append(items, fmt.Sprintf("%s, through %s: %s", Line(environment), Line(node.Name), some(used, 5)))
	}
	return items
}

func exceptKept(node *plan.NodeReport) string {
	if slices.ContainsFunc(node.Changes, func(change nodes.Change) bool { return !change.Destructive }) {
		return ", except for what is shown as kept"
	}
	return ""
}

// losses says what a destructive plan destroys.
func losses(node *plan.NodeReport) []string {
	switch {
	case node.Action == nodes.Delete && node.Deposed:
		return []string{"the object that was replaced is deleted"}
	case node.Action == nodes.Delete:
		return []string{"the whole node is deleted" + exceptKept(node)}
	case node.Action == nodes.Replace && !node.Keep:
		return []string{"the whole node is replaced"}
	}
	var found []string
	for _, change := range node.Changes {
		if change.Destructive {
			found = append(found, Line(change.Path)+" ("+destruction(change.Op)+")")
		}
	}
	if len(found) == 0 {
		return []string{"something in it is destroyed"}
	}
	return found
}
