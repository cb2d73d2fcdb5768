package redact

import (
	"bytes"
	"io"
	"slices"
	"sync"
)

// maxLine is how much of an unfinished line is held before some is passed on.
const maxLine = 1 << 20

// Writer returns a writer that masks whole lines, however they are split among
// writes. Close passes on an unfinished last line, and does not close out.
func (m *Masker) Writer(out io.Writer) io.WriteCloser {
	return &writer{masker: m, out: out}
}

type writer struct {
	masker *Masker
	out    io.Writer

	mu   sync.Mutex
	held []byte
}

func (w *writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := len(w.held)
	w.held = append(w.held, p...)
	var err error
	if i := bytes.LastIndexByte(p, '\n'); i >= 0 {
		err = w.pass(before + i + 1)
	} else if len(w.held) > maxLine {
		err = w.pass(w.safeCut())
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

// safeCut returns a place in the held text that no secret can span.
func (w *writer) safeCut() int {
	spans, longest := w.masker.find(string(w.held), inLogs)
	cut := max(0, len(w.held)-longest)
	for _, s := range spans {
		if s.from < cut && cut < s.to {
			return s.from
		}
	}
	return cut
}

func (w *writer) pass(n int) error {
	if n == 0 {
		return nil
	}
	text := w.masker.mask(string(w.held[:n]), inLogs)
	w.held = slices.Delete(w.held, 0, n)
	_, err := io.WriteString(w.out, text)
	return err
}

func (w *writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pass(len(w.held))
}
