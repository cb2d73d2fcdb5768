// Package kops drives the kops program as a kind of node.
//
// A manifest is a cluster's objects as kops stores them. The intent is the part
// of a manifest that the environment sets; it is patched into the stored
// manifest, so kops's defaults are generated only once. A rehearsal is a
// throwaway state store in which kops judges the result before anything is written.
package kops

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

// New returns the driver of kops nodes.
func New() nodes.Driver { return driver{} }

type driver struct{}

// scratchPrefix names a scratch directory after the process that uses it.
const scratchPrefix = "scratch-%d-"

// A session is one call of the driver on one node.
type session struct {
	req  *nodes.Request
	in   inputs
	memo memo
	// program is the absolute path of kops.
	program string
	// scratch is a private directory that is removed with the session.
	scratch string
	// lock is held while the session writes, and by a kops that outlives us.
	lock *proc.Lock
}

func open(req *nodes.Request) (*session, error) {
	s := &session{req: req}
	var err error
	if s.in, err = decodeInputs(req.Inputs); err != nil {
		return nil, err
	}
	if err := data.ReadMemo(req, memoVersion, &s.memo); err != nil {
		return nil, err
	}
	if s.program, err = s.findProgram(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(req.WorkDir, 0o700); err != nil {
		return nil, err
	}
	s.scratch, err = os.MkdirTemp(req.WorkDir, fmt.Sprintf(scratchPrefix, os.Getpid()))
	return s, err
}

// openToWrite also waits for any kops that a killed run left at work.
func openToWrite(ctx context.Context, req *nodes.Request) (*session, error) {
	s, err := open(req)
	if err != nil {
		return nil, err
	}
	if s.lock, err = proc.Acquire(ctx, filepath.Join(req.WorkDir, "kops.lock"), req.Progress); err != nil {
		s.close()
		return nil, err
	}
	s.sweep()
	return s, nil
}

// sweep removes the scratch directories of killed runs, which may hold secrets.
func (s *session) sweep() {
	entries, _ := os.ReadDir(s.req.WorkDir)
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscanf(entry.Name(), scratchPrefix, &pid); err == nil && proc.Gone(pid) {
			_ = os.RemoveAll(filepath.Join(s.req.WorkDir, entry.Name()))
		}
	}
}

func (s *session) close() {
	if s.lock != nil {
		s.lock.Release()
	}
	_ = os.RemoveAll(s.scratch) // WorkDir is disposable.
}

func (s *session) findProgram() (string, error) {
	name := s.in.Binary
	if strings.ContainsRune(name, '/') {
		name = localfs.Resolve(s.req.Dir, name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", nodes.Refuse(nodes.Path{"binary"}, "cannot find the program %q; install kops, or set binary to its path", s.in.Binary)
	}
	return filepath.Abs(path)
}

func (s *session) progress(format string, args ...any) {
	if s.req.Progress != nil {
		s.req.Progress(fmt.Sprintf(format, args...))
	}
}

// pause waits between two looks at the cluster.
func (s *session) pause(ctx context.Context) error {
	if await.Sleep(ctx, duration(s.in.Validation.Interval)) {
		return nil
	}
	return context.Cause(ctx)
}
