package tf

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/orchestrate/orchestrate/nodes"
)

// An operation has the sole use of a working copy, for one call of a Module.
type operation struct {
	module  *Module
	config  *config
	scope   scope
	copy    *workingCopy
	run     *runner
	backend *backend
	// exposed is set if a secret feeds a variable that is not sensitive.
	exposed bool
}

func open(ctx context.Context, m *Module, use access) (*operation, error) {
	if m.Record.Version > recordVersion {
		return nil, nodes.Refuse(nil, "the record of its Terraform state has format %d, "+
			"and this orchestrate reads up to %d; upgrade", m.Record.Version, recordVersion)
	}
	t, err := findTool(m)
	if err = cmp.Or(err, m.checkEnv()); err != nil {
		return nil, err
	}
	o := &operation{module: m, config: m.Source.config(t)}
	o.scope = scope{module: m, config: o.config, tofu: t.tofu}
	o.exposed = len(exposureWarnings(m, o.config)) > 0
	where, err := locate(m, o.config)
	if err != nil {
		return nil, err
	}
	files := m.Source.layout(m.Record.isFlat())
	if use == forCommand {
		files = files.withAutoVars(m)
	}
	if o.copy, err = lockCopy(ctx, m.Request, files.root, use); err != nil {
		return nil, err
	}
	// Values stay hidden in the run that takes the last secret away, too.
	o.run = &runner{
		module: m, tool: t, copy: o.copy, env: environment(m), pins: findVersionFiles(m), hides: o.exposed || m.Record.Exposed,
		earlyValues: t.tofu || o.config.hasEarlyVariable(),
	}
	o.backend = &backend{
		location: where, module: m, config: o.config, copy: o.copy, run: o.run, secrets: secretSettings(o.scope),
		forCommand: use == forCommand,
	}
	o.run.unlockAdvice = o.backend.unlockAdvice
	if err := o.start(ctx, files); err != nil {
		o.close()
		return nil, err
	}
	return o, nil
}

func (o *operation) start(ctx context.Context, files layout) error {
	m := o.module
	if err := takeErroredState(o.copy, m.Request.WorkDir); err != nil {
		return err
	}
	// The last command of the user's may have outlived us.
	if err := o.copy.afterCommand(m.Request); err != nil {
		return err
	}
	err := o.copy.fill(files)
	if err == nil {
		err = errors.Join(o.copy.linkStates(m.Source, m.Dir, o.backend.file), o.run.pins.write(o.copy.top, o.run.env))
	}
	if err != nil {
		return fmt.Errorf("copying the module to %s: %w", o.copy.top, err)
	}
	o.copy.onClose(func() { redactBackendFile(o.backend) })
	if o.backend.inS3Store() {
		if err := lendCredentials(ctx, m.Request.Storage, o.copy); err != nil {
			return err
		}
	}
	return o.run.writeVars()
}

func (o *operation) close() { o.copy.close() }

// withStandIn returns the operation with a local file, which holds text, in
// place of its backend. The working copy stays the same, and path.cwd with it.
func (o *operation) withStandIn(text []byte) (*operation, error) {
	name, err := o.copy.writePrivate(stateName, text)
	standIn := *o
	standIn.backend = &backend{
		location: location{file: name, name: o.backend.name},
		module:   o.module, config: o.config, copy: o.copy, run: o.run,
	}
	return &standIn, err
}

// check refuses a state that is not the recorded one, or a later version of it.
func (o *operation) check(state *State) error { return checkState(o.module, o.backend.location, state) }
