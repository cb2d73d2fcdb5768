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
	"github.com/orchestrate/orchestrate/nodes"
)

// chartFiles is a chart in memory. Helm modifies a chart as it renders it, so
// each use loads its own.
type chartFiles struct {
	files    []*common.File
	metadata *chart.Metadata
}

func loadLocal(dir, name string) (*chartFiles, error) {
	path := localfs.Resolve(dir, name)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, refuseChart("chart %s does not exist; for a chart in a repository, write chart: {repo: URL, name: NAME}", name)
	}
	loaded, err := loader.Load(path)
	return checkChart(name, loaded, err)
}

func loadArchive(name string, content []byte) (*chartFiles, error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(content))
	return checkChart(name, loaded, err)
}

func checkChart(name string, loaded *chart.Chart, err error) (*chartFiles, error) {
	if err != nil {
		return nil, refuseChart("chart %s: %v", name, err)
	}
	if loaded.Metadata.Type == "library" {
		return nil, refuseChart("chart %s is a library, which cannot be installed", name)
	}
	for _, needed := range loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(loaded.Dependencies(), func(c *chart.Chart) bool { return c.Name() == needed.Name }) {
			return nil, refuseChart("chart %s lacks its dependency %s: run `helm dependency build` on it", name, needed.Name)
		}
	}
	files := slices.SortedFunc(slices.Values(loaded.Raw), func(a, b *common.File) int { return strings.Compare(a.Name, b.Name) })
	return &chartFiles{files, loaded.Metadata}, nil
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
func (c *chartFiles) checkValues(values map[string]any) error {
	loaded, err := c.loadFor(values)
	if err == nil && !refersOutside(loaded) {
		_, err = commonutil.ToRenderValues(loaded, values, common.ReleaseOptions{}, nil)
	}
	if err != nil {
		return nodes.Refuse(nodes.Path{"values"}, "%s", strings.TrimSpace(err.Error()))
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
