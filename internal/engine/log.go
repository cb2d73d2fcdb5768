package engine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/orchestrate/orchestrate/internal/redact"
)

// logs holds the log of each node, by ID.
type logs struct {
	mu   sync.Mutex
	byID map[string]*nodeLog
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

// log returns a node's log. A command that only reads keeps it in the cache.
func (e *Engine) log(id string) *nodeLog {
	e.logs.mu.Lock()
	defer e.logs.mu.Unlock()
	if e.logs.byID == nil {
		e.logs.byID = map[string]*nodeLog{}
	}
	if e.logs.byID[id] == nil {
		path := e.workDir(id) + ".log"
		if e.Recorder != nil {
			path = filepath.Join(e.Store.LogDir(), id+".log")
		}
		e.logs.byID[id] = &nodeLog{path: path, masker: e.Masker}
	}
	return e.logs.byID[id]
}

func (l *logs) closeAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, log := range l.byID {
		log.release()
	}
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

// fail reports that a node failed, with its log.
func (e *Engine) fail(about Event, id string, err error) {
	log := e.log(id)
	if internal := (*internalError)(nil); errors.As(err, &internal) {
		_, _ = fmt.Fprintf(log, "%v\n%s", internal.cause, internal.stack)
	}
	about.Event, about.Message, about.Log = Failed, locate(e.Env, about.Node, err).Error(), log.release()
	e.emit(about)
}
