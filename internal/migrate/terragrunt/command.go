package terragrunt

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

func (s site) leaveCommand(args []string) *migrate.Todo {
	todo := s.draft.TodoFor(migrate.List(args), s.at, "run_cmd", "run_cmd was not run. Import with --allow-commands, or write its output here. "+
		"The nearest equivalent is a secret with `exec`")
	s.draft.Require(todo)
	return todo
}

// runCommand gives a secret that runs the command, since nothing says that its output is
// none. It is run now as well, unless it is quiet, in case that output is needed to go on.
func (e evaluator) runCommand(s site, args []string, _ []cty.Value) cty.Value {
	if e.tree.commands[s.at] = true; !s.draft.AllowCommands {
		return valueOf(s.leaveCommand(args))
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

// listCommands accounts for each run_cmd, since one may be there only for its effects.
func (t *tree) listCommands() {
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		for _, call := range callsOf(t.files[name].body, "run_cmd") {
			switch s := (site{t.draft, positionOf(call.Range())}); {
			case !t.draft.AllowCommands && !t.commands[s.at]:
				s.leaveCommand(nil)
			case t.draft.AllowCommands && !t.commands[s.at]:
				t.draft.Note(s.at, "no node uses the output of this run_cmd, so it was left out")
			case t.draft.AllowCommands:
				t.draft.Note(s.at, "run_cmd became a secret with `exec`, which runs only for a node that uses it. "+
					"Where its output decided a path, a name or a function's result, that was written down")
			}
		}
	}
}
