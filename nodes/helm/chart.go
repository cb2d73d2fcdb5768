package helm

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/planfile"
	"github.com/orchestrate/orchestrate/nodes"
)

// chartFiles is a chart in memory. Helm modifies a chart as it renders it, so
// each use loads its own.
type chartFiles struct {
	files    []*common.File
	metadata *chart.Metadata
	// missing are the dependencies of a local chart that have yet to be downloaded.
	missing []source
	// paths are where a local chart, and its dependencies outside it, were read.
	paths []string
}

func loadLocal(dir, name string) (*chartFiles, error) {
	files, err := loadNested(dir, name, 0)
	if err != nil {
		return nil, err
	}
	return files, files.checkInstallable(name)
}

func loadNested(dir, name string, depth int) (*chartFiles, error) {
	path := localfs.Resolve(dir, name)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, refuseChart("chart %s does not exist; for a chart in a repository, write chart: {repo: URL, name: NAME}", name)
	}
	loaded, err := loader.Load(path)
	// Even a load that fails, as on a plan among the subcharts, has read the files.
	isPlan := func(file *common.File) bool { return planfile.Is(file.Data) }
	if loaded != nil && slices.ContainsFunc(loaded.Raw, isPlan) {
		loaded, err = (&chartFiles{files: slices.DeleteFunc(loaded.Raw, isPlan)}).load()
	}
	var files *chartFiles
	if err == nil {
		files = filesOf(loaded)
		files.paths = []string{path}
		err = files.gather(loaded, path, depth)
	}
	if err != nil {
		return nil, refuseChart("chart %s: %v", name, err)
	}
	return files, nil
}

func loadArchive(name string, content []byte) (*chartFiles, error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(content))
	if err != nil {
		return nil, refuseChart("chart %s: %v", name, err)
	}
	for _, needed := range loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(loaded.Dependencies(), func(c *chart.Chart) bool { return c.Name() == needed.Name }) {
			return nil, refuseChart("chart %s was packaged without its dependency %s", name, needed.Name)
		}
	}
	files := filesOf(loaded)
	return files, files.checkInstallable(name)
}

func filesOf(loaded *chart.Chart) *chartFiles {
	byName := func(a, b *common.File) int { return strings.Compare(a.Name, b.Name) }
	return &chartFiles{files: slices.SortedFunc(slices.Values(loaded.Raw), byName), metadata: loaded.Metadata}
}

func (c *chartFiles) checkInstallable(name string) error {
	if c.metadata.Type == "library" {
		return refuseChart("chart %s is a library, which cannot be installed", name)
	}
	return nil
}

func (c *chartFiles) load() (*chart.Chart, error) {
	buffered := make([]*archive.BufferedFile, len(c.files))
	for i, file := range c.files {
		buffered[i] = &archive.BufferedFile{Name: file.Name, Data: file.Data}
	}
	return loader.LoadFiles(buffered)
}

// loadFor loads the chart without the subcharts that the values switch off.
func (c *chartFiles) loadFor(values map[string]any) (*chart.Chart, error) {
	loaded, err := c.load()
	if err != nil {
		return nil, err
	}
	return loaded, chartutil.ProcessDependencies(loaded, values)
}

func (c *chartFiles) digest() string { return digestFiles(c.files) }

func digestFiles(files []*common.File) string {
	var sums []string
	for _, file := range files {
		sums = append(sums, fmt.Sprintf("%q %s", file.Name, data.Checksum(file.Data)))
	}
	slices.Sort(sums)
	return data.Checksum([]byte(strings.Join(sums, "\n")))
}

// checkValues applies the chart's values.schema.json, unless a schema refers to
// one elsewhere, which Helm would download.
func (c *chartFiles) checkValues(given layers) error {
	values := given.merged()
	loaded, err := c.loadFor(values)
	if err == nil && !refersOutside(loaded) {
		_, err = commonutil.ToRenderValues(loaded, values, common.ReleaseOptions{}, nil)
	}
	if err != nil {
		return nodes.Refuse(given.field(), "%s", strings.TrimSpace(err.Error()))
	}
	return nil
}

func refersOutside(c *chart.Chart) bool {
	return remoteReference.Match(c.Schema) || slices.ContainsFunc(c.Dependencies(), refersOutside)
}

var remoteReference = regexp.MustCompile(`"\$ref"\s*:\s*"[^#]`)

// readsCluster reports whether the rendering may depend on what the cluster has.
func (c *chartFiles) readsCluster() bool {
	return slices.ContainsFunc(c.files, func(file *common.File) bool {
		return strings.HasSuffix(file.Name, ".tgz") || bytes.Contains(file.Data, []byte(".Capabilities")) || bytes.Contains(file.Data, []byte("lookup "))
	})
}
