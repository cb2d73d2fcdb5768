package job

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/filetree"
	"github.com/orchestrate/orchestrate/internal/job/wire"
	"github.com/orchestrate/orchestrate/internal/runner"
)

// bundle returns an archive of a node's files. Nodes with the same ones share it.
func (r *Runner) bundle(call runner.Call) ([]byte, error) {
	if call.Recorded {
		call.Files, call.Consults, call.Digest = nil, nil, ""
	}
	key := data.Digest([]any{call.Files, call.Consults, call.Digest})
	pack, _ := r.bundles.LoadOrStore(key, sync.OnceValues(func() ([]byte, error) { return r.pack(call) }))
	if len(call.Consults) > 0 {
		r.bundles.Delete(key) // Those may change during a run.
	}
	return pack.(func() ([]byte, error))()
}

func (r *Runner) pack(call runner.Call) ([]byte, error) {
	tree := filetree.New(r.Env.SourceDir, r.CacheDir)
	for _, path := range call.Files {
		if err := tree.Add(path); err != nil {
			return nil, err
		}
	}
	for _, path := range call.Consults {
		content, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		// Under --revision it goes beside the copy of the files.
		relative, _ := filepath.Rel(r.Env.Dir, path) // Both are absolute.
		tree.Put(filepath.Join(r.Env.SourceDir, relative), content)
	}
	return tree.Archive()
}

func (r *Runner) setting(call runner.Call) (s *wire.Setting, err error) {
	storage := r.Storage(call.ID)
	s = &wire.Setting{
		Environment: r.Env.Name, StateURL: r.Env.State.URL, LockTimeout: r.LockTimeout, WorkDir: r.WorkDir(call.ID),
		Recollection: r.Kinds.Recollect(call.Kind, call.ID),
		Store: wire.Store{
			Bucket: storage.Bucket, Prefix: storage.Prefix, Region: storage.Region, Endpoint: storage.Endpoint,
			Encryption: storage.Encryption, KMSKeyID: storage.KMSKeyID, FIPS: storage.FIPS,
		},
	}
	bundle := storage.CABundle
	if variable := os.Getenv("AWS_CA_BUNDLE"); variable != "" {
		bundle = variable
	}
	if bundle != "" {
		if s.Store.Authorities, err = os.ReadFile(bundle); err != nil {
			return nil, err
		}
	}
	s.Kept, err = wire.ReadKept(s.WorkDir)
	return s, err
}
