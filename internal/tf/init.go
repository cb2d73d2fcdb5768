package tf

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
)

// overrideFile sorts after a module's own override files, and so wins.
const overrideFile = "zzz_orchestrate_override.tf"

var (
	errNoWorkspace = errors.New("the workspace does not exist")

	asksForInit      = regexp.MustCompile(`(terraform|tofu) init|not installed|Failed to load plugin schemas|Missing required provider`)
	blamesProvider   = regexp.MustCompile(`(?i)provider|lock file`)
	missingWorkspace = regexp.MustCompile(`selected workspace "[^"]*" does not exist|No existing workspaces`)
)

// whenReady runs an action in an initialized copy. Some reasons for init cannot
// be seen beforehand, such as a provider that only the state still names or a
// cache that was emptied, so the action gets a second try if it asks for one.
func (s *session) whenReady(ctx context.Context, action func() error) error {
	if err := s.prepare(ctx); err != nil {
		return err
	}
	err := action()
	if err == nil || s.fresh || ctx.Err() != nil || !asksForInit.MatchString(err.Error()) {
		return err
	}
	if err := s.initialize(ctx, s.backendWorkspace()); err != nil {
		return err
	}
	return action()
}

// prepare runs init if the module needs it and its inputs have changed.
func (s *session) prepare(ctx context.Context) error {
	if s.ready {
		return nil
	}
	stamp, _ := os.ReadFile(s.stampFile())
	var err error
	switch {
	case len(stamp) > 0 && string(stamp) == s.stamp():
	case len(s.config.requirements) > 0 || s.config.backend != nil || s.config.encrypted || s.place.file == "":
		err = s.initialize(ctx, s.backendWorkspace())
	default:
		err = s.forgetInit()
	}
	s.ready = err == nil
	return err
}

func (s *session) stampFile() string { return filepath.Join(s.dir, ".terraform", "orchestrate-init") }

// stamp is a digest of everything that init depends on.
func (s *session) stamp() string {
	kind, settings := s.backendSettings()
	return data.Digest([]any{s.requirements(), kind, settings, s.config.backendText(), s.backendWorkspace(), s.dir})
}

func (c *config) backendText() string {
	if c.backend == nil {
		return ""
	}
	return c.backend.kind + c.backend.text
}

// requirements is a digest of what decides the choice of providers.
func (s *session) requirements() string {
	binary := s.tool.path
	if info, err := os.Stat(binary); err == nil {
		binary = fmt.Sprint(binary, info.Size(), info.ModTime().Unix())
	}
	return data.Digest([]any{binary, s.config.requirements, s.committedLock(), s.env["TF_CLI_CONFIG_FILE"]})
}

func (s *session) committedLock() []byte {
	content, _ := s.module.Source.File(lockFile)
	return content
}

// backendSettings returns the kind of backend to put in place of the module's,
// if any, and the backend's configuration.
func (s *session) backendSettings() (override string, settings map[string]any) {
	switch {
	case s.place.file != "":
		return "local", map[string]any{"path": s.place.file}
	case s.place.storage:
		return "s3", s.storageSettings()
	}
	return "", s.module.BackendConfig
}

// backendWorkspace is the workspace by which the backend finds the state. The
// local backend obeys its path only in the default one.
func (s *session) backendWorkspace() string {
	if s.place.file != "" {
		return defaultWorkspace
	}
	return s.module.workspace()
}

// forgetInit drops what ties the copy to a backend, so that init never offers
// to migrate state. Downloaded modules stay at their versions.
func (s *session) forgetInit() error {
	var problems []error
	for _, name := range []string{".terraform/orchestrate-init", ".terraform/terraform.tfstate", ".terraform/environment", overrideFile, lockFile} {
		problems = append(problems, localfs.Remove(filepath.Join(s.dir, name)))
	}
	return errors.Join(problems...)
}

// initialize selects the workspace by file. Selected by TF_WORKSPACE, a missing
// one would be created. This way init fails, or falls back to the only other.
func (s *session) initialize(ctx context.Context, workspace string) error {
	s.module.Request.Progress("initializing")
	args, err := s.writeBackend()
	selection := filepath.Join(s.dir, ".terraform", "environment")
	if err == nil && workspace != defaultWorkspace {
		err = file{data: []byte(workspace), mode: 0o600}.write(selection)
	}
	if err != nil {
		return err
	}
	err = s.withProviders(ctx, func() error { return s.runPlain(ctx, defaultWorkspace, args...) })
	_ = os.Chmod(s.backendFile(), 0o600) // A module without a backend has none.
	selected, _ := os.ReadFile(selection)
	if err != nil && missingWorkspace.MatchString(err.Error()) || workspace != defaultWorkspace && string(selected) != workspace {
		return errNoWorkspace
	}
	if err != nil || workspace != s.backendWorkspace() {
		return err
	}
	s.ready, s.fresh = true, true
	return file{data: []byte(s.stamp()), mode: 0o600}.write(s.stampFile())
}

// backendFile is where init repeats the backend's settings, credentials included.
func (s *session) backendFile() string { return filepath.Join(s.dir, ".terraform", stateFile) }

// writeBackend readies the copy for init, and returns init's arguments.
func (s *session) writeBackend() ([]string, error) {
	if err := s.forgetInit(); err != nil {
		return nil, err
	}
	args := append([]string{"init", "-input=false", "-no-color", "-reconfigure"}, s.varArgs...)
	override, settings := s.backendSettings()
	if override != "" {
		text := fmt.Sprintf("terraform {\n  backend %q {}\n}\n", override)
		if err := os.WriteFile(filepath.Join(s.dir, overrideFile), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	if len(settings) == 0 {
		return args, nil
	}
	settings, err := data.Plain(settings)
	if err != nil {
		return nil, err
	}
	// In JSON, OpenTofu would expand a "${" that Terraform takes literally.
	text := hclwrite.NewEmptyFile()
	s.module.writeSettings(text.Body(), settings)
	name, err := s.writePrivate("backend.hcl", text.Bytes())
	return append(args, "-backend-config="+name), err
}

func (m *Module) writeSettings(body *hclwrite.Body, settings map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		// This is the one setting of any backend that is a block.
		inner, ok := settings[name].(map[string]any)
		if !ok || name != "workspaces" {
			body.SetAttributeValue(name, m.toCty(m.field("backendConfig", name), settings[name]))
			continue
		}
		block := body.AppendNewBlock(name, nil).Body()
		for _, key := range slices.Sorted(maps.Keys(inner)) {
			block.SetAttributeValue(key, m.toCty(m.field("backendConfig", name, key), inner[key]))
		}
	}
}

// withProviders runs init so that all nodes share one download of a provider.
//
// Terraform's plugin cache is not safe for concurrent writers, and it is passed
// over unless the lock file has a checksum for this platform. So the first init
// of a set of requirements runs alone and leaves its completed lock file in the
// cache. Those that start from that file only read, and run side by side.
func (s *session) withProviders(ctx context.Context, run func() error) error {
	cache := filepath.Join(s.module.Request.CacheDir, "terraform")
	plugins := s.env["TF_PLUGIN_CACHE_DIR"]
	if plugins == "" {
		plugins = filepath.Join(cache, "plugins")
	}
	if err := os.MkdirAll(plugins, 0o700); err != nil {
		return err
	}
	s.env["TF_PLUGIN_CACHE_DIR"] = plugins
	if s.committedLock() == nil {
		// There is no checksum of the user's for this to weaken.
		s.env["TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"] = "true"
	}
	from := func(lock []byte) error {
		if err := os.WriteFile(filepath.Join(s.dir, lockFile), lock, 0o600); err != nil {
			return err
		}
		return run()
	}
	if !s.config.downloads && s.place.file != "" && !localfs.Exists(s.place.file) {
		return from(s.committedLock())
	}
	completed := filepath.Join(cache, "locks", data.Digest([]string{plugins, s.requirements()}))
	return s.shareDownload(ctx, filepath.Join(cache, "plugins.lock"), completed, from)
}

func (s *session) shareDownload(ctx context.Context, turnFile, completed string, initFrom func(lock []byte) error) error {
	failed := false
	for {
		if lock, err := os.ReadFile(completed); err == nil && !failed {
			// What a remote child module or the state requires can outgrow the file.
			if err := initFrom(lock); err == nil || ctx.Err() != nil || !blamesProvider.MatchString(err.Error()) {
				return err
			}
			failed = true
		}
		turn, err := proc.Acquire(ctx, turnFile, func(string) { s.module.Request.Progress("waiting for providers") })
		if err != nil {
			return err
		}
		if failed || !localfs.Exists(completed) {
			defer turn.Release()
			break
		}
		turn.Release()
	}
	if err := initFrom(s.committedLock()); err != nil {
		return err
	}
	lock, err := os.ReadFile(filepath.Join(s.dir, lockFile))
	if err != nil {
		return err
	}
	return localfs.Replace(completed, lock)
}

// createWorkspace is a write to the backend, so only Apply may call it.
func (s *session) createWorkspace(ctx context.Context) error {
	// The default workspace may be absent or forbidden, and is not needed.
	if err := s.initialize(ctx, defaultWorkspace); err != nil && !localfs.Exists(s.backendFile()) {
		return err
	}
	args := append(append([]string{"workspace", "new", "-no-color"}, s.earlyVars()...), s.module.workspace())
	if err := s.runPlain(ctx, s.module.workspace(), args...); err != nil {
		return err
	}
	return s.initialize(ctx, s.backendWorkspace())
}
