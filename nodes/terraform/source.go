package terraform

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

// remoteAddress matches what has a scheme, a getter, a user or a host, and the
// NAMESPACE/NAME/SYSTEM of a registry.
var remoteAddress = regexp.MustCompile(
	`::|://|^[\w.-]+@|^[\w-]+(\.[\w-]+)+(:\d+)?/|^[\w-]+/[\w-]+/[\w-]+(//.*)?$`)

// A pin says that the recorded source was downloaded, and from where.
type pin struct {
	// Address is a digest of source and version, which may hold a credential.
	Address string `json:"address"`
	Version string `json:"version,omitempty"`
}

// A download is a module, and its version if a registry served it.
type download struct {
	source  *tf.Source
	version string
}

// isLocal takes "modules/aws/vpc" for a directory if there is one called
// modules, so that a slip in the rest never fetches a stranger's module.
func (n *node) isLocal() bool {
	first, _, _ := strings.Cut(n.Source, "/")
	_, err := os.Stat(n.resolve(first))
	return err == nil || !remoteAddress.MatchString(n.Source)
}

// load decodes a request and finds its module.
func (d *driver) load(ctx context.Context, req *nodes.Request) (*node, error) {
	n, err := d.newNode(req)
	switch {
	case err != nil:
	case req.Recorded:
		err = n.loadRecorded(ctx)
	case n.local:
		err = d.loadLocal(n)
	default:
		err = d.loadRemote(ctx, n)
	}
	return n, err
}

func (d *driver) loadLocal(n *node) error {
	if n.Version != "" {
		return nodes.Refuse(nodes.Path{"version"}, "only a module from a registry has a version; remove it")
	}
	n.memo.Pin = pin{}
	dir := withoutLinks(n.resolve(n.Source))
	found, err := d.sources.Get(dir, func() (download, error) {
		source, err := tf.ReadSource(dir, n.module.Request.CacheDir)
		return download{source: source}, err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nodes.Refuse(nodes.Path{"source"},
			"there is no directory %s; a relative path starts at %s", n.Source, n.module.Request.Dir)
	}
	if err != nil {
		return nodes.Refuse(nodes.Path{"source"}, "%v", err)
	}
	return n.use(found.source)
}

// loadRemote downloads a module only if its address is new to the node, so that
// a branch that moves or a new release changes nothing by surprise.
func (d *driver) loadRemote(ctx context.Context, n *node) error {
	address := data.Digest([]string{n.Source, n.Version})
	if n.memo.Pin.Address == address {
		source, err := n.recordedSource(ctx)
		if err != nil {
			return err
		}
		return n.use(source)
	}
	found, err := d.sources.Get(address, func() (download, error) {
		source, version, err := n.module.Fetch(ctx, n.Source, n.Version)
		return download{source, version}, err
	})
	if err != nil {
		return err
	}
	n.memo.Pin = pin{Address: address, Version: found.version}
	return n.use(found.source)
}

func (n *node) recordedSource(ctx context.Context) (*tf.Source, error) {
	var archive []byte
	var err error
	if prior := n.module.Request.Prior; prior != nil && prior.Source != nil {
		if archive, err = prior.Source(ctx); err != nil {
			return nil, err
		}
	}
	if archive == nil {
		return nil, errors.New("the state holds no copy of its module")
	}
	return tf.Unpack(archive)
}

func (n *node) loadRecorded(ctx context.Context) error {
	source, err := n.recordedSource(ctx)
	if err != nil {
		return err
	}
	return n.module.Load(source, source.VarFiles())
}

func (n *node) use(source *tf.Source) error {
	files, err := n.readVarFiles()
	if err != nil {
		return err
	}
	return n.module.Load(source, files)
}

func (n *node) readVarFiles() ([]tf.VarFile, error) {
	if !n.module.Request.Inputs.IsKnown("varFiles") {
		return nil, nil
	}
	var files []tf.VarFile
	var problems []error
	for i, name := range n.VarFiles {
		content, err := os.ReadFile(n.resolve(name))
		if err != nil {
			problems = append(problems, nodes.Refuse(nodes.Path{"varFiles", strconv.Itoa(i)},
				"cannot read the variable file: %v", err))
		}
		files = append(files, tf.VarFile{Name: name, Data: content})
	}
	return files, errors.Join(problems...)
}
