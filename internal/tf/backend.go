package tf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
)

// A backend reads and writes the state at a location, and keeps the working copy
// initialized for it.
type backend struct {
	location
	module *Module
	config *config
	copy   *workingCopy
	run    *runner
	// secrets are the settings that must not stay in the cache.
	secrets settingFilter

	// initialized is set once this operation has run init, and unsealed once the
	// tool can read the secret settings.
	initialized, unsealed bool
	// encrypted is set once a local file has turned out to be.
	encrypted bool
	// forCommand is set if the tool must find the state without our flags.
	forCommand bool
}

// settings returns the kind of backend to put in place of the module's, if any,
// and the backend's configuration.
func (b *backend) settings() (override string, settings map[string]any) {
	switch {
	case b.file != "" && b.forCommand && b.module.workspace() != defaultWorkspace:
		// Such a file is DIR/WORKSPACE/terraform.tfstate.
		return "local", map[string]any{"workspace_dir": filepath.Dir(filepath.Dir(b.file))}
	case b.file != "":
		return "local", map[string]any{"path": b.file}
	case b.inStore:
		return "s3", s3StoreSettings(b.module, b.copy, b.run.env)
	}
	return "", b.module.backendSettings()
}

// workspace is the one by which the backend finds the state. The local backend
// obeys its path only in the default one.
func (b *backend) workspace() string {
	if b.file != "" {
		return defaultWorkspace
	}
	return b.module.workspace()
}

// read needs a process only if the state is encrypted, or in the module's own
// remote backend.
func (b *backend) read(ctx context.Context) (*State, error) {
	if b.inS3Store() {
		// The tool has the last word on anything but a whole, plain state.
		if state, err := readS3Store(ctx, b.module); err == nil && state.lineage != "" {
			return state, nil
		}
	}
	if b.file == "" {
		return b.pull(ctx)
	}
	text, err := os.ReadFile(b.file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	header, err := parseState(text)
	if !errors.Is(err, errEncrypted) {
		if err != nil {
			err = fmt.Errorf("reading %s: %w; restore it, perhaps from the .backup file beside it", b.file, err)
		}
		return header, err
	}
	// `state pull` has no -state, so it finds the file only after init.
	b.encrypted, b.initialized = true, false
	state, err := b.pull(ctx)
	if err == nil && state.lineage != header.lineage {
		return nil, fmt.Errorf("%s is encrypted, and `%s state pull` did not print it", b.file, b.run.tool)
	}
	return state, err
}

func (b *backend) pull(ctx context.Context) (*State, error) {
	var text []byte
	err := b.whenReady(ctx, func() (err error) {
		text, err = b.run.capture(ctx, b.workspace(), append([]string{"state", "pull"}, b.run.earlyVars()...)...)
		return err
	})
	if err != nil && !errors.Is(err, errNoWorkspace) {
		return nil, err
	}
	state, err := parseState(text)
	if err != nil {
		return nil, fmt.Errorf("reading the Terraform state in %s: %w", b.name, err)
	}
	return state, nil
}

func (b *backend) push(ctx context.Context, unpushed *unpushedState) error {
	if b.file != "" {
		return localfs.Replace(b.file, unpushed.text)
	}
	// The tool takes only a plain file, and encrypts it again if it is set to.
	name, err := b.copy.writePrivate("push.tfstate", unpushed.state.text)
	if err != nil {
		return err
	}
	args := slices.Concat([]string{"state", "push"}, b.run.earlyVars(), []string{name})
	return b.whenReady(ctx, func() error { return b.run.plain(ctx, b.workspace(), args...) })
}

// checkUnlocked fails if someone holds the state's lock. The tool has no command
// to ask that, but this one takes the lock, changes nothing and starts no provider.
func (b *backend) checkUnlocked(ctx context.Context) error {
	if b.file != "" {
		return nil // The lock on a local file ends with its holder.
	}
	args := slices.Concat([]string{"state", "rm", "-no-color", "-dry-run"}, b.run.earlyVars(), []string{"no.such"})
	err := b.whenReady(ctx, func() error { return b.run.plain(ctx, b.workspace(), args...) })
	if isLocked(err) {
		return err
	}
	return ctx.Err()
}

func (b *backend) unlockAdvice(id string) string {
	if b.file != "" {
		return "run again: the lock on a local file ends with its holder."
	}
	advice := "release it with: " + proc.ShellLine("orchestrate", "exec", b.module.Request.Node, "--", b.run.tool.String(), "force-unlock", id)
	if b.inStore {
		advice += fmt.Sprintf("\nor delete the object %s.tflock", b.address)
	}
	return advice
}

// createWorkspace is a write to the backend, so only Apply may call it.
func (b *backend) createWorkspace(ctx context.Context) error {
	// The default workspace may be absent or forbidden, and is not needed.
	if err := b.initialize(ctx, defaultWorkspace); err != nil && !localfs.Exists(backendFile(b.copy.dir)) {
		return err
	}
	name := b.module.workspace()
	args := slices.Concat([]string{"workspace", "new", "-no-color"}, b.run.earlyVars(), []string{name})
	if err := b.run.plain(ctx, name, args...); err != nil {
		return err
	}
	return b.initialize(ctx, b.workspace())
}
