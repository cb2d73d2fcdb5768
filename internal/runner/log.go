package runner

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/orchestrate/orchestrate/internal/redact"
)

// A LogSet gives each node's Log, by its ID.
type LogSet interface{ Of(id string) Log }

// A Log takes what a driver's programs print. Release follows each call of the driver.
type Log interface {
	io.Writer
	Release()
}

// Logs holds the log of each node, as ID.log in Dir.
type Logs struct {
	Dir    string
	Masker *redact.Masker

	byID sync.Map
}

// Of implements LogSet.
func (l *Logs) Of(id string) Log { return l.of(id) }

func (l *Logs) of(id string) *nodeLog {
	log, found := l.byID.Load(id)
	if !found {
		log, _ = l.byID.LoadOrStore(id, &nodeLog{path: filepath.Join(l.Dir, id+".log"), masker: l.Masker})
	}
	return log.(*nodeLog)
}

// Failed returns the path of the log of a node that failed, if it wrote one.
// The stack of a panic is added to it.
func (l *Logs) Failed(id string, err error) string {
	log := l.of(id)
	if panicked, ok := errors.AsType[*panicError](err); ok {
		fmt.Fprintf(log, "%v\n%s", panicked.cause, panicked.stack)
	}
	return log.release()
}

// Close closes every file that is still open.
func (l *Logs) Close() {
	for _, log := range l.byID.Range {
		log.(*nodeLog).release()
	}
}

// A nodeLog is opened by the first write after each release, so that a large
// graph holds few files open. A log that cannot be written stops nothing.
type nodeLog struct {
	path   string
	masker *redact.Masker

	mu      sync.Mutex
	file    *os.File
	masked  io.WriteCloser
	written bool
}

func (l *nodeLog) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil || l.open() {
		_, _ = l.masked.Write(text)
	}
	return len(text), nil
}

func (l *nodeLog) open() bool {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !l.written {
		flags |= os.O_TRUNC
		_ = os.MkdirAll(filepath.Dir(l.path), 0o700)
	}
	file, err := os.OpenFile(l.path, flags, 0o600)
	if err != nil {
		return false
	}
	l.file, l.masked, l.written = file, l.masker.Writer(file), true
	return true
}

// Release implements Log.
func (l *nodeLog) Release() { l.release() }

// release closes the file, and returns its path if anything was written.
func (l *nodeLog) release() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		_ = l.masked.Close()
		_ = l.file.Close()
		l.file = nil
	}
	if !l.written {
		return ""
	}
	return l.path
}
