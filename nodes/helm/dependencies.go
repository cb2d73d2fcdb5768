package helm

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/orchestrate/orchestrate/nodes"
)

// A local chart gets its dependencies in memory, where `helm dependency build` would put
// them in charts/. One that is there already is used, unless it is an archive of another
// version than Chart.lock has.

// maxNesting ends a cycle of file:// dependencies.
const maxNesting = 16

// gather adds the dependencies that are directories, and lists in missing those that
// have to be downloaded.
func (c *chartFiles) gather(loaded *chart.Chart, dir string, depth int) error {
	var seen []string
	for _, needed := range loaded.Metadata.Dependencies {
		version, err := lockedVersion(loaded, needed)
		has := slices.ContainsFunc(loaded.Dependencies(), func(d *chart.Chart) bool { return d.Name() == needed.Name })
		switch {
		case has && (err != nil || needed.Repository == "" || !c.dropStale(loaded, needed.Name, version)):
			continue
		case slices.Contains(seen, needed.Name+" "+version): // It has several aliases.
			continue
		case needed.Repository == "":
			return fmt.Errorf("its dependency %s has no repository, and is not in charts/", needed.Name)
		}
		seen = append(seen, needed.Name+" "+version)
		if relative, isLocal := strings.CutPrefix(needed.Repository, "file://"); isLocal {
			err = c.addDirectory(needed, dir, relative, depth)
		} else if err == nil {
			c.missing = append(c.missing, source{Repo: needed.Repository, Name: needed.Name, Version: version})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lockedVersion needs no Chart.lock for a dependency that names one exact version.
func lockedVersion(loaded *chart.Chart, needed *chart.Dependency) (string, error) {
	const advice = "run `helm dependency update` on the chart, and commit its Chart.lock"
	if loaded.Lock == nil {
		if _, err := semver.StrictNewVersion(strings.TrimPrefix(needed.Version, "v")); err != nil {
			return "", fmt.Errorf("nothing pins its dependency %s %s: %s", needed.Name, needed.Version, advice)
		}
		return needed.Version, nil
	}
	wanted, err := semver.NewConstraint(cmp.Or(needed.Version, "*"))
	for _, locked := range loaded.Lock.Dependencies {
		version, invalid := semver.NewVersion(locked.Version)
		if err == nil && invalid == nil && locked.Name == needed.Name && wanted.Check(version) &&
			(locked.Repository == needed.Repository || repositoryAlias(needed.Repository) != "") {
			return locked.Version, nil
		}
	}
	return "", fmt.Errorf("its Chart.lock does not fit the dependency %s %s: %s", needed.Name, needed.Version, advice)
}

// dropStale reports whether a dependency was there only as archives of other versions.
func (c *chartFiles) dropStale(loaded *chart.Chart, name, version string) bool {
	locked := func(version string) bool {
		return slices.ContainsFunc(loaded.Metadata.Dependencies, func(needed *chart.Dependency) bool {
			pinned, _ := lockedVersion(loaded, needed) // What is not pinned is not locked.
			return needed.Name == name && strings.TrimPrefix(pinned, "v") == strings.TrimPrefix(version, "v")
		})
	}
	present := func(d *chart.Chart) bool {
		return d.Name() == name && strings.TrimPrefix(d.Metadata.Version, "v") == strings.TrimPrefix(version, "v")
	}
	unpacked := func(file *common.File) bool { return strings.HasPrefix(file.Name, "charts/"+name+"/") }
	if loaded.Lock == nil || slices.ContainsFunc(loaded.Dependencies(), present) || slices.ContainsFunc(c.files, unpacked) {
		return false
	}
	c.files = slices.DeleteFunc(c.files, func(file *common.File) bool {
		if path.Dir(file.Name) != "charts" || path.Ext(file.Name) != ".tgz" {
			return false
		}
		inner, err := loader.LoadArchive(bytes.NewReader(file.Data))
		return err == nil && inner.Name() == name && !locked(inner.Metadata.Version)
	})
	return true
}

func (c *chartFiles) addDirectory(needed *chart.Dependency, dir, relative string, depth int) error {
	if depth == maxNesting {
		return fmt.Errorf("its dependency %s depends on itself", needed.Name)
	}
	inner, err := loadNested(dir, filepath.FromSlash(relative), depth+1)
	if err != nil {
		return err
	}
	if inner.metadata.Name != needed.Name {
		return fmt.Errorf("its dependency %s leads to the chart %s", needed.Name, inner.metadata.Name)
	}
	c.paths = append(c.paths, inner.paths...)
	below := "charts/" + needed.Name + "/"
	for _, file := range inner.files {
		c.files = append(c.files, &common.File{Name: below + file.Name, Data: file.Data})
	}
	for _, from := range inner.missing {
		from.below = below + from.below
		c.missing = append(c.missing, from)
	}
	return nil
}

// complete downloads what a local chart is missing, and returns the pins of that.
func (f *fetcher) complete(ctx context.Context, req *nodes.Request, c *chartFiles, pinned []pin) ([]pin, error) {
	var pins []pin
	for _, from := range c.missing {
		below := from.below
		from, err := from.asDependency()
		if err != nil {
			return nil, err
		}
		var known pin
		if i := slices.IndexFunc(pinned, func(p pin) bool { return p.Source == from.key() }); i >= 0 {
			known = pinned[i]
		}
		archive, err := f.archive(ctx, req, from, known)
		if err != nil {
			return nil, err
		}
		inner, err := loader.LoadArchive(bytes.NewReader(archive))
		if err != nil {
			return nil, refuseChart("chart %s: %v", from, err)
		}
		name := fmt.Sprintf("%scharts/%s-%s.tgz", below, inner.Name(), inner.Metadata.Version)
		c.files, pins = append(c.files, &common.File{Name: name, Data: archive}), append(pins, newPin(from, from.Version, archive))
	}
	c.missing = nil
	return pins, nil
}
