package terragrunt

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

// An assignment is a -var or a -var-file. A later one wins.
type assignment struct {
	site
	file string
	// name and value are set if file is not.
	name  string
	value cty.Value
}

// readArguments translates the extra_arguments blocks, and returns what they assign.
func (u *unit) readArguments() (assigned []assignment) {
	for _, b := range u.merged().blocksOf("extra_arguments") {
		commands := u.texts(b, "commands")
		applies, plans := slices.Contains(commands, "apply"), slices.Contains(commands, "plan")
		if !applies && !plans && !slices.Contains(commands, "init") {
			b.draft.Note(b.at, "these arguments are for no command that `up` runs, and were left out")
			continue
		}
		u.readEnvVars(b)
		own := u.readFlags(b, commands)
		for _, name := range u.texts(b, "required_var_files") {
			own = append(own, assignment{site: b.attributes["required_var_files"].site, file: u.varFile(name)})
		}
		for _, name := range u.texts(b, "optional_var_files") {
			s := b.attributes["optional_var_files"].site
			if file := u.varFile(name); migrate.IsFile(file) {
				own = append(own, assignment{site: s, file: file})
			} else {
				s.draft.Note(s.at, "optional var files that do not exist now were left out")
			}
		}
		if applies || plans {
			assigned = append(assigned, own...)
		}
		if applies != plans && len(own) > 0 {
			b.draft.Note(b.at, "these variables were for only one of plan and apply, and now are for both")
		}
	}
	return assigned
}

// varFile resolves a name from the working directory, which has the unit's files over the source's.
func (u *unit) varFile(name string) string {
	own := filepath.Clean(localfs.Resolve(u.dir, name))
	if m := u.module(); !migrate.IsFile(own) && m.local && m.sourceHas(name) {
		return filepath.Join(m.source.dir, name)
	}
	return own
}

func (u *unit) readEnvVars(b *block) {
	if b.attributes["env_vars"] == nil {
		return
	}
	variables, todo := b.attributes["env_vars"].asBlock("env_vars")
	if u.require(todo); todo != nil {
		return
	}
	for _, name := range variables.names() {
		s, value := variables.attributes[name].site, migrate.Join(formAs(variables.get(name), cty.String))
		text, written := value.(string)
		variable, setsVariable := strings.CutPrefix(name, variablePrefix)
		declared := u.module().variables[variable]
		switch {
		case variables.get(name).IsNull():
		case name == "TF_WORKSPACE":
			u.fields["workspace"] = u.text(variables, name)
		case name == "TF_DATA_DIR" || name == "TF_PLUGIN_CACHE_DIR":
			s.draft.Note(s.at, "orchestrate keeps its own working directories and plugin cache, so %s was left out", name)
		case migrate.NamesPassword(name) && written && text != "":
			u.entries("env")[name] = s.draft.Withhold(s.at, name, text)
		case setsVariable && declared != nil && declared.sensitive:
			u.entries("env")[name] = formOf(s.guard(variable, true, valueOf(value)))
		default:
			if u.entries("env")[name] = s.draft.Guard(s.at, name, value); migrate.NamesPassword(name) {
				s.draft.Conceal(value)
			}
		}
	}
}

// flagsOf returns a block's arguments, with each value joined to its flag by "=".
func (u *unit) flagsOf(b *block) (flags []cty.Value) {
	if b.get("arguments").IsNull() {
		return nil
	}
	s := b.attributes["arguments"].site
	list := s.open(b.get("arguments"))
	if !isSequence(list) {
		u.texts(b, "arguments")
		return nil
	}
	for rest := list.AsValueSlice(); len(rest) > 0; rest = rest[1:] {
		flag := rest[0]
		if text, _ := formOf(flag).(string); len(rest) > 1 &&
			slices.Contains(strings.Fields("var var-file backend-config lock-timeout parallelism out target"), strings.TrimLeft(text, "-")) {
			flag, rest = s.concatenate([]cty.Value{flag, cty.StringVal("="), rest[1]}), rest[1:]
		}
		flags = append(flags, flag)
	}
	return flags
}

// cutPair splits "-var=NAME=VALUE", in which the value need not be a constant.
func cutPair(flag cty.Value, wanted string) (name string, value cty.Value, ok bool) {
	parts, isText := formOf(flag).(migrate.Text)
	if !isText {
		parts = migrate.Text{formOf(flag)}
	}
	head, _ := parts[0].(string)
	words := strings.SplitN(strings.TrimLeft(head, "-"), "=", 3)
	if len(words) < 3 || words[0] != wanted {
		return "", cty.NilVal, false
	}
	return words[1], valueOf(migrate.Join(words[2], parts[1:])), true
}

func (u *unit) readFlags(b *block, commands []string) (assigned []assignment) {
	for _, flag := range u.flagsOf(b) {
		s := b.attributes["arguments"].site
		if name, value, ok := cutPair(flag, "var"); ok {
			assigned = append(assigned, assignment{site: s, name: name, value: value})
			continue
		}
		if name, value, ok := cutPair(flag, "backend-config"); ok {
			u.entries("backendConfig")[name] = s.backendSetting(u.module().backend, name, formOf(value))
			continue
		}
		settled, todo := s.settleAs("an argument", flag, cty.String)
		if u.require(todo); todo != nil {
			continue
		}
		switch name, value, _ := strings.Cut(strings.TrimLeft(settled.AsString(), "-"), "="); name {
		case "var-file":
			assigned = append(assigned, assignment{site: s, file: u.varFile(value)})
		case "backend-config":
			u.readBackendFile(s, u.varFile(value))
		case "parallelism":
			for _, command := range []string{"plan", "apply"} {
				if slices.Contains(commands, command) {
					u.addFlag(command, "-parallelism="+value)
				}
			}
		case "lock-timeout":
			s.draft.Note(s.at, "-lock-timeout was left out. Give --lock-timeout %s to up and down", value)
		case "input", "auto-approve", "no-color", "compact-warnings", "out", "reconfigure", "detailed-exitcode", "upgrade", "json":
			s.draft.Note(s.at, "orchestrate decides how Terraform is run, so -%s was left out", name)
		default:
			u.leave(s, "argument "+name, "the argument -%s has no translation. The nearest equivalent is TF_CLI_ARGS_plan or the like in `env`", name)
		}
	}
	return assigned
}

func (u *unit) readBackendFile(s site, name string) {
	values, err := readVariables(name)
	if err != nil {
		u.require(failure(s.fail("%v", err)))
		return
	}
	for key, value := range values {
		u.entries("backendConfig")[key] = s.backendSetting(u.module().backend, key, formOf(value))
	}
	s.noteCopy()
}
