package kinds

import (
	"errors"
	"strconv"

	"github.com/orchestrate/orchestrate/internal/checks"
	"github.com/orchestrate/orchestrate/nodes"
)

// vetChecks refuses a check that is malformed or would expose a secret.
func vetChecks(runner *checks.Runner) func(nodes.Values) error {
	return func(all nodes.Values) error {
		var errs []error
		list, _ := all.Data["checks"].([]any)
		for i, entry := range list {
			at := nodes.Path{"checks", strconv.Itoa(i)}
			command := nodes.Path{"checks", at[1], "exec", "command"}
			if _, isExec := all.Get(command...); isExec && all.IsSecret(command...) {
				errs = append(errs, nodes.Refuse(command, "a secret in a check's command would show in the process list; pass it in `exec.env`"))
			} else if check, ok := entry.(map[string]any); ok && all.IsKnown(at...) {
				if err := runner.Validate(check); err != nil {
					errs = append(errs, nodes.Refuse(at, "%v", err))
				}
			}
		}
		return errors.Join(errs...)
	}
}
