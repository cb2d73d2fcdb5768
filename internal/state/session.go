package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/orchestrate/orchestrate/internal/await"
)

// minJournal is the size below which a journal is not compacted during a
// session. Above it, it may grow as large as its snapshot.
const minJournal = 4 << 20

var errClosed = errors.New("the state was already closed")

// A Session holds the lock, and writes. It is safe for concurrent use. Its writes
// go ahead when their context has ended, since an interrupt must be recorded too.
type Session struct {
	store  *Store
	lock   *fileLock
	writer writer
	atLock *State
	ring   *keyring

	// Writes that arrive during another wait in queue, and share the next.
	queueMu sync.Mutex
	queue   []*request

	sourceMu sync.Mutex
	// stored lists the sources in the store. It is nil until one is put.
	stored map[string]bool

	mu  sync.Mutex
	doc *document
	// sources gives each record's source key.
	sources map[string]string
	// recordBytes and journalBytes are the sizes of doc.Records and the journal.
	recordBytes, journalBytes int
	written, closed           bool
	// failure is the first error. The file's end is uncertain after one.
	failure error
}

// A request is a change on its way to the file.
type request struct {
	change
	source string
	done   bool
	// refused says why the change was left out of its batch.
	refused error
}

// Lock begins a Session. If another has one for longer than Config.LockTimeout, it
// fails with a LockedError. It writes to the state only if state.encryption has changed.
func (s *Store) Lock(ctx context.Context, command string) (*Session, error) {
	// Read first, so that a state that is refused is not even locked.
	doc, err := s.read(ctx, nil)
	if err != nil {
		return nil, err
	}
	if err := s.refuseUnmoved(ctx, doc); err != nil {
		return nil, err
	}
	session, err := s.begin(ctx, command, doc)
	if err != nil {
		return nil, err
	}
	if err := session.reseal(ctx); err != nil {
		return nil, errors.Join(session.fail(err), session.Close(ctx))
	}
	return session, nil
}

// lockInterval is the time between two tries for a lock that is held.
const lockInterval = time.Second

func (s *Store) begin(ctx context.Context, command string, known *document) (*Session, error) {
	deadline := time.Now().Add(s.config.LockTimeout)
	for first := true; ; first = false {
		session, err := s.tryToBegin(ctx, command, known)
		locked, held := errors.AsType[*LockedError](err)
		if !held || !time.Now().Before(deadline) {
			return session, err
		}
		if first {
			s.config.note(fmt.Sprintf("Waiting up to %s for the lock of %s.", s.config.LockTimeout, &locked.Holder))
		}
		if !await.Sleep(ctx, min(lockInterval, time.Until(deadline))) {
			return nil, ctx.Err()
		}
	}
}

func (s *Store) tryToBegin(ctx context.Context, command string, known *document) (*Session, error) {
	lock, err := s.local.lock(ctx, command)
	if err != nil {
		return nil, s.cannotLock(err)
	}
	writer, err := s.backend.acquire(context.WithoutCancel(ctx), lock)
	if err != nil {
		_, refused := errors.AsType[*LockedError](err)
		return nil, errors.Join(s.cannotLock(err), lock.release(refused && !lock.inherited))
	}
	session := &Session{store: s, lock: lock, writer: writer, sources: map[string]string{}}
	if session.doc, err = s.read(ctx, known); err == nil {
		session.ring, err = s.cipher.ringFor(session.doc.ring)
	}
	if err != nil {
		return nil, errors.Join(err, session.Close(ctx))
	}
	session.atLock = session.doc.state
	session.takeStock()
	return session, nil
}

func (s *Store) cannotLock(err error) error {
	if locked, ok := errors.AsType[*LockedError](err); ok {
		locked.where = s.String()
		return err
	}
	return fmt.Errorf("cannot lock state %s: %w%s", s, err, remedy(err))
}

func remedy(err error) string {
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return "\nWhat was recorded before is intact. Free some disk space and run the command again."
	case errors.Is(err, errLostLock):
		return "\nThis run can record nothing more. Run the command again once the state is free."
	}
	return ""
}

func (s *Session) takeStock() {
	for id, record := range s.doc.state.Records {
		s.sources[id] = record.Source
		s.recordBytes += len(s.doc.Records[id])
	}
}

// State returns the state as it was at Lock.
func (s *Session) State() *State { return s.atLock }

// Put stores a record under its ID, atomically and durably. Once a write has
// failed, all later ones fail. A record that is too large fails alone.
func (s *Session) Put(ctx context.Context, record *Record) error {
	encoded, err := encodeRecord(record)
	if err != nil {
		return err
	}
	return s.submit(ctx, &request{change: change{ID: record.ID, Record: encoded}, source: record.Source})
}

// Remove drops a record, as Put stores one. The node's Storage is left alone.
func (s *Session) Remove(ctx context.Context, id string) error {
	return s.submit(ctx, &request{change: change{ID: id}})
}

// Forget drops the record of something that still exists, and leaves a Tombstone.
func (s *Session) Forget(ctx context.Context, id, name string) error {
	return s.submit(ctx, &request{change: change{ID: id, Forgotten: &name}})
}

// fail notes an error, unless there was one before, and returns the first.
func (s *Session) fail(err error) error {
	if s.failure == nil {
		s.failure = fmt.Errorf("cannot write state %s: %w%s", s.store, err, remedy(err))
	}
	return s.failure
}

func (s *Session) submit(ctx context.Context, r *request) error {
	s.queueMu.Lock()
	s.queue = append(s.queue, r)
	s.queueMu.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	for !r.done {
		if s.failure != nil {
			return s.failure
		}
		if s.closed {
			return errClosed
		}
		if err := s.commit(context.WithoutCancel(ctx), s.nextBatch()); err != nil {
			return s.fail(err)
		}
	}
	return r.refused
}

func (s *Session) nextBatch() []*request {
	s.queueMu.Lock()
	defer s.queueMu.Unlock()
	n := 0
	for size := 0; n < len(s.queue) && size < maxRecordSize; n++ {
		size += len(s.queue[n].Record)
	}
	batch := s.queue[:n:n]
	s.queue = s.queue[n:]
	return batch
}

func (s *Session) commit(ctx context.Context, batch []*request) error {
	var changes []change
	for _, r := range batch {
		if r.refused = s.overLimit(r.change); r.refused != nil {
			r.done = true
			continue
		}
		r.Serial = s.doc.Serial + 1
		s.recordBytes += len(r.Record) - len(s.doc.Records[r.ID])
		s.sources[r.ID] = r.source
		s.doc.apply(r.change)
		changes = append(changes, r.change)
	}
	if len(changes) == 0 {
		return nil
	}
	if err := s.write(ctx, changes); err != nil {
		return err
	}
	for _, r := range batch {
		r.done = true
	}
	s.written = true
	return nil
}

func (s *Session) overLimit(c change) error {
	old, exists := s.doc.Records[c.ID]
	growth := len(c.Record) - len(old)
	if growth > 0 && (!exists && len(s.doc.Records) >= maxRecords || s.recordBytes+growth > maxStateSize) {
		return fmt.Errorf("state %s would pass the limit of %d records or %d MiB; split the environment",
			s.store, maxRecords, maxStateSize>>20)
	}
	return nil
}

// write appends the changes, unless the file is new, was left by a crash, or has
// a long journal. Then it writes a snapshot, which already includes them.
func (s *Session) write(ctx context.Context, changes []change) error {
	if !s.written && !s.doc.compact || s.journalBytes > max(minJournal, s.doc.size) {
		_, err := s.compact(ctx)
		return err
	}
	line, err := encodeFrame(frame{}, changes, s.ring)
	if err != nil {
		return err
	}
	s.journalBytes += len(line)
	return s.writer.append(ctx, line)
}

// compact replaces the file with a snapshot, which it returns.
func (s *Session) compact(ctx context.Context) ([]byte, error) {
	s.doc.Name = s.store.name
	if s.doc.Lineage == "" {
		s.doc.Lineage = rand.Text()
	}
	content, err := s.doc.encode(s.ring)
	if err != nil {
		return nil, err
	}
	s.doc.compact, s.doc.size, s.journalBytes = true, len(content), 0
	return content, s.writer.replace(ctx, content)
}

// Close compacts the state if it was written, keeps it as a version, drops the
// sources that no kept version needs, and unlocks. It does not repeat the error
// of a failed write.
func (s *Session) Close(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	var tidyErr error
	if s.written && s.failure == nil {
		if err := s.tidy(ctx); err != nil {
			tidyErr = fmt.Errorf("every change was recorded, but state %s could not be compacted: %w%s", s.store, err, remedy(err))
		}
	}
	err := s.writer.release(ctx)
	if errors.Is(err, errLostLock) && errors.Is(errors.Join(s.failure, tidyErr), errLostLock) {
		err = nil
	}
	if err != nil {
		err = fmt.Errorf("cannot unlock state %s: %w", s.store, err)
	}
	return errors.Join(tidyErr, err, s.lock.release(err == nil))
}
