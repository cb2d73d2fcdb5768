package kubernetes

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/orchestrate/orchestrate/internal/localfs"
)

// kustomizing serialises builds, which share kustomize's global OpenAPI schema.
var kustomizing sync.Mutex

// kustomizationIn returns the path of a directory's kustomization, if it has one.
func kustomizationIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if path := filepath.Join(dir, name); localfs.Exists(path) {
			return path
		}
	}
	return ""
}

// kustomize builds a directory, without plugins.
func (r *reader) kustomize(dir string) (text []byte, err error) {
	r.paths = append(r.paths, kustomizationIn(dir)) // kustomize names it without the links on the way.
	kustomizing.Lock()
	defer kustomizing.Unlock()
	defer func() {
		// kustomize panics on some malformed objects, such as one with a comma in its name.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kustomize cannot build it (%v): check the name, namespace and kind of each object", cause)
		}
	}()
	files := &localFiles{FileSystem: filesys.MakeFsOnDisk(), reader: r}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, dir)
	if files.refusal != nil {
		return nil, files.refusal
	}
	if err != nil {
		return nil, err
	}
	return built.AsYaml()
}

// localFiles vets each kustomization as kustomize reads it. kustomize has no
// switch for going offline, and a remote base could change between plan and apply.
type localFiles struct {
	filesys.FileSystem
	refusal error
	reader  *reader
}

func (f *localFiles) ReadFile(path string) ([]byte, error) {
	text, err := f.FileSystem.ReadFile(path)
	if err == nil {
		f.reader.paths = append(f.reader.paths, path)
	}
	var k types.Kustomization
	if err != nil || !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) || k.Unmarshal(text) != nil {
		return text, err
	}
	k.FixKustomization()
	for _, source := range sourcesOf(&k) {
		if !localfs.Exists(filepath.Join(filepath.Dir(path), source)) && looksRemote(source) {
			f.refusal = fmt.Errorf("%s refers to %s, which is not a local file: copy it into the repository", filepath.Base(path), source)
			return nil, f.refusal
		}
	}
	return text, nil
}

func sourcesOf(k *types.Kustomization) []string {
	sources := slices.Concat(k.Resources, k.Components, k.Crds, k.Generators, k.Transformers, k.Validators, k.Configurations)
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Still honoured by kustomize.
		sources = append(sources, patch.Path)
	}
	for _, generator := range k.ConfigMapGenerator {
		sources = slices.Concat(sources, generator.FileSources, generator.EnvSources)
	}
	for _, generator := range k.SecretGenerator {
		sources = slices.Concat(sources, generator.FileSources, generator.EnvSources)
	}
	return sources
}

func looksRemote(source string) bool {
	return !strings.Contains(source, "\n") &&
		(strings.Contains(source, "://") || strings.Contains(source, "@") || strings.HasPrefix(strings.ToLower(source), "github.com"))
}
