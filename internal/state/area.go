package state

import (
	"context"
	"errors"
	"path"
	"path/filepath"

	"github.com/orchestrate/orchestrate/graph"
)

// These directories of an environment's area are those that other environments use.
const (
	ExportsDir = "exports"
	ReadersDir = "readers"
)

// An Area is an environment's place in a store, for the files that need neither its lock
// nor its keys. It is safe for concurrent use.
type Area struct{ backend backend }

// OpenArea finds an area. It writes nothing, and reads nothing in it.
func OpenArea(ctx context.Context, config Config) (*Area, error) {
	config.State.Encryption = graph.Encryption{}
	store, err := Open(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Area{store.backend}, nil
}

// Locate says where a file is: a path or an S3 URL.
func (a *Area) Locate(name string) string { return a.backend.locate(name) }

// Get gives fs.ErrNotExist only if the store says that there is no such file.
func (a *Area) Get(ctx context.Context, name string) ([]byte, error) { return a.backend.get(ctx, name) }

// List returns the sorted names of the files in a directory.
func (a *Area) List(ctx context.Context, dir string) ([]string, error) {
	return a.backend.list(ctx, dir)
}

// Remove drops a file, if there is one.
func (a *Area) Remove(ctx context.Context, name string) error { return a.backend.remove(ctx, name) }

// Put is atomic and durable. On S3 it asks for the given encryption.
func (a *Area) Put(ctx context.Context, name string, content []byte, encryption graph.ServerSideEncryption) error {
	if b, remote := a.backend.(*bucket); remote {
		return (&bucket{client: b.client, name: b.name, prefix: b.prefix, encryption: encryption}).put(ctx, name, content)
	}
	// The holder of the lock clears away unfinished files at the area's top.
	return (&disk{dir: filepath.Dir(a.Locate(name))}).put(ctx, path.Base(name), content)
}

// MovedTo says where `state move` has taken a local area, and is otherwise empty.
func (a *Area) MovedTo(ctx context.Context) string {
	if local, isLocal := a.backend.(*disk); isLocal {
		content, _ := local.load(ctx) // This only serves advice.
		_, err := decode(content, &cipher{opened: map[string]*keyring{}})
		if moved, ok := errors.AsType[*movedError](err); ok {
			return moved.to
		}
	}
	return ""
}
