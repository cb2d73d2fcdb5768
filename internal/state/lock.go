package state

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/gofrs/flock"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
)

const lockFile = "lock"

var errLostLock = errors.New("the lock was lost")

// A Holder is the process that has the lock.
type Holder struct {
	// ID is random, and differs each time the lock is taken.
	ID      string    `json:"id"`
	User    string    `json:"user"`
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	Command string    `json:"command"`
	Since   time.Time `json:"since"`

	// File is the holder's local lock. FileID is random and written in it, and passes
	// from a holder that died to the next one of the same File. So finding a remote
	// holder's FileID in a File that is free proves that it died.
	File   string `json:"file"`
	FileID string `json:"seat"` // the key in version 1 of state
	// Processes identifies the table in which PID is valid, where that is known.
	Processes string `json:"processes,omitempty"`
}

func newHolder(command, file string) Holder {
	host, _ := os.Hostname()
	name := strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	return Holder{
		ID: strings.ToLower(rand.Text()[:12]), User: name, Host: host, PID: os.Getpid(),
		Command: command, Since: time.Now().UTC().Truncate(time.Second),
		File: file, FileID: rand.Text(), Processes: processTable(),
	}
}

// processTable tells apart boots, and containers that share a host name. It is
// empty except on Linux.
func processTable() string {
	boot, errBoot := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, errNamespace := os.Readlink("/proc/self/ns/pid")
	if errBoot != nil || errNamespace != nil {
		return ""
	}
	return digest(boot, []byte(namespace))[:32]
}

func (h *Holder) String() string {
	if h.ID == "" {
		return "another process on this machine"
	}
	text := fmt.Sprintf("%s@%s (%s, pid %d, since %s)", h.User, h.Host, h.Command, h.PID, h.Since.Format(time.RFC3339))
	return strings.Map(printable, text)
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return '?'
}

// A fate is what this machine can tell about a holder.
type fate int

const (
	elsewhere fate = iota
	running
	dead
)

// fateOf judges a holder of the remote lock.
func (l *fileLock) fateOf(h *Holder) fate {
	if h.Host != l.holder.Host {
		return elsewhere
	}
	if h.File == l.holder.File && h.FileID == l.holder.FileID {
		return dead
	}
	if h.File != l.holder.File && readHolder(h.File).FileID == h.FileID {
		probe := flock.New(h.File, flock.SetFlag(os.O_RDONLY))
		free, err := probe.TryRLock()
		if err = errors.Join(err, probe.Close()); err == nil && free {
			return dead
		} else if err == nil {
			return running
		}
	}
	if h.Processes != "" && h.Processes == l.holder.Processes && proc.Gone(h.PID) {
		return dead
	}
	return elsewhere
}

// readHolder returns the zero Holder if the file names none.
func readHolder(path string) (h Holder) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return Holder{}
	}
	content, err := localfs.ReadFile(path, 1<<20)
	if err != nil || json.Unmarshal(content, &h) != nil {
		return Holder{}
	}
	return h
}

// A LockedError says who has the lock.
type LockedError struct {
	Holder Holder
	// Running is set if the holder is known to be alive, on this machine.
	Running bool
	where   string
}

func (e *LockedError) Error() string {
	text := fmt.Sprintf("state %s is locked by %s\n", e.where, &e.Holder)
	if e.Running {
		return text + "That process is still running: wait for it, as --lock-timeout does, or stop it."
	}
	return text + "Wait for it to finish. If it is gone for good, run `orchestrate state unlock --id " + strings.Map(printable, e.Holder.ID) + "`."
}

// A fileLock is this machine's lock, which the kernel frees when its holder dies.
type fileLock struct {
	flock  *flock.Flock
	holder Holder
	// inherited is set if the last holder did not leave in good order.
	inherited bool
}

func (d *disk) lock(ctx context.Context, command string) (*fileLock, error) {
	if err := d.prepare(ctx); err != nil {
		return nil, err
	}
	path := d.locate(lockFile)
	l := &fileLock{flock: flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR)), holder: newHolder(command, path)}
	taken, last, err := l.try()
	if err != nil {
		return nil, err
	}
	if !taken {
		return nil, &LockedError{Holder: last, Running: true, where: d.dir}
	}
	if last.FileID != "" {
		l.holder.FileID, l.inherited = last.FileID, true
	}
	if err := l.sign(); err != nil {
		return nil, errors.Join(err, l.flock.Close())
	}
	return l, nil
}

// try takes the lock, and returns who had it or has it. It waits a moment if
// the file names no live holder: one has just taken it and not signed yet, or a
// killed one's child has yet to exec and drop the descriptor.
func (l *fileLock) try() (taken bool, last Holder, err error) {
	for range 100 {
		taken, err = l.flock.TryLock()
		if last = readHolder(l.holder.File); taken || err != nil || last.PID > 0 && !proc.Gone(last.PID) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return taken, last, err
}

// sign writes the holder over the last one, so that the FileID is never absent.
func (l *fileLock) sign() error {
	content, err := marshal(l.holder)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(l.holder.File, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if _, err = file.Write(content); err == nil {
		err = file.Truncate(int64(len(content)))
	}
	return errors.Join(err, file.Close())
}

// check fails if the lock file was deleted, which lets another process in.
func (l *fileLock) check() error {
	held, err := l.flock.Stat()
	if err != nil {
		return err
	}
	now, err := os.Stat(l.holder.File)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(held, now) {
		return fmt.Errorf("%w: %s was deleted", errLostLock, l.holder.File)
	}
	return err
}

// release frees the lock. It erases the FileID if told to, which is safe only when
// no remote lock can still name it.
func (l *fileLock) release(erase bool) (err error) {
	if erase && l.check() == nil {
		err = os.Truncate(l.holder.File, 0)
	}
	return errors.Join(err, l.flock.Close())
}

// Holder returns who has the remote lock, or nil. Local state has no lock that
// outlives its holder. A holder that is running on this machine is a LockedError.
func (s *Store) Holder(ctx context.Context) (*Holder, error) {
	return s.unlock(ctx, "")
}

// Unlock takes the remote lock away from the holder with this ID, whose writes
// fail from then on. It refuses if another has the lock by now.
func (s *Store) Unlock(ctx context.Context, id string) error {
	_, err := s.unlock(ctx, id)
	return err
}

func (s *Store) unlock(ctx context.Context, id string) (holder *Holder, err error) {
	lock, err := s.local.lock(ctx, "orchestrate state unlock")
	if err != nil {
		return nil, s.cannotLock(err)
	}
	defer func() { err = errors.Join(err, lock.release(!lock.inherited)) }()
	if b, ok := s.backend.(*bucket); ok {
		return b.unlock(ctx, lock, id)
	}
	return nil, nil
}
