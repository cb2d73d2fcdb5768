package kubernetes

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/filetree"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	maxFileBytes = 64 << 20
	maxDepth     = 32
)

func (l *loader) addFiles(at nodes.Path, name string) {
	if name == "" {
		l.refuse(at, "%s is empty: give the path of a file or a directory", at)
		return
	}
	found, err := l.files.read(name, 0)
	switch {
	case err != nil:
		l.refuse(at, "%v", err)
	case len(found) == 0:
		// An empty checkout or a failed generator must not prune everything.
		l.refuse(at, "%s holds no Kubernetes objects: if that is meant, take it out of files", name)
	}
	for _, object := range found {
		l.objects = append(l.objects, &objects.Object{Unstructured: object, Origin: at})
	}
}

// A reader reads objects from paths that are relative to a directory.
type reader struct {
	dir string
	// paths are those of the files that it has read.
	paths []string
}

func (r *reader) read(name string, depth int) ([]*unstructured.Unstructured, error) {
	path := localfs.Resolve(r.dir, name)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist", name)
	case err != nil:
		return nil, err
	case depth > maxDepth:
		return nil, fmt.Errorf("%s is more than %d directories deep", name, maxDepth)
	case info.IsDir() && kustomizationIn(path) == "":
		return r.readDirectory(name, depth)
	case !info.IsDir() && (!info.Mode().IsRegular() || info.Size() > maxFileBytes):
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", name, maxFileBytes>>20)
	}
	var text []byte
	switch {
	case info.IsDir():
		text, err = r.kustomize(path)
	case path == kustomizationIn(filepath.Dir(path)):
		text, err = r.kustomize(filepath.Dir(path))
	default:
		text, err = os.ReadFile(path)
		r.paths = append(r.paths, path)
	}
	var found []*unstructured.Unstructured
	if err == nil {
		found, err = objects.Parse(bytes.NewReader(text))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return found, nil
}

func (r *reader) readDirectory(name string, depth int) ([]*unstructured.Unstructured, error) {
	entries, err := os.ReadDir(localfs.Resolve(r.dir, name))
	if err != nil {
		return nil, err
	}
	var all []*unstructured.Unstructured
	for _, entry := range entries {
		child := filepath.Join(name, entry.Name())
		info, err := os.Stat(localfs.Resolve(r.dir, child))
		isManifest := slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(child)))
		if strings.HasPrefix(entry.Name(), ".") || !isManifest && (err != nil || !info.IsDir()) {
			continue
		}
		if filetree.IsSavedPlan(localfs.Resolve(r.dir, child)) {
			continue
		}
		found, err := r.read(child, depth+1)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}
