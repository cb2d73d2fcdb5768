package tf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

// Exec is as nodes.Execer has it. The command runs in the initialized working copy,
// where the tool needs no flag to find the variables, the backend and the workspace.
// The state is not checked against the record, since this is how it gets mended.
func (m *Module) Exec(ctx context.Context, run func(nodes.Shell) error) error {
	o, err := open(ctx, m, forCommand)
	if err != nil {
		return err
	}
	defer o.close()
	if err := o.readyForCommand(ctx); err != nil {
		return err
	}
	env := o.run.env
	delete(env, "TF_INPUT")
	if w := m.workspace(); w != defaultWorkspace {
		env["TF_WORKSPACE"] = w
	}
	if m.Binary != "" {
		if env["PATH"], err = proc.Alias(o.copy.private("bin"), o.run.tool.String(), o.run.tool.path, env["PATH"]); err != nil {
			return err
		}
	}
	if err := o.copy.beforeCommand(); err != nil {
		return err
	}
	err = run(nodes.Shell{Dir: o.copy.dir, Env: environ(env, o.copy.dir), Inherit: o.copy.lock.File()})
	return errors.Join(err, o.copy.afterCommand(m.Request))
}

func (o *operation) readyForCommand(ctx context.Context) error {
	m, b := o.module, o.backend
	if found, _ := findUserState(m, b.location); found != nil && m.Record.Lineage == "" && b.inStore {
		return nodes.Refuse(m.field("source"), "the Terraform state is still in %s; run up to adopt it first", found.path)
	}
	if errored, _ := readErroredState(m.Request); errored != nil {
		m.Request.Warn(fmt.Sprintf("the newest Terraform state is in %s, and the command will not see it; "+
			"change no state before up has stored it", errored.path))
	}
	if b.file != "" {
		if err := localState(b.file).backUp(); err != nil {
			return err
		}
	}
	err := b.initialize(ctx, b.workspace())
	if errors.Is(err, errNoWorkspace) {
		err = b.createWorkspace(ctx)
	}
	return err
}

// withAutoVars adds the variables as files that the tool loads by itself, since a
// user's command has none of our flags. Their names sort after the module's own.
func (l layout) withAutoVars(m *Module) layout {
	for i, f := range m.varFiles() {
		name := fmt.Sprintf("~orchestrate-%03d.auto.tfvars", i)
		if strings.HasSuffix(f.Name, ".json") {
			name += ".json"
		}
		l.entries[path.Join(l.root, name)] = entry{data: f.Data, mode: 0o600, secret: true}
	}
	return l
}

// beforeCommand sees to it that whatever the command does to the module's files is undone.
func (c *workingCopy) beforeCommand() error {
	listed, err := c.readManifest()
	if err != nil {
		return err
	}
	for name, sum := range listed.Sums {
		if sum != secretSum {
			listed.Sums[name] = ""
		}
	}
	listed.Before, err = c.unlisted(listed, true)
	return errors.Join(err, c.writeManifest(listed))
}

// unlisted names what the copy holds beside the module's files, the tool's own, and
// listed.Before. With deep unset, a directory stands for what is in it.
func (c *workingCopy) unlisted(listed manifest, deep bool) ([]string, error) {
	names, before := []string{}, map[string]bool{".": true}
	for _, name := range listed.Before {
		before[name] = true
	}
	err := fs.WalkDir(os.DirFS(c.file("")), ".", func(name string, entry fs.DirEntry, err error) error {
		if _, copied := listed.Sums[name]; err != nil || copied || before[name] {
			return err
		}
		// An errored state is for takeErroredState.
		own := slices.Contains([]string{".terraform", lockFile, overrideFile, erroredName}, entry.Name())
		if !own {
			names = append(names, name)
		}
		if entry.IsDir() && (own || !deep) {
			return fs.SkipDir
		}
		return nil
	})
	return names, err
}

// afterCommand takes out of the copy what a command left there. Without being in the
// user's files, configuration would be applied, and the rest would get into archives.
func (c *workingCopy) afterCommand(req *nodes.Request) error {
	listed, _ := c.readManifest()
	if listed.Before == nil {
		return nil
	}
	left, err := c.unlisted(listed, false)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range left {
		if err := c.moveAside(req, name, strings.TrimPrefix(name, listed.Root+"/")); err != nil {
			return err
		}
	}
	listed.Before = nil
	return errors.Join(forgetInit(c.file(listed.Root)), c.writeManifest(listed))
}

func (c *workingCopy) moveAside(req *nodes.Request, name, shown string) error {
	// `state mv` and `state rm` write these. They hold secrets, and readyForCommand has
	// made a backup beside the state.
	if isBackup, _ := path.Match(stateName+".*.backup", path.Base(name)); isBackup {
		return os.Remove(c.file(name))
	}
	kept := filepath.Join(req.WorkDir, "left", shown)
	if err := errors.Join(os.RemoveAll(kept), os.MkdirAll(filepath.Dir(kept), 0o700), os.Rename(c.file(name), kept)); err != nil {
		return err
	}
	req.Warn(fmt.Sprintf("a command left %s in the working copy, where it does not count; it is now in %s", shown, kept))
	return nil
}
