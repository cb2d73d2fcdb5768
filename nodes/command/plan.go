package command

import (
	"context"
	"maps"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

// Plan says whether `up` will run.
func (driver) Plan(_ context.Context, req *nodes.Request) (*nodes.Plan, error) {
	n, err := newNode(req)
	if err != nil {
		return nil, err
	}
	plan := &nodes.Plan{Action: nodes.None, Outputs: n.outputs(), Private: n}
	plan.Instant = n.Check == nil
	if req.Recorded {
		return plan, nil
	}
	found, err := n.readFiles(req.SourceRoot())
	if err != nil {
		return nil, err
	}
	if len(found.paths) > 0 {
		plan.Source = found.tree.Archive
	}
	changes := slices.Concat(n.inputChanges(), fileChanges(n.memo.Watched, found.watched))
	runs := len(req.Rerun) > 0 || n.Before == "" && (!n.memo.Begun || req.Prior.Unfinished || len(changes) > 0)
	if runs {
		if err := n.findPrograms(); err != nil {
			return nil, err
		}
		n.planRun(plan, changes)
	} else if n.Before != "" {
		plan.Instant = true
		plan.Notes = []string{"it runs only when " + n.Before + " is about to change"}
	}
	n.memo.Version, n.memo.Begun = memoVersion, n.memo.Begun || runs
	n.memo.Watched, n.memo.Recorded = found.watched, found.digest
	if runs && req.SourceDir != "" && !n.isCurrent() {
		plan.Warnings = []string{"its script, and the files that its arguments name, are those of the revision; " +
			"what it opens by itself is today's, unless it looks in $ORCHESTRATE_FILES"}
	}
	plan.Memo = []byte(data.Text(n.memo))
	return plan, nil
}

func (n *node) planRun(plan *nodes.Plan, changes []nodes.Change) {
	if plan.Action = nodes.Update; n.req.Prior == nil {
		plan.Action = nodes.Create
	}
	if !n.memo.Begun && n.req.Prior != nil && n.Before == "" {
		plan.Because = []string{"it has never run"}
	}
	plan.Changes = slices.Concat(changes, []nodes.Change{{Path: upField, Op: nodes.Run, To: proc.ShellLine(n.Up...)}})
	plan.Outputs = nodes.Values{Unknown: []nodes.Path{{}}}
}

// inputChanges compares what `up` is given. Something volatile, such as a kubeconfig's path, is
// new on every machine and no change. A secret one, such as a password, is a change only if the
// node that issues it was written.
func (n *node) inputChanges() (changes []nodes.Change) {
	var recorded nodes.Values
	if n.req.Prior != nil {
		recorded = n.req.Prior.Inputs
	}
	data.EachDiff(recorded, n.req.Inputs, func(path nodes.Path, change nodes.Change) {
		if len(path) > 0 && (!slices.Contains([]string{upField, "inputs", "env"}, path[0]) || path[0] == upField && n.req.Prior == nil) {
			return
		}
		renewed := change.Op == nodes.Modify && slices.ContainsFunc(n.req.Inputs.Volatile, func(mark nodes.Path) bool { return mark.Covers(path) })
		if !renewed || change.Secret && len(path) > 0 && slices.Contains(n.req.Rewritten, path[0]) {
			if renewed || slices.ContainsFunc(n.req.Inputs.Volatile, path.Overlaps) {
				change.From, change.To = nil, nil // A reviewed plan must hold on another machine.
			}
			changes = append(changes, change)
		}
	})
	return changes
}

// fileChanges binds an approval to each file's content, through the address.
func fileChanges(from, to map[string]string) (changes []nodes.Change) {
	for _, name := range data.Union(slices.Collect(maps.Keys(from)), slices.Collect(maps.Keys(to))) {
		change := nodes.Change{Path: "file " + name, Address: name + " " + to[name], Op: nodes.Modify}
		switch {
		case from[name] == to[name]:
			continue
		case from[name] == "":
			change.Op = nodes.Add
		case to[name] == "":
			change.Op, change.Detail = nodes.Modify, "no longer one of its files"
		}
		changes = append(changes, change)
	}
	return changes
}
