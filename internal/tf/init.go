package tf

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

// These files are in the root module's directory.
const (
	// overrideFile sorts after a module's own override files, and so wins.
	overrideFile  = "zzz_orchestrate_override.tf"
	stampFile     = ".terraform/orchestrate-init"
	selectionFile = ".terraform/environment"
)

var (
	errNoWorkspace = errors.New("the workspace does not exist")

	asksForInit = regexp.MustCompile(
		`(terraform|tofu) init|not installed|Failed to load plugin schemas|Missing required provider`)
	// inSettingsFile is a position in the file that writeBackend makes of a node's settings.
	inSettingsFile   = regexp.MustCompile(`\non \S*private/backend\.hcl line .*`)
	missingWorkspace = regexp.MustCompile(`selected workspace "[^"]*" does not exist|No existing workspaces`)
)

// whenReady runs an action in an initialized copy. Some reasons for init cannot
// be seen beforehand, such as a provider that only the state still names or a
// cache that was emptied, so the action gets a second try if it asks for one.
func (b *backend) whenReady(ctx context.Context, action func() error) error {
	if err := b.prepare(ctx); err != nil {
		return err
	}
	err := action()
	if err == nil || b.initialized || ctx.Err() != nil || !asksForInit.MatchString(err.Error()) {
		return err
	}
	if err := b.initialize(ctx, b.workspace()); err != nil {
		return err
	}
	return action()
}

// prepare runs init if the module needs it and its inputs have changed.
func (b *backend) prepare(ctx context.Context) error {
	stamp, _ := os.ReadFile(filepath.Join(b.copy.dir, stampFile))
	_, verified := installedLaunchers(b.copy.dir)
	switch {
	case len(stamp) > 0 && string(stamp) == b.stamp() && verified && unsealBackendFile(b):
		return nil
	case len(b.config.requirements) > 0 || b.needsBlock():
		return b.initialize(ctx, b.workspace())
	}
	return forgetInit(b.copy.dir)
}

// needsBlock is false if -state is all that the tool needs to find the state. No file
// of ours is then among the module's, where an archive of its directory would have it.
func (b *backend) needsBlock() bool {
	encrypted := b.encrypted || b.config.encrypted || b.run.tool.tofu && b.run.env["TF_ENCRYPTION"] != ""
	return b.config.backend != nil || encrypted || b.file == "" || b.forCommand
}

// direct reports whether providers are to have no launchers. A user's command gets
// the lock file and the packages as init leaves them.
func (b *backend) direct() bool { return b.forCommand || b.run.env[directVariable] != "" }

// stamp is a digest of everything that init depends on, but for secret settings,
// which a digest would let a reader guess at. A change of those breaks their seal.
func (b *backend) stamp() string {
	kind, settings := b.settings()
	settings = maps.Clone(settings)
	maps.DeleteFunc(settings, func(name string, _ any) bool { return b.secrets.has(name) })
	parts := []any{requirements(b.run, b.config), kind, settings, b.workspace(), b.copy.dir, b.needsBlock(), b.direct()}
	if block := b.config.backend; block != nil {
		parts = append(parts, block.kind)
		if !b.module.Source.generated.files[block.at.Filename].secret {
			parts = append(parts, block.text)
		}
	}
	return data.Digest(parts)
}

// forgetInit drops what ties a module's directory to a backend, so that init never
// offers to migrate state. Downloaded modules stay at their versions.
func forgetInit(dir string) error {
	problems := []error{localfs.Remove(filepath.Join(dir, stampFile)), localfs.Remove(backendFile(dir))}
	for _, name := range []string{sealedBackendFile, selectionFile, overrideFile, lockFile} {
		problems = append(problems, localfs.Remove(filepath.Join(dir, name)))
	}
	return errors.Join(problems...)
}

// initialize selects the workspace by file. Selected by TF_WORKSPACE, a missing
// one would be created. This way init fails, or falls back to the only other.
func (b *backend) initialize(ctx context.Context, workspace string) error {
	b.module.Request.Progress("initializing")
	args, err := b.writeBackend()
	selection := filepath.Join(b.copy.dir, selectionFile)
	if err == nil && workspace != defaultWorkspace {
		err = localfs.Write(selection, []byte(workspace))
	}
	if err != nil {
		return err
	}
	// A state may name a provider that the module no longer does.
	downloads := b.config.downloads || b.file == "" || localfs.Exists(b.file)
	atInit := defaultWorkspace
	if b.needsWorkspaceAtInit() {
		atInit = b.workspace()
	}
	err = withPluginCache(ctx, b.run, b.config, downloads, b.direct(), func() error { return b.run.plain(ctx, atInit, args...) })
	if err != nil && b.inS3Store() && strings.Contains(err.Error(), `"use_lockfile"`) {
		return refuseOldForS3(b.module, "this release of "+b.run.tool.String())
	}
	if err != nil && !b.inStore && inSettingsFile.MatchString(err.Error()) {
		m := b.module
		return nodes.Refuse(m.field(m.backendField()...), "%s", inSettingsFile.ReplaceAllString(err.Error(), ""))
	}
	_ = os.Chmod(backendFile(b.copy.dir), 0o600) // A module without a backend has none.
	selected, _ := os.ReadFile(selection)
	fellBack := workspace != defaultWorkspace && string(selected) != workspace
	if fellBack || err != nil && missingWorkspace.MatchString(err.Error()) {
		return errNoWorkspace
	}
	if err != nil || workspace != b.workspace() {
		return err
	}
	// Init had to see the state, for the providers that only it names.
	if !b.needsBlock() {
		err = errors.Join(localfs.Remove(filepath.Join(b.copy.dir, overrideFile)), localfs.Remove(backendFile(b.copy.dir)))
	}
	if err := errors.Join(err, sealBackendFile(b)); err != nil {
		return err
	}
	b.initialized = true
	return localfs.Write(filepath.Join(b.copy.dir, stampFile), []byte(b.stamp()))
}

// writeBackend readies the copy for init, and returns init's arguments.
func (b *backend) writeBackend() ([]string, error) {
	if err := forgetInit(b.copy.dir); err != nil {
		return nil, err
	}
	args := append([]string{"init", "-input=false", "-no-color"}, b.run.varArgs...)
	// A cloud block rejects this flag, and with no backend file has nothing to migrate from.
	if !b.isHosted() {
		args = append(args, "-reconfigure")
	}
	override, settings := b.settings()
	if override != "" {
		text := fmt.Appendf(nil, "terraform {\n  backend %q {}\n}\n", override)
		if err := localfs.Write(filepath.Join(b.copy.dir, overrideFile), text); err != nil {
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
	kind := override
	if kind == "" {
		kind = b.config.backend.kind
	}
	text, err := b.module.settingsAsHCL(kind, settings)
	if err != nil {
		return nil, err
	}
	name, err := b.copy.writePrivate("backend.hcl", text)
	return append(args, "-backend-config="+name), err
}
