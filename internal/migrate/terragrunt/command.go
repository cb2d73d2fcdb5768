package terragrunt

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

func commandTodo(s site) *migrate.Todo {
	return s.draft.Todo(s.at, "run_cmd", "run_cmd was not run. Import with --allow-commands, or write its output here. "+
		"The nearest equivalent is a secret with `exec`")
}

// runCommand gives a secret that runs the command, since nothing says that its output is
// none. It is run now as well, unless it is quiet, in case that output is needed to go on.
func (e evaluator) runCommand(s site, args []string, _ []cty.Value) cty.Value {
	if !s.draft.AllowCommands {
		return valueOf(commandTodo(s))
	}
	quiet := slices.Contains(args, "--terragrunt-quiet")
	for len(args) > 0 && strings.HasPrefix(args[0], "--terragrunt-") {
		args = args[1:]
	}
	if len(args) == 0 {
		return s.fail("run_cmd names no program")
	}
	secret := s.draft.Command(s.at, e.dir, args)
	if quiet {
		return valueOf(secret)
	}
	output, err := s.draft.Run(e.tree.ctx, migrate.Invocation{Dir: e.dir, Command: args})
	if err != nil {
		return s.fail("%v", err)
	}
	if output = strings.TrimSuffix(output, "\n"); output == "" {
		return cty.StringVal("")
	}
	if migrate.LooksSecret(output) {
		return valueOf(secret)
	}
	return symbolic(secret, cty.StringVal(output))
}

// listCommands accounts for each run_cmd in a file, since one may be there for its effects.
func (t *tree) listCommands(f *file) {
	for _, call := range callsOf(f.body, "run_cmd") {
		s := site{t.draft, positionOf(call.Range())}
		if t.draft.AllowCommands {
			t.draft.Note(s.at, "run_cmd became a secret with `exec`, which runs only for a node that uses it. "+
				"Where its output decided a path, a name or a function's result, that was written down")
		} else {
			t.draft.Require(commandTodo(s))
		}
	}
}
