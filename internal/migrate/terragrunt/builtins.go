package terragrunt

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

// A contextual is a function that depends on where it is called. It is given its first
// `texts` arguments as constant strings, and the others as they are.
type contextual struct {
	least, most, texts int
	call               func(e evaluator, s site, texts []string, rest []cty.Value) cty.Value
}

func contextuals() map[string]contextual {
	const many = 1 << 10
	text := func(get func(e evaluator) string) contextual {
		return contextual{call: func(e evaluator, _ site, _ []string, _ []cty.Value) cty.Value { return cty.StringVal(get(e)) }}
	}
	list := func(items ...string) contextual {
		return contextual{call: func(evaluator, site, []string, []cty.Value) cty.Value { return stringList(items...) }}
	}
	fromRoot := func(get func(root, dir string) string) contextual {
		return contextual{call: func(e evaluator, s site, _ []string, _ []cty.Value) cty.Value { return e.fromRepoRoot(s, get) }}
	}
	fromInclude := func(get func(included, dir string) string) contextual {
		return contextual{0, 1, 1, func(e evaluator, s site, names []string, _ []cty.Value) cty.Value {
			return e.fromInclude(s, names, get)
		}}
	}
	first := func(a, _ string) string { return a }
	back := func(a, b string) string { return migrate.Relative(b, a) }
	return map[string]contextual{
		"get_terragrunt_dir":             text(func(e evaluator) string { return e.dir }),
		"get_original_terragrunt_dir":    text(func(e evaluator) string { return e.unitDir }),
		"get_platform":                   text(func(evaluator) string { return runtime.GOOS }),
		"get_terragrunt_source_cli_flag": text(func(evaluator) string { return "" }),

		"get_repo_root": fromRoot(first), "get_path_from_repo_root": fromRoot(migrate.Relative), "get_path_to_repo_root": fromRoot(back),
		"get_parent_terragrunt_dir": fromInclude(first), "path_relative_to_include": fromInclude(migrate.Relative),
		"path_relative_from_include": fromInclude(back),

		"get_terraform_commands_that_need_vars":        list("apply", "console", "destroy", "import", "plan", "push", "refresh"),
		"get_terraform_commands_that_need_locking":     list("apply", "destroy", "import", "plan", "refresh", "taint", "untaint"),
		"get_terraform_commands_that_need_input":       list("apply", "import", "init", "plan", "refresh"),
		"get_terraform_commands_that_need_parallelism": list("apply", "plan", "destroy"),
		"get_default_retryable_errors":                 list(transientErrors),

		"find_in_parent_folders": {0, 2, 2, evaluator.findInParents},
		"get_env":                {1, 2, 1, evaluator.getEnv},
		"read_terragrunt_config": {1, 2, 1, evaluator.readConfig},
		"read_tfvars_file":       {1, 1, 1, evaluator.readVarFile},
		"sops_decrypt_file":      {1, 1, 1, evaluator.decrypt},
		"run_cmd":                {1, many, many, evaluator.runCommand},
		"file":                   {1, 1, 1, evaluator.readFile},
		"filebase64":             {1, 1, 1, evaluator.readBase64},
		"templatefile":           {2, 2, 1, evaluator.template},
		"abspath": {1, 1, 1, func(e evaluator, _ site, names []string, _ []cty.Value) cty.Value {
			return cty.StringVal(localfs.Resolve(e.unitDir, names[0]))
		}},
		"get_terraform_command": {call: func(_ evaluator, s site, _ []string, _ []cty.Value) cty.Value {
			s.draft.Note(s.at, `a node is the same for every command, so get_terraform_command() was taken to be "apply"`)
			return cty.StringVal("apply")
		}},
		"mark_as_read": {1, 1, 0, func(_ evaluator, _ site, _ []string, rest []cty.Value) cty.Value { return rest[0] }},
	}
}

// callInContext reports false for a function that needs no context.
func (e evaluator) callInContext(s site, name string, args []cty.Value) (cty.Value, bool) {
	if strings.HasPrefix(name, "get_aws_") && len(args) == 0 {
		// It would take a call to AWS, and the answer would depend on who is asking.
		tag := migrate.Tag{Name: strings.ToUpper(strings.TrimPrefix(name, "get_")), Origin: name + "()", At: s.at}
		if given := os.Getenv(tag.Name); given != "" {
			tag.Value, tag.Origin = given, "$"+tag.Name+" in the place of "+tag.Origin
		}
		return valueOf(s.draft.Tag(tag)), true
	}
	if f, ok := e.file.functions[name]; ok {
		return s.callLibrary(name, f, args), true
	}
	f, ok := e.tree.contextuals[name]
	if !ok {
		return cty.NilVal, false
	}
	if len(args) < f.least || len(args) > f.most {
		return s.fail("%s has the wrong number of arguments", name), true
	}
	var texts []string
	for _, arg := range args[:min(f.texts, len(args))] {
		text, todo := s.settleAs("an argument of "+name, arg, cty.String)
		if todo != nil {
			return valueOf(todo), true
		}
		texts = append(texts, text.AsString())
	}
	return f.call(e, s, texts, args[len(texts):]), true
}

func (e evaluator) fromRepoRoot(s site, get func(root, dir string) string) cty.Value {
	for dir := e.dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if localfs.Exists(filepath.Join(dir, ".git")) {
			e.tree.reach(dir)
			return cty.StringVal(get(dir, e.dir))
		}
	}
	return s.fail("this is not in a Git repository")
}

func (e evaluator) fromInclude(s site, names []string, get func(included, dir string) string) cty.Value {
	switch {
	case e.included:
		return cty.StringVal(get(filepath.Dir(e.file.name), e.dir))
	case len(e.includes) == 0:
		return cty.StringVal(get(e.dir, e.dir))
	}
	for _, one := range e.includes {
		if len(e.includes) == 1 || len(names) == 1 && names[0] == one.name {
			return cty.StringVal(get(filepath.Dir(one.file.name), e.dir))
		}
	}
	return s.fail("this has to name one of the include blocks")
}

func (e evaluator) findInParents(s site, args []string, _ []cty.Value) cty.Value {
	name := configName
	if len(args) > 0 && args[0] != "" {
		name = args[0]
	}
	for dir := e.dir; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if found := filepath.Join(dir, name); localfs.Exists(found) {
			e.tree.reach(dir)
			return cty.StringVal(found)
		}
	}
	if len(args) == 2 {
		return cty.StringVal(args[1])
	}
	return s.fail("no parent directory has %s", name)
}

func (e evaluator) getEnv(s site, names []string, rest []cty.Value) cty.Value {
	name := names[0]
	if len(rest) == 0 {
		return valueOf(s.draft.Getenv(s.at, name, nil))
	}
	_, set := os.LookupEnv(name)
	if !isConstant(rest[0]) && !set {
		s.draft.Note(s.at, "$%s is not set, so its computed default was taken, and setting it has no effect", name)
		return rest[0]
	} else if !isConstant(rest[0]) {
		return valueOf(s.draft.Getenv(s.at, name, nil))
	}
	fallback, todo := s.settleAs("the default of get_env", rest[0], cty.String)
	if todo != nil {
		return valueOf(todo)
	}
	return valueOf(s.draft.Getenv(s.at, name, new(fallback.AsString())))
}
