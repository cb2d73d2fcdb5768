package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/orchestrate/orchestrate/internal/await"
)

const lockInterval = 20 * time.Millisecond

// A Lock is an exclusive lock on a file, among processes and goroutines alike.
// The kernel frees it when its holder and the holder's child have both gone.
//
// It uses flock(2) directly, because a child must inherit the descriptor and
// locking libraries keep theirs private.
type Lock struct{ file *os.File }

// Acquire takes the lock at path, making its directory if need be. If it has to
// wait, it first calls progress, which may be nil, to say for whom.
func Acquire(ctx context.Context, path string, progress func(step string)) (*Lock, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	for {
		lock, other, err := try(path)
		if lock != nil || err != nil {
			return lock, err
		}
		if progress != nil {
			progress("waiting for " + other.String())
			progress = nil
		}
		if !await.Sleep(ctx, lockInterval) {
			return nil, fmt.Errorf("waiting for %s, which holds %s: %w", other, path, ctx.Err())
		}
	}
}

// TryAcquire takes the lock at path if that needs no waiting. Otherwise it returns nil.
func TryAcquire(path string) *Lock {
	lock, _, _ := try(path)
	return lock
}

// Release frees the lock, also from any daemon that a child left behind.
func (l *Lock) Release() {
	l.write(holder{})
	_ = syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN)
	_ = l.file.Close()
}

// note records who holds the lock. Without the note, others simply wait.
func (l *Lock) note(child int) { l.write(holder{os.Getpid(), child}) }

// write overwrites in place, since truncating makes some file systems flush.
func (l *Lock) write(h holder) {
	_, _ = l.file.WriteAt(fmt.Appendf(nil, "%10d %10d\n", h.parent, h.child), 0)
}

// try makes one attempt. Attempts take turns through a lock on the directory,
// so that replacing the file cannot race with locking it.
func try(path string) (*Lock, holder, error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, holder{}, err
	}
	defer func() {
		_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_UN)
		_ = dir.Close()
	}()
	// Some network file systems cannot lock a directory, and go without.
	_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX)

	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, holder{}, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		lock := &Lock{file}
		lock.note(0)
		return lock, holder{}, nil
	}
	defer func() { _ = file.Close() }()
	if !errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, holder{}, fmt.Errorf("locking %s: %w", path, err)
	}
	var other holder
	if _, err := fmt.Fscan(file, &other.parent, &other.child); err == nil && other.gone() {
		// Only a daemon that the child started can still hold the descriptor.
		return nil, other, os.Remove(path)
	}
	return nil, other, nil
}

// A holder is the process that took a lock, and its latest child. Zero is unknown.
type holder struct{ parent, child int }

func (h holder) gone() bool { return Gone(h.parent) && Gone(h.child) }

func (h holder) String() string {
	switch {
	case h.child != 0 && Gone(h.parent):
		return fmt.Sprintf("process %d, left running by an earlier run", h.child)
	case h.parent != 0 && h.parent != os.Getpid():
		return fmt.Sprintf("another run (process %d)", h.parent)
	}
	return "other work under way"
}

// Gone reports whether a process of this machine is known to have ended.
func Gone(pid int) bool { return pid > 0 && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }

// Held reports whether the lock at path is taken just now.
func Held(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() {
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
		_ = file.Close()
	}()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// File is for a child that is not started by Run to inherit.
func (l *Lock) File() *os.File { return l.file }
