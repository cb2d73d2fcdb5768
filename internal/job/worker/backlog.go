package worker

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/orchestrate/orchestrate/internal/job/wire"
)

const (
	// The log is sent after logDelay, or once it has logBatch bytes.
	logDelay, logBatch = 20 * time.Millisecond, 64 << 10
	// largestBacklog leaves room in an outcome.
	largestBacklog = 1 << 20
)

// A backlog is the part of the driver's log that has not been sent.
type backlog struct {
	text    []byte
	dropped int
}

// trim drops the oldest lines beyond the limit. It drops them whole, since a part of a secret
// would not be masked.
func (b *backlog) trim() {
	excess := len(b.text) - largestBacklog
	if excess <= 0 {
		return
	}
	if end := bytes.IndexByte(b.text[excess:], '\n'); end >= 0 {
		b.text, b.dropped = b.text[excess+end+1:], b.dropped+excess+end+1
	}
}

func (b *backlog) bytes() []byte {
	if b.dropped == 0 {
		return slices.Clone(b.text)
	}
	return fmt.Appendf(nil, "[%d bytes are missing here, from while no command was attached to the Job]\n%s", b.dropped, b.text)
}

func (b *backlog) messages() []wire.Message {
	if text := b.bytes(); len(text) > 0 {
		return []wire.Message{{Type: wire.Log, Blob: text}}
	}
	return nil
}
