package proc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

const spoolName = "orchestrate-output-"

// A spool is a nameless file that a child writes and we follow. With a pipe,
// the child would die of SIGPIPE at its first line after our own death.
type spool struct {
	file   *os.File
	to     io.Writer
	offset int64
}

func newSpool(to io.Writer) (*spool, error) {
	if to == nil {
		null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		return &spool{file: null}, err
	}
	file, err := unnamedFile()
	if err != nil {
		return nil, fmt.Errorf("making a file for a child's output: %w", err)
	}
	return &spool{file: file, to: to}, nil
}

func unlinkedFile() (*os.File, error) {
	file, err := os.CreateTemp("", spoolName)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// follow passes on what was written since the last call. It reads by position,
// because the file's own offset is shared with the child.
func (s *spool) follow() {
	if s.to == nil {
		return
	}
	info, err := s.file.Stat()
	if err != nil || info.Size() <= s.offset {
		return
	}
	size := info.Size() - s.offset
	_, _ = io.CopyN(s.to, io.NewSectionReader(s.file, s.offset, size), size)
	s.offset += size
}

func (s *spool) close() {
	s.follow()
	if l, ok := s.to.(*lines); ok {
		l.flush()
	}
	_ = s.file.Close()
}

// Lines returns a writer, for one stream of a Command, that calls each with
// every line, of any length, without its line ending.
func Lines(each func(line string)) io.Writer { return &lines{each: each} }

type lines struct {
	each    func(string)
	partial []byte
}

func (l *lines) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		l.partial = append(l.partial, piece...)
		if piece[len(piece)-1] == '\n' {
			l.flush()
		}
	}
	return len(p), nil
}

func (l *lines) flush() {
	if len(l.partial) > 0 {
		l.each(string(bytes.TrimRight(l.partial, "\r\n")))
		l.partial = l.partial[:0]
	}
}
