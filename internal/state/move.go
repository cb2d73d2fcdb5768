package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
)

// movedNodesDir keeps the local copy of the nodes' own files after a move.
const movedNodesDir = "nodes.moved"

// refuseUnmoved stops a run from creating anew what a local state records.
func (s *Store) refuseUnmoved(ctx context.Context, remote *document) error {
	if !s.remote() || len(remote.Records) > 0 {
		return nil
	}
	// Reading the local state must not change which keys this store uses.
	ring := s.cipher.latestRing()
	defer s.cipher.adopt(ring)
	local, err := s.Local().read(ctx, nil)
	if moved, ok := errors.AsType[*movedError](err); ok {
		if remote.Lineage != "" {
			return nil
		}
		return fmt.Errorf("there is no state at %s, but the local state was moved to %s; correct state.url, or delete %s to start afresh",
			s, moved.to, s.local.locate(stateFile))
	}
	if err != nil || len(local.Records) == 0 {
		return err
	}
	return fmt.Errorf("the state at %s is empty, but the local state in %s is not; run `orchestrate state move` to take it there", s, s.local.dir)
}

// A Move is what Store.Move did.
type Move struct {
	// Already is set if an earlier move had finished.
	Already bool
	// From is the local directory. Backup, if set, still holds the nodes' own files.
	From, Backup string
}

// Move takes the local state to the store's URL, with its sources, versions, history
// and exports and each node's Storage, and leaves a marker that refuses further local use.
// After a failure it can be run again.
func (s *Store) Move(ctx context.Context) (move Move, err error) {
	if !s.remote() {
		return move, errors.New(`there is nowhere to move the state; set state: url: "s3://BUCKET/PREFIX" first`)
	}
	remote, err := s.read(ctx, nil)
	if err != nil {
		return move, err
	}
	// The session has the local lock as well.
	session, err := s.begin(ctx, "orchestrate state move", remote)
	if err != nil {
		return move, err
	}
	defer func() { err = errors.Join(err, session.Close(ctx)) }()

	move.From = s.local.dir
	local, err := s.Local().read(ctx, nil)
	moved, already := errors.AsType[*movedError](err)
	switch {
	case already && moved.to == s.String() && session.doc.Lineage != "":
		move.Already = true
	case err != nil:
		return move, err
	case local.Lineage == "":
		return move, fmt.Errorf("there is no local state in %s to move", s.local.dir)
	default:
		if err := session.receive(ctx, local); err != nil {
			return move, err
		}
	}
	move.Backup, err = s.retireLocal(ctx)
	return move, err
}

// receive copies the local state in. The state file goes last, so that until
// everything is there the remote state is empty, and refused.
func (s *Session) receive(ctx context.Context, local *document) (err error) {
	origin := fmt.Sprintf("%s/%d", local.Lineage, local.Serial)
	if s.doc.Origin == origin {
		return nil
	}
	if len(s.doc.Records) > 0 {
		return fmt.Errorf("%s already holds another state, which a move would overwrite; choose another state.url or name", s.store)
	}
	from := s.store.Local()
	if s.ring, err = s.store.cipher.ringFor(local.ring); err != nil {
		return err
	}
	for _, dir := range []string{nodesDir, ExportsDir, ReadersDir} {
		if err := s.copyDir(ctx, dir); err != nil {
			return err
		}
	}
	if err := s.resealRuns(ctx, from); err != nil {
		return err
	}
	if err := s.resealSources(ctx, from); err != nil {
		return err
	}
	s.doc = local
	s.doc.Origin, s.doc.Resealing = origin, false
	s.takeStock()
	if _, err := s.compact(ctx); err != nil {
		return s.fail(err)
	}
	s.written = true
	return s.copyVersions(ctx, from)
}

func (s *Session) copyDir(ctx context.Context, dir string) error {
	local := s.store.local
	if _, err := os.Stat(local.locate(dir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var names []string
	err := fs.WalkDir(os.DirFS(local.dir), dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		// Terraform outlives a killed run, and has this file while it works.
		if strings.HasSuffix(path.Base(name), ".lock.info") {
			return fmt.Errorf("%s shows that Terraform is running or was killed; wait for it, or delete that file if it is gone", local.locate(name))
		}
		names = append(names, name)
		return nil
	})
	if err != nil {
		return err
	}
	for _, name := range names {
		content, err := local.get(ctx, name)
		if err != nil {
			return err
		}
		if err := s.store.backend.put(ctx, name, content); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) copyVersions(ctx context.Context, from *Store) error {
	names, err := from.versions(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		content, err := s.resealedVersion(ctx, from, name)
		if content != nil {
			err = s.store.keepVersion(ctx, content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// retireLocal leaves the marker, and puts the nodes' files where no run looks.
func (s *Store) retireLocal(ctx context.Context) (backup string, err error) {
	marker, err := marshal(frame{Version: formatVersion, MovedTo: s.String()})
	if err != nil {
		return "", err
	}
	if err := s.local.put(ctx, stateFile, marker); err != nil {
		return "", err
	}
	for _, dir := range []string{ExportsDir, ReadersDir, versionsDir, sourcesDir, runsDir} {
		if err := os.RemoveAll(s.local.locate(dir)); err != nil {
			return "", err
		}
	}
	if _, err := os.Stat(s.local.locate(nodesDir)); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	backup = s.local.locate(movedNodesDir)
	for n := 2; ; n++ {
		if _, err := os.Stat(backup); err != nil {
			return backup, os.Rename(s.local.locate(nodesDir), backup)
		}
		backup = s.local.locate(fmt.Sprint(movedNodesDir, n))
	}
}
