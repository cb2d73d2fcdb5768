package kudopkg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

// maxDepth bounds a chain of operators that depend on one another.
const maxDepth = 16

// A Source says where a package is. One of Path, URL and Name is set. Repo
// serves Name, and any dependency that a package gives by name.
type Source struct {
	Path       string `json:"path"`
	URL        string `json:"url"`
	Checksum   string `json:"checksum"`
	Name       string `json:"name"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion"`
	Repo       string `json:"repo"`
}

// Check reports a Source that cannot be loaded whatever the world holds.
func (s Source) Check() error {
	given := slices.DeleteFunc([]string{s.Path, s.URL, s.Name}, func(field string) bool { return field == "" })
	switch {
	case len(given) != 1:
		return errors.New("set exactly one of path, url and name")
	case s.Name != "" && s.Repo == "":
		return errors.New("name needs repo, the address of the repository that holds index.yaml")
	case s.Name == "" && s.Version+s.AppVersion != "":
		return errors.New("version and appVersion choose from a repository, so they go only with name")
	case s.URL == "" && s.Checksum != "":
		return errors.New("checksum goes only with url")
	}
	for _, address := range []string{s.URL, s.Repo} {
		if _, err := parseURL(address); address != "" && err != nil {
			return err
		}
	}
	_, err := parseDigest(s.Checksum)
	return err
}

// A Bundle is a package with everything it depends on.
type Bundle struct {
	// Packages lists each package after its dependencies, so the root is last.
	Packages []*Package `json:"packages"`
	Pins     []Pin      `json:"pins,omitempty"`
	// Digest changes whenever the content of a package does.
	Digest string `json:"digest"`
	// Paths are those of the directories and archives that were read from disk.
	Paths []string `json:"-"`
}

// Root is the package that was asked for.
func (b *Bundle) Root() *Package { return b.Packages[len(b.Packages)-1] }

// Options are what Load needs besides the Source.
type Options struct {
	// Dir is where a relative Path starts.
	Dir      string
	CacheDir string
	// Pins are those of the Bundle that was loaded last time.
	Pins []Pin
	// Offline leaves out every dependency that would have to be downloaded. The
	// result describes the local files and cannot be installed.
	Offline bool
}

// A Loader reads each directory, archive and index at most once, so all nodes of
// a command see the same content. The zero value is ready, and safe to share.
type Loader struct {
	bundles   await.Once[string, *Bundle]
	downloads await.Once[string, []byte]
	indexes   await.Once[string, *index]
}

// Load returns the bundle that source names.
func (l *Loader) Load(ctx context.Context, source Source, options Options) (*Bundle, error) {
	if err := source.Check(); err != nil {
		return nil, err
	}
	return l.bundles.Get(data.Text([]any{source, options}), func() (*Bundle, error) {
		r := &resolver{Loader: l, Options: options, repo: source.Repo, bundle: &Bundle{}}
		if _, err := r.load(ctx, source, place{dir: options.Dir}, nil); err != nil {
			return nil, err
		}
		r.bundle.Digest = data.Digest(r.bundle.Packages)
		return r.bundle, nil
	})
}

// A resolver gathers one Bundle.
type resolver struct {
	*Loader
	Options
	repo   string
	bundle *Bundle
}

// A place is a directory on disk, or inside an archive, which cannot be left.
type place struct {
	archive files
	dir     string
}

// load adds a package and its dependencies to the bundle. The chain names the
// packages through which it was reached.
func (r *resolver) load(ctx context.Context, source Source, from place, chain []string) (*Package, error) {
	var pkg *Package
	var at place
	var err error
	if source.Path == "" {
		pkg, at, err = r.remote(ctx, source)
	} else if pkg, at, err = from.open(source.Path); err != nil {
		err = fmt.Errorf("%s: %w", source.Path, err)
	}
	if err != nil {
		return nil, err
	}
	if source.Path != "" && from.archive == nil {
		r.bundle.Paths = append(r.bundle.Paths, localfs.Resolve(from.dir, source.Path))
	}
	circular := slices.Contains(chain, pkg.VersionName())
	chain = append(slices.Clip(chain), pkg.VersionName())
	if circular || len(chain) > maxDepth {
		return nil, fmt.Errorf("operators depend on one another in a cycle, or more than %d deep: %s", maxDepth, strings.Join(chain, " → "))
	}
	for i := range pkg.Spec.Tasks {
		if task := &pkg.Spec.Tasks[i]; task.Kind == dependencyTask {
			if err := r.resolve(ctx, &task.Spec.KudoOperatorTaskSpec, at, chain); err != nil {
				return nil, fmt.Errorf("%s, task %q: %w", pkg.Name(), task.Name, err)
			}
		}
	}
	return pkg, r.bundle.add(pkg)
}

// resolve loads a dependency, and rewrites the task to the name and versions by
// which the controller will look it up in the cluster.
func (r *resolver) resolve(ctx context.Context, task *kudoapi.KudoOperatorTaskSpec, from place, chain []string) error {
	var source Source
	switch name := task.Package; {
	case strings.Contains(name, "://"):
		source.URL = name
	case strings.Contains(name, "/"):
		source.Path = name
	case r.repo == "" && !r.Offline:
		return fmt.Errorf("it depends on the operator %q; set repo to the repository that has it", name)
	default:
		source = Source{Name: name, Version: task.OperatorVersion, AppVersion: task.AppVersion, Repo: r.repo}
	}
	if r.Offline && source.Path == "" {
		return nil
	}
	child, err := r.load(ctx, source, from, chain)
	if err != nil {
		return err
	}
	task.Package, task.OperatorVersion, task.AppVersion = child.Name(), child.Spec.Version, child.Spec.AppVersion
	return nil
}

func (b *Bundle) add(pkg *Package) error {
	for _, other := range b.Packages {
		if other.VersionName() != pkg.VersionName() {
			continue
		}
		if data.Digest(other) != data.Digest(pkg) {
			return fmt.Errorf("two different packages are both called %s; give one another operatorVersion", pkg.VersionName())
		}
		return nil
	}
	b.Packages = append(b.Packages, pkg)
	return nil
}

// open reads the package at a path, and returns where its own paths start.
func (p place) open(name string) (*Package, place, error) {
	if p.archive != nil {
		inner := path.Join(p.dir, name)
		if path.IsAbs(name) || !fs.ValidPath(inner) {
			return nil, p, errors.New("it lies outside the archive")
		}
		if archive, ok := p.archive[inner]; ok {
			return openArchive(archive)
		}
		pkg, err := parse(p.archive.below(inner))
		return pkg, place{p.archive, inner}, err
	}
	name = localfs.Resolve(p.dir, name)
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, p, errors.New("there is no such directory or archive")
	}
	if err != nil || !info.IsDir() {
		archive, err := readFile(name)
		if err != nil {
			return nil, p, err
		}
		return openArchive(archive)
	}
	found, err := readDir(name)
	if err != nil {
		return nil, p, err
	}
	pkg, err := parse(found)
	return pkg, place{dir: name}, err
}

func openArchive(archive []byte) (*Package, place, error) {
	unpacked, err := unpack(archive)
	if err != nil {
		return nil, place{}, err
	}
	pkg, err := parse(unpacked)
	return pkg, place{unpacked, "."}, err
}
