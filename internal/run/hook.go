package run

import (
	"context"
	"errors"

	"github.com/orchestrate/orchestrate/internal/event"
)

// A hook is a node with `before`, which names its subject. It runs within the subject's
// turn, between the approval and the write, on the outputs that the subject has then.
// Its kind is told so as if by --rerun, and otherwise plans nothing. In the graph the
// hook follows its subject, so its own turn comes later, and is then over at once.

// isAboutToChange reports whether a node that exists will be written, or may be.
func (v *preview) isAboutToChange(subject string) bool {
	a := v.answer(subject)
	return a != nil && a.Writes() && hasOutputs(v.records.Of(subject))
}

// previewHook readies the inquiry about a hook. It returns an answer if that has to
// wait for the subject's own.
func (v *preview) previewHook(q *inquiry) *answer {
	subject := q.node.Before
	if !v.isAboutToChange(subject) {
		return nil
	}
	if found := v.answer(subject); found.Plan == nil && found.Replacement == nil {
		q.inputs, _ = v.values.Inputs(q.node.Name, q.progress.outputs) // Its turn reports an error.
		open := q.unanswered()
		open.Because = append(open.Because, subject+" may change, and it then runs first")
		return open
	}
	record := v.records.Of(subject)
	q.precedes, q.progress = true, q.progress.with(subject, result{id: record.ID, outputs: &record.Provided})
	return nil
}

// runHooks takes the turns of the node's hooks, once, and reports whether there were any.
func (t *turn) runHooks(ctx context.Context) (ran bool, err error) {
	record := t.records.Of(t.node.Name)
	if t.wrote || !hasOutputs(record) {
		return false, nil
	}
	for _, hook := range t.hooks {
		if hook.ended || hook.answer.Held != "" {
			continue
		}
		if err := t.dropPlan(); err != nil {
			return ran, err
		}
		t.progress.set(t.node.Name, result{id: record.ID, outputs: &record.Provided})
		t.events.Progress("waiting for " + hook.node.Name)
		hook.precedes = true
		err := hook.take(ctx)
		if ran = true; hook.end(err) {
			continue
		}
		if skipped, ok := errors.AsType[*skip](err); ok {
			return ran, &skip{skipped.reason, skipped.toOthers, skipped.toOthers}
		}
		why := hook.node.Name + " did not finish"
		return ran, &skip{event.UpstreamFailed, why, why}
	}
	return ran, nil
}

// rejoin passes on to a hook's dependents what has happened upstream since it ran.
func (t *turn) rejoin() {
	t.result.lastWrite = max(t.result.lastWrite, t.progress.inherited(t.node).lastWrite)
	t.progress.set(t.node.Name, t.result)
}
