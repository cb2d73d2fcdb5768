package tf

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	lockFile = ".terraform.lock.hcl"
	// cacheTag marks a directory as disposable, by a convention that backup
	// programs follow too.
	cacheTag     = "CACHEDIR.TAG"
	cacheTagText = "Signature: 8a477f597d28d172789f06886806bc55\n"
)

// A purpose decides which copy of the module a session uses.
type purpose int

const (
	forReading purpose = iota
	forWriting
	// forTrial plans against a local state that is not in its place yet.
	forTrial
)

// A session is the sole use of one copy of a module, for one operation.
//
//	WorkDir/
//	  main/       the usual copy: files/, its manifest, and private/, empty when not in use
//	  aside/      the same, for a plan that runs during another process's apply
//	  trial/      the same, for a plan against state that is not in place yet
//	  NAME.lock   one for each, which the tool inherits
//	  write.lock  held during a write, and by a living orchestrate only
type session struct {
	module *Module
	tool   tool
	config *config
	place  place
	// exposed is set if a secret feeds a variable that is not sensitive.
	exposed bool

	// slot holds the copy, in which dir is the root module.
	slot, dir string
	lock      *proc.Lock
	env       map[string]string
	varArgs   []string
	// ready is set once init is known to be done, and fresh if we ran it.
	ready, fresh bool
	cleanups     []func()
}

func (m *Module) open(ctx context.Context, use purpose) (*session, error) {
	if m.Record.Version > recordVersion {
		return nil, nodes.Refuse(nil, "the record of its Terraform state has format %d, and this orchestrate reads up to %d; upgrade",
			m.Record.Version, recordVersion)
	}
	t, err := m.findTool()
	if err != nil {
		return nil, err
	}
	s := &session{module: m, tool: t, config: m.Source.config(t), env: m.environment()}
	s.exposed = len(m.exposed(s.config)) > 0
	if s.place, err = m.findPlace(s.config); err != nil {
		return nil, err
	}
	if err := s.start(ctx, use); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) start(ctx context.Context, use purpose) error {
	if err := s.claimSlot(ctx, use); err != nil {
		return err
	}
	if err := s.keepErroredState(); err != nil {
		return err
	}
	if err := errors.Join(s.copyFiles(), s.linkStates()); err != nil {
		return fmt.Errorf("copying the module to %s: %w", s.slot, err)
	}
	s.cleanups = append(s.cleanups, s.emptyPrivate)
	if err := os.MkdirAll(s.private(""), 0o700); err != nil {
		return err
	}
	if use == forTrial {
		s.place.file, s.place.storage = s.private(stateFile), false
	}
	if s.place.onS3Storage() {
		if err := s.lendCredentials(ctx); err != nil {
			return err
		}
	}
	return s.writeVars()
}

// claimSlot waits for whoever uses the copy, above all for a tool that outlived
// an earlier run: until that ends, the state is not final.
func (s *session) claimSlot(ctx context.Context, use purpose) error {
	work, name := s.module.Request.WorkDir, "main"
	var err error
	switch {
	case use == forTrial:
		name = "trial"
	case use == forWriting:
		_, err = s.acquire(ctx, filepath.Join(work, "write.lock"))
	case proc.Held(filepath.Join(work, "write.lock")):
		name = "aside"
	}
	if err != nil {
		return err
	}
	s.slot = filepath.Join(work, name)
	s.dir = filepath.Join(s.slot, "files", s.module.Source.root)
	s.lock, err = s.acquire(ctx, s.slot+".lock")
	return err
}

func (s *session) acquire(ctx context.Context, name string) (*proc.Lock, error) {
	lock, err := proc.Acquire(ctx, name, s.module.Request.Progress)
	if err == nil {
		s.cleanups = append(s.cleanups, lock.Release)
	}
	return lock, err
}

func (s *session) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// private names a file that may hold secrets, and goes when the session ends.
// It lies outside the copy, so that no fileset or archive of the module has it.
func (s *session) private(name string) string { return filepath.Join(s.slot, "private", name) }

// emptyPrivate leaves the directory, which costs more to make than its files do.
func (s *session) emptyPrivate() {
	entries, _ := os.ReadDir(s.private(""))
	for _, entry := range entries {
		_ = os.RemoveAll(s.private(entry.Name()))
	}
}

func (s *session) writePrivate(name string, content []byte) (string, error) {
	return s.private(name), os.WriteFile(s.private(name), content, 0o600)
}

// writeVars passes values in files, never in arguments. In JSON the tool takes
// every string literally and keeps every digit.
func (s *session) writeVars() error {
	files := s.module.Source.varFiles
	if len(s.module.Vars) > 0 {
		files = append(slices.Clip(files), VarFile{Name: "vars.tfvars.json", Data: []byte(data.Text(s.module.Vars))})
	}
	for i, f := range files {
		name, err := s.writePrivate(fmt.Sprintf("%d-%s", i, path.Base(f.Name)), f.Data)
		if err != nil {
			return err
		}
		s.varArgs = append(s.varArgs, "-var-file="+name)
	}
	return nil
}

// earlyVars are for the commands in which only OpenTofu evaluates variables.
func (s *session) earlyVars() []string {
	if s.tool.tofu {
		return s.varArgs
	}
	return nil
}

// A manifest lists what was copied. Anything else in the copy was made by the
// tool or the module, and stays: a local_file that vanished would be drift.
type manifest struct {
	Root string            `json:"root"`
	Sums map[string]string `json:"sums"`
}

func (s *session) readManifest() (manifest, error) {
	var listed manifest
	text, err := os.ReadFile(filepath.Join(s.slot, "manifest.json"))
	if err == nil {
		err = json.Unmarshal(text, &listed)
	}
	return listed, err
}

func (s *session) copyFiles() error {
	source, top := s.module.Source, filepath.Join(s.slot, "files")
	want := manifest{Root: source.root, Sums: source.sums()}
	delete(want.Sums, path.Join(source.root, lockFile)) // Init writes this one.
	have, err := s.readManifest()
	if err != nil || have.Root != want.Root {
		if err := errors.Join(os.RemoveAll(s.slot), os.MkdirAll(s.dir, 0o700), tagCache(s.module.Request.CacheDir)); err != nil {
			return err
		}
		have = manifest{}
	}
	current := func(name string) bool {
		return have.Sums[name] == want.Sums[name] && localfs.Exists(filepath.Join(top, name))
	}
	stale := slices.DeleteFunc(slices.Sorted(maps.Keys(want.Sums)), current)
	if len(stale) == 0 && len(have.Sums) == len(want.Sums) && have.Root != "" {
		return nil
	}
	// Without a manifest, a copy that was cut short is made again.
	if err := localfs.Remove(filepath.Join(s.slot, "manifest.json")); err != nil {
		return err
	}
	for name := range have.Sums {
		if _, kept := want.Sums[name]; !kept {
			if err := os.RemoveAll(filepath.Join(top, name)); err != nil {
				return err
			}
		}
	}
	for _, name := range stale {
		if err := source.files[name].write(filepath.Join(top, name)); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(s.slot, "manifest.json"), []byte(data.Text(want)), 0o600)
}

func (s *session) linkStates() error {
	source := s.module.Source
	for _, name := range source.states {
		link, target := filepath.Join(s.dir, name), filepath.Join(s.module.Dir, name)
		if s.module.Dir == "" || target == s.place.file || !filepath.IsLocal(path.Join(source.root, name)) {
			continue
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), localfs.Remove(link), os.Symlink(target, link)); err != nil {
			return err
		}
	}
	return nil
}

// tagCache keeps a cache that lies inside a module's directory out of its Source.
func tagCache(dir string) error {
	if name := filepath.Join(dir, cacheTag); !localfs.Exists(name) {
		return localfs.Write(name, []byte(cacheTagText))
	}
	return nil
}
