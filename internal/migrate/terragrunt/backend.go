package terragrunt

import (
	"cmp"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/migrate"
	"github.com/orchestrate/orchestrate/internal/problem"
)

const stateName = "terraform.tfstate"

// bootstrapSettings match, for each backend, those with which Terragrunt creates the bucket.
// It does not pass them to Terraform.
var bootstrapSettings = map[string]*regexp.Regexp{
	"s3": regexp.MustCompile(`^(s3_bucket_tags|dynamodb_table_tags|(skip_)?accesslogging_.*|(skip_bucket|bucket_sse)_.*|` +
		`disable_bucket_update|enable_lock_table_ssencryption|disable_aws_client_checksums)$`),
	"gcs": regexp.MustCompile(`^(project|location|gcs_bucket_labels|skip_bucket_.*|enable_bucket_policy_only)$`),
}

// backendFile returns the generate attribute of remote_state, or nil.
func (u *unit) backendFile(state *block) *block {
	if state == nil || state.get("generate").IsNull() {
		return nil
	}
	file, todo := state.attributes["generate"].asBlock("remote_state")
	u.require(todo)
	return file
}

// clearBackendFile empties the file that Terragrunt would replace with a backend block.
func (u *unit) clearBackendFile(m *module) {
	state, _ := u.merged().remoteState()
	file := u.backendFile(state)
	if file == nil {
		return
	}
	name := filepath.Clean(u.text(file, "path"))
	_, exists := m.files[name]
	if m.keepsBackend = exists && u.text(file, "if_exists") == "skip"; m.keepsBackend {
		return
	}
	if u.generate(m, file, cty.StringVal(emptyFile(name))); !m.added[name].overwrite {
		delete(m.added, name)
	}
}

func (u *unit) setBackend(m *module) {
	state, todo := u.merged().remoteState()
	if u.require(todo); todo != nil {
		return
	}
	kind, field, s := m.backend, "backendConfig", u.site()
	settings := map[string]any{}
	if state != nil && !m.keepsBackend {
		kind, s, settings = u.text(state, "backend"), state.site, u.backendSettings(state)
		if u.backendFile(state) != nil {
			field = "backend"
		} else if m.known && m.backend != kind {
			u.leave(s, "remote_state", "the module has no %s backend block for remote_state to complete, so Terragrunt refuses it. "+
				"Add `generate` to remote_state and import again", kind)
		}
		if !state.get("encryption").IsNull() {
			u.leave(state.attributes["encryption"].site, "encryption", "state encryption has no translation, and the state cannot be read "+
				"without it. The nearest equivalent is OpenTofu's encryption block in `generate`, with its passphrase from a secret")
		}
	}
	maps.Copy(settings, u.entries("backendConfig"))
	delete(u.fields, "backendConfig")
	if kind == "local" || kind == "" && m.known {
		if u.locateLocalState(s, m, settings); kind == "" && len(settings) > 0 {
			kind, field = "local", "backend"
		}
	} else if kind == "" {
		u.locateLocalState(s, m, map[string]any{})
	}
	if u.fields[field] = settings; field == "backend" {
		u.fields[field] = map[string]any{kind: settings}
	}
}

func (u *unit) backendSettings(state *block) map[string]any {
	kind, settings := u.text(state, "backend"), map[string]any{}
	if state.attributes["config"] == nil {
		return settings
	}
	config, todo := state.attributes["config"].asBlock("the backend's config")
	if u.require(todo); todo != nil {
		return settings
	}
	var dropped []string
	for _, name := range config.names() {
		a, v := config.attributes[name], config.get(name)
		switch pattern := bootstrapSettings[kind]; {
		case pattern != nil && pattern.MatchString(name):
			dropped = append(dropped, name)
		case v.IsNull():
		case kind == "s3" && name == "lock_table":
			settings["dynamodb_table"] = formOf(v)
		case kind == "local":
			settings[name] = u.text(config, name)
		default:
			settings[name] = a.backendSetting(kind, name, formOf(v))
		}
	}
	if len(dropped) > 0 {
		state.draft.Note(state.at, "orchestrate does not create or update the bucket, so these were left out: %s", problem.Few(dropped))
	}
	return settings
}

func (s site) backendSetting(kind, name string, value any) any {
	credentials := map[string]string{
		"s3 secret_key": "AWS_SECRET_ACCESS_KEY", "s3 token": "AWS_SESSION_TOKEN", "s3 sse_customer_key": "AWS_SSE_CUSTOMER_KEY",
		"azurerm access_key": "ARM_ACCESS_KEY", "azurerm client_secret": "ARM_CLIENT_SECRET", "azurerm sas_token": "ARM_SAS_TOKEN",
		"gcs access_token": "GOOGLE_OAUTH_ACCESS_TOKEN", "gcs encryption_key": "GOOGLE_ENCRYPTION_KEY",
		"http password": "TF_HTTP_PASSWORD", "consul access_token": "CONSUL_HTTP_TOKEN",
	}
	variable := credentials[kind+" "+name]
	text, written := value.(string)
	switch {
	case written && text != "" && (variable != "" || name != "access_key" && migrate.HoldsCredential(text)):
		return s.draft.Withhold(s.at, cmp.Or(variable, migrate.VariableName("backend "+name)), text)
	case variable != "":
		s.draft.Conceal(value)
	case locates(name):
		s.draft.Reveal(value)
	}
	return s.draft.Guard(s.at, "backend "+name, value)
}

// locateLocalState points the settings at the unit's state file. Terragrunt counts a
// relative path from its cache, and orchestrate from the module's directory.
func (u *unit) locateLocalState(s site, m *module, settings map[string]any) {
	given, _ := settings["path"].(string)
	name := cmp.Or(given, m.statePath, stateName)
	if u.fields["workspace"] != nil {
		u.leave(s, "workspace", "a workspace's local state cannot be found. Set the local backend's workspace_dir to where it is")
		return
	}
	if !filepath.IsAbs(name) {
		found := u.findState(name)
		switch {
		case len(found) > 1:
			settings["path"] = s.draft.Todo(u.site().at, "state", "this unit has %d files that may be its state: %s. "+
				"Write the absolute path of the right one here", len(found), problem.Few(mapped(found, s.draft.Path)))
			return
		case len(found) == 0 && given == "" && m.statePath == "":
			s.draft.Note(u.site().at, "no backend and no state file was found for this unit, so the plan will create its resources")
			return
		case len(found) == 0:
			// Units that share a module must not come to share its state.
			found = []string{filepath.Join(u.dir, name)}
			s.draft.Note(u.site().at, "there is no state at this unit's relative path, so the plan will create its resources")
		case strings.Contains(found[0], cacheDir):
			s.draft.Note(u.site().at, "this unit's state is inside %s, where its node now finds it. Move it before that is cleaned", cacheDir)
		}
		name = found[0]
	}
	if settings["path"] = name; m.local && isInside(filepath.Dir(u.tree.top), name) {
		settings["path"] = migrate.Relative(m.source.dir, name)
	}
}

const cacheDir = ".terragrunt-cache"

// findState returns the files that a relative path names from Terragrunt's working
// directories, or failing that from the unit.
func (u *unit) findState(name string) (found []string) {
	_ = filepath.WalkDir(filepath.Join(u.dir, cacheDir), func(full string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == ".terraform" || entry.Name() == ".git") {
			return filepath.SkipDir
		}
		if state := filepath.Join(filepath.Dir(full), name); filepath.Base(full) == configName && migrate.IsFile(state) && !slices.Contains(found, state) {
			found = append(found, state)
		}
		return nil
	})
	if own := filepath.Join(u.dir, name); len(found) == 0 && migrate.IsFile(own) {
		return []string{own}
	}
	return found
}
