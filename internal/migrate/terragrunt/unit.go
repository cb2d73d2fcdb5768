package terragrunt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/migrate"
	"github.com/orchestrate/orchestrate/internal/proc"
)

// A unit is a directory that Terragrunt applies, and the node that it becomes.
type unit struct {
	*config
	name     string
	excluded bool
	fields   map[string]any
	// working is its module, once assembling has begun and ended.
	working    *module
	assembling bool
}

// path is the unit's directory from the imported one.
func (u *unit) path() string {
	if u.dir == u.tree.root {
		return ""
	}
	return migrate.Relative(u.tree.root, u.dir)
}

// pathInKey is the longest end of the path that the backend or a generated file holds, since
// a key may start below the imported directory.
func (u *unit) pathInKey() string {
	texts := strings.Join(migrate.Find[string]([]any{u.fields["backend"], u.fields["backendConfig"], u.fields["generate"]}), "\n")
	for end, more := u.path(), true; more; _, end, more = strings.Cut(end, "/") {
		if strings.Contains(texts, end+"/") {
			return end
		}
	}
	return u.path()
}

func (u *unit) site() site { return site{u.tree.draft, migrate.Position{File: u.own.file.name}} }

// require lists the todos that are not nil.
func (u *unit) require(todos ...*migrate.Todo) {
	for _, todo := range todos {
		if todo != nil {
			u.tree.draft.Require(todo, cmp.Or(u.name, u.path()))
		}
	}
}

// leave lists something of the unit's that has no translation.
func (u *unit) leave(s site, name, format string, args ...any) {
	u.require(s.draft.Todo(s.at, name, format, args...))
}

// text, texts and flag read a setting, and list it if that cannot be done.
func (u *unit) text(b *block, name string) string {
	text, todo := b.text(name)
	u.require(todo)
	return text
}

func (u *unit) texts(b *block, name string) []string {
	texts, todo := b.texts(name)
	u.require(todo)
	return texts
}

func (u *unit) flag(b *block, name string) bool {
	flag, todo := b.flag(name, false)
	u.require(todo)
	return flag
}

// entries returns one of the node's fields that hold settings by name.
func (u *unit) entries(field string) map[string]any {
	if u.fields[field] == nil {
		u.fields[field] = map[string]any{}
	}
	return u.fields[field].(map[string]any)
}

// isExcluded reports whether `run --all apply` leaves the unit out.
func (u *unit) isExcluded() bool {
	all := u.merged()
	if all.terraform.attributes["source"] == nil && !hasConfigFiles(u.dir) && len(all.generate)+len(all.blocksOf("generate")) == 0 {
		u.excluded = true
		u.tree.draft.Note(u.site().at, "this has no source and no Terraform files, so it is not a node")
		return true
	}
	// A root file sets skip to keep itself from being run, and does not mean its units.
	if u.excluded = u.flag(u.own.settings.top, "skip"); u.excluded {
		u.tree.draft.Note(all.top.attributes["skip"].at, "%s is skipped, so it is not a node", u.path())
	} else if u.flag(all.top, "skip") {
		u.tree.draft.Note(all.top.attributes["skip"].at, "skip was taken to mean this file alone, so the units that include it are nodes")
	}
	for _, b := range all.blocksOf("exclude") {
		if !u.flag(b, "if") {
			continue
		}
		actions := u.texts(b, "actions")
		switch {
		case slices.ContainsFunc([]string{"all", "all_except_output", "apply"}, func(a string) bool { return slices.Contains(actions, a) }):
			u.excluded = true
			b.draft.Note(b.at, "%s is excluded, so it is not a node", u.path())
			if u.flag(b, "exclude_dependencies") {
				u.leave(b.site, "exclude", "exclude_dependencies has no translation, so its dependencies are nodes. The nearest equivalent is `paused`")
			}
		case slices.Contains(actions, "destroy"):
			u.fields["protect"] = true
		default:
			b.draft.Note(b.at, "this excludes no unit from apply or destroy, and was left out")
		}
	}
	return u.excluded
}

func (u *unit) translate() {
	m := u.module()
	if workspace := os.Getenv("TF_WORKSPACE"); workspace != "" && workspace != "default" {
		u.fields["workspace"] = u.tree.draft.Getenv(migrate.Position{File: u.tree.root}, "TF_WORKSPACE", &workspace)
	}
	u.setVariables(m, u.readArguments())
	u.setBackend(m)
	u.setGenerated(m)
	for _, name := range u.merged().top.names() {
		u.translateAttribute(name)
	}
	for _, name := range u.merged().terraform.names() {
		if !slices.Contains([]string{"source", "include_in_copy", "exclude_from_copy"}, name) {
			u.tree.draft.Note(u.merged().terraform.attributes[name].at, "%s concerns Terragrunt's own cache, and was left out", name)
		}
	}
	for _, b := range u.merged().blocks {
		u.translateBlock(b)
	}
	u.order()
	for field, value := range u.fields {
		if entries, ok := value.(map[string]any); ok && len(entries) == 0 {
			delete(u.fields, field)
		}
	}
}

// binary is the program that Terragrunt would run here, if orchestrate might choose another.
// Terragrunt prefers OpenTofu, and orchestrate Terraform.
func (u *unit) binary() string {
	named := cmp.Or(os.Getenv("TG_TF_PATH"), os.Getenv("TERRAGRUNT_TFPATH"), u.text(u.merged().top, "terraform_binary"))
	if found, _ := exec.LookPath(filepath.Base(named)); named != "" && found == named {
		return filepath.Base(named)
	}
	if named != "" {
		return named
	}
	lock, _ := os.ReadFile(filepath.Join(u.dir, lockName))
	switch _, err := exec.LookPath("tofu"); {
	case strings.Contains(string(lock), `"registry.terraform.io/`):
		return "terraform"
	case err == nil || strings.Contains(string(lock), `"registry.opentofu.org/`):
		return "tofu"
	}
	return ""
}

func (u *unit) translateAttribute(name string) {
	top := u.merged().top
	s := top.attributes[name].site
	switch name {
	case "inputs", "generate", "remote_state", "skip", "terraform_binary", "retry_max_attempts", "retry_sleep_interval_sec",
		"iam_assume_role_duration", "iam_assume_role_session_name", "iam_web_identity_token":
	case "prevent_destroy":
		if u.flag(top, name) {
			u.fields["protect"] = true
		}
	case "retryable_errors":
		u.addRetry(top, "retry_max_attempts", "retry_sleep_interval_sec")
	case "iam_role":
		if role := formOf(top.get(name)); role != nil && role != any("") {
			u.leave(s, name, "iam_role has no translation, so Terraform would run with your own credentials. The nearest equivalent "+
				"is a profile with that role_arn, named in `env: AWS_PROFILE`, or assume_role in the provider and the backend")
		}
	case "terraform_version_constraint":
		s.draft.Note(s.at, "%s was left out. Put it in the modules' required_version", name)
	case "terragrunt_version_constraint", "download_dir":
		s.draft.Note(s.at, "%s concerns Terragrunt itself, and was left out", name)
	default:
		u.leave(s, name, "%s is not a setting that the import knows, so it has no translation", name)
	}
}

func (u *unit) translateBlock(b *block) {
	switch b.kind {
	case "include", "locals", "dependency", "dependencies", "generate", "remote_state", "extra_arguments", "feature", "exclude":
	case "before_hook", "after_hook", "error_hook":
		u.leaveHook(b)
	case "errors":
		for _, inner := range b.blocks {
			if inner.kind == "retry" {
				u.addRetry(inner, "max_attempts", "sleep_interval_sec")
			} else {
				u.leave(inner.site, inner.kind+" "+inner.name, "errors cannot be ignored. The nearest equivalent is `retry`")
			}
		}
	case "catalog":
		b.draft.Note(b.at, "catalog concerns Terragrunt itself, and was left out")
	case "engine":
		u.leave(b.site, b.kind, "an engine has no translation. The nearest equivalent is a program named in `binary`")
	default:
		u.leave(b.site, b.kind, "%s is not a block that the import knows, so it has no translation", b.kind)
	}
}

func (u *unit) leaveHook(b *block) {
	if condition := b.get("if"); isConstant(condition) && formOf(condition) == any(false) {
		b.draft.Note(b.at, "the %s %q is switched off, and was left out", b.kind, b.name)
		return
	}
	nearest := map[string]string{
		"before_hook": "a `command` node with `before`",
		"after_hook":  "a `command` node that depends on this one, or `checks` if it only tests",
		"error_hook":  "`retry`, or a step in CI that runs when `up` fails",
	}
	u.leave(b.site, b.kind+" "+b.name, "the %s %q was not translated or run. The nearest equivalent is %s", b.kind, b.name, nearest[b.kind])
}

// transientErrors stands for Terragrunt's default list, which names the same failures for
// each step at which they occur.
const transientErrors = `(?s)TLS.*handshake timeout|tcp.*timeout|connection reset by peer|Client\.Timeout exceeded|` +
	`(provider|registry|discovery document).*(timeout|context deadline exceeded)|429 Too Many Requests|returned error: 429|` +
	`TooManyUpdates|NoSuchBucket|update this alarm is in progress|Connection closed by remote host`

// addRetry merges a rule into the node's one, which takes the most attempts and its delay.
func (u *unit) addRetry(b *block, attemptsName, delayName string) {
	patterns := u.texts(b, "retryable_errors")
	if len(patterns) == 0 {
		return
	}
	retry := u.entries("retry")
	earlier, _ := retry["on"].([]any)
	retry["on"] = append(earlier, migrate.List(patterns)...)
	attempts := json.Number(cmp.Or(u.text(b, attemptsName), "3"))
	wanted, _ := attempts.Int64()
	if most, _ := json.Number(fmt.Sprint(retry["attempts"])).Int64(); wanted > most || len(earlier) == 0 {
		retry["attempts"], retry["delay"] = json.Number(fmt.Sprint(max(wanted, 1))), cmp.Or(u.text(b, delayName), "5")+"s"
	}
	if len(earlier) > 0 {
		b.draft.Note(b.at, "a node has one `retry`, so the rules were joined, with the most attempts of any")
	}
}

// addFlag passes a flag to one of Terraform's commands.
func (u *unit) addFlag(command, flag string) {
	earlier, _ := u.entries("env")["TF_CLI_ARGS_"+command].(string)
	u.entries("env")["TF_CLI_ARGS_"+command] = strings.TrimSpace(earlier + " " + proc.ShellLine(flag))
}
