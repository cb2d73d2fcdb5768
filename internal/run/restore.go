package run

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/history"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/internal/secret"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// Restored is an environment as an earlier run had it. It must be closed.
type Restored struct {
	Env *graph.Env
	// Notes say what the user should know of it.
	Notes []string

	files *history.Copy
	today *graph.Env
}

// Restore loads the files of a revision. today says where the state is, and need have no nodes.
func Restore(ctx context.Context, today *graph.Env, revision int) (*Restored, error) {
	store, err := OpenStore(ctx, today)
	if err != nil {
		return nil, err
	}
	if _, err := store.Read(ctx); err != nil { // The keys are in the state.
		return nil, err
	}
	log, err := history.Open(ctx, store)
	if err != nil {
		return nil, err
	}
	r := &Restored{today: today}
	if r.files, err = log.Extract(ctx, revision); err != nil {
		return nil, err
	}
	if run := r.files.Run; run.Result != history.Succeeded {
		r.Notes = append(r.Notes, fmt.Sprintf("warning: revision %d did not succeed (%s), so its files may never have been applied in full", revision, run.Result))
	}
	tags, err := r.tags()
	if err == nil {
		r.Env, err = graph.Load(r.files.Path, graph.Options{Tags: tags, CopyOf: today.Dir})
	}
	if err == nil {
		err = r.linkSecrets()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("revision %d cannot be loaded:\n%w", revision, err), r.Close())
	}
	r.Env.Name, r.Env.State, r.Env.KeptRuns = today.Name, today.State, today.KeptRuns
	return r, nil
}

// Close removes the copy of the files.
func (r *Restored) Close() error { return r.files.Remove() }

// linkSecrets makes up for the secrets' files, which the history leaves out even if they lie
// in a module or a chart, with today's.
func (r *Restored) linkSecrets() error {
	for _, name := range slices.Concat(secret.Files(r.Env), secret.Files(r.today)) {
		relative, _ := filepath.Rel(r.Env.Dir, name) // Both are absolute.
		if err := r.files.Link(filepath.Join(r.Env.SourceDir, relative), name); err != nil {
			return err
		}
	}
	return nil
}

// tags returns the run's. One that was masked has to be given again.
func (r *Restored) tags() ([]string, error) {
	tags := slices.Clone(r.files.Run.Tags)
	for i, tag := range tags {
		key, _, _ := strings.Cut(tag, "=")
		given := slices.IndexFunc(r.today.Tags, func(other string) bool { return strings.HasPrefix(other, key+"=") })
		switch masked := strings.Contains(tag, redact.Mask); {
		case masked && given < 0:
			return nil, fmt.Errorf("its tag %s held a secret, which was not recorded; give it again with -t", key)
		case masked:
			tags[i] = r.today.Tags[given]
		case given >= 0 && r.today.Tags[given] != tag:
			r.Notes = append(r.Notes, fmt.Sprintf("Note: revision %d had -t %s, which is used in place of yours.", r.files.Run.Revision, tag))
		}
	}
	return tags, nil
}

// carryOver gives the old nodes the records that they have become, through any renames,
// and keeps every guard that has been put on them since. Nil does nothing.
func (r *Restored) carryOver(recorded *state.State) {
	if r == nil {
		return
	}
	for _, node := range r.Env.Nodes {
		name := node.Name
		if record := recorded.Records[r.files.ID(node.Name)]; record != nil && !record.Deposed && r.Env.Node(record.Name) == nil {
			name, node.MovedFrom = record.Name, record.Name
		}
		if record, err := recorded.Find(name, false); err == nil {
			tighten(node, record.Protect, record.Approval, record.OnDelete)
		}
		if now := r.today.Node(name); now != nil {
			tighten(node, now.Protect, now.Approval, now.OnDelete)
			node.Paused = node.Paused || now.Paused
		}
	}
}

func tighten(node *graph.Node, protect bool, approval, onDelete string) {
	node.Protect = node.Protect || protect
	if approval == plan.Always || node.Approval == "" {
		node.Approval = approval
	}
	if onDelete == nodes.Keep {
		node.OnDelete = onDelete
	}
}
