package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/filetree"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
)

// A scratch is a private directory for one run of a program. Its files may hold secrets.
type scratch struct {
	dir string
	env []string
	// root is where the node's files are, which is the environment's directory unless
	// those are no longer the right ones.
	root string
	// cwd is the environment's directory. A pod has only the node's files, so there it is root.
	cwd string
	// lock is nil for a program that changes nothing.
	lock *proc.Lock
}

// openScratch, with exclusive, first waits for a program that a killed run has left at work.
func (n *node) openScratch(ctx context.Context, exclusive bool) (_ *scratch, err error) {
	s := &scratch{root: n.req.Dir}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.close())
		}
	}()
	if exclusive {
		if s.lock, err = proc.Acquire(ctx, filepath.Join(n.req.WorkDir, "lock"), n.req.Progress); err != nil {
			return nil, err
		}
		s.dir = filepath.Join(n.req.WorkDir, "run")
		err = errors.Join(os.RemoveAll(s.dir), os.MkdirAll(s.dir, 0o700))
	} else if err = os.MkdirAll(n.req.WorkDir, 0o700); err == nil {
		s.dir, err = os.MkdirTemp(n.req.WorkDir, "check-")
	}
	if err == nil {
		err = n.findFiles(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	if s.cwd = n.req.Dir; n.req.Root != "" {
		s.cwd = s.root
	}
	s.env = append(proc.Environ(n.Env), "PWD="+s.cwd,
		"ORCHESTRATE_INPUTS="+s.file("inputs"), "ORCHESTRATE_OUTPUTS="+s.file("outputs"),
		"ORCHESTRATE_LAST_OUTPUTS="+s.file("last-outputs"), "ORCHESTRATE_FILES="+s.root,
		"ORCHESTRATE_NODE="+n.req.Node, "ORCHESTRATE_ENVIRONMENT="+n.req.Environment)
	return s, errors.Join(s.write("inputs", n.Inputs), s.write("last-outputs", n.memo.Outputs.Data))
}

func (n *node) findFiles(ctx context.Context, s *scratch) error {
	switch req := n.req; {
	case !req.Recorded && req.SourceDir == "" || n.isCurrent():
	case !req.Recorded:
		s.root = req.SourceDir
	case req.Prior != nil:
		archive, err := req.Prior.Source(ctx)
		if err == nil && archive != nil {
			s.root, err = filetree.Extract(archive, s.dir)
		}
		if err != nil {
			return fmt.Errorf("reading its recorded files: %w", err)
		}
	}
	return nil
}

func (s *scratch) file(name string) string { return filepath.Join(s.dir, name+".json") }

func (s *scratch) write(name string, fields map[string]any) error {
	if fields == nil {
		fields = map[string]any{}
	}
	return localfs.Write(s.file(name), []byte(data.Text(fields)+"\n"))
}

func (s *scratch) close() error {
	if s.lock != nil {
		defer s.lock.Release()
	}
	return os.RemoveAll(s.dir)
}
