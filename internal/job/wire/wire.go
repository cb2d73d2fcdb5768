// Package wire is what a command and the worker in a Job's pod say to each other.
//
// The command gives Orders, one at a time, and the worker ends each with a Result. In between
// the worker passes on what the driver says, and asks for what only the command has. Both ends
// are of one release, so only an Outcome, which a later release may find, is a stored format.
//
//	command                 worker
//	                     ←  welcome
//	order: plan, files   →
//	                     ←  log, progress, result: the plan
//	order: apply         →
//	                     ←  save: a memo
//	answer               →
//	                     ←  log, progress, result: the outputs
//	end                  →
package wire

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// Each side sends a heartbeat at this interval, and takes a longer silence for a lost connection.
const (
	HeartbeatInterval = 10 * time.Second
	LongestSilence    = 6 * HeartbeatInterval
)

// A Type says what a Message is.
type Type string

// The command sends these.
const (
	Do        Type = "order"
	Answer    Type = "answer"
	Interrupt Type = "interrupt"
	End       Type = "end"
)

// The worker sends these. It waits for an Answer to each of the last three.
const (
	Welcome   Type = "welcome"
	Done      Type = "result"
	Log       Type = "log"
	Progress  Type = "progress"
	Warn      Type = "warn"
	Conceal   Type = "conceal"
	Save      Type = "save"
	AskLease  Type = "lease"
	AskSource Type = "source"
)

// Heartbeat goes both ways.
const Heartbeat Type = "heartbeat"

// A Message has the fields that its type needs.
type Message struct {
	Type Type `json:"type"`
	// Number counts orders from 1, and in a Welcome is that of the last one received. In a
	// question and its Answer it counts questions.
	Number int    `json:"number,omitempty"`
	Text   string `json:"text,omitempty"`
	// Secrets, in a Welcome, are all so far, and Memo is the latest.
	Secrets []string        `json:"secrets,omitempty"`
	Memo    json.RawMessage `json:"memo,omitempty"`
	Order   *Order          `json:"order,omitempty"`
	Result  *Result         `json:"result,omitempty"`
	Lease   *nodes.Lease    `json:"lease,omitempty"`
	// Blob is an archive, or a piece of the log.
	Blob []byte `json:"-"`
}

// A header is a line of JSON, which the blob follows as it is.
type header struct {
	Message
	Size int `json:"size,omitempty"`
}

const largestBlob = 1 << 30

// A Conn sends from any goroutine, and receives in one.
type Conn struct {
	in  *bufio.Reader
	mu  sync.Mutex
	out io.Writer
}

// NewConn returns a Conn on a pair of streams.
func NewConn(in io.Reader, out io.Writer) *Conn { return &Conn{in: bufio.NewReader(in), out: out} }

// Send writes one message.
func (c *Conn) Send(m Message) error {
	line, err := json.Marshal(header{m, len(m.Blob)})
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err = c.out.Write(append(line, '\n')); err == nil && len(m.Blob) > 0 {
		_, err = c.out.Write(m.Blob)
	}
	return err
}

// Receive reads one message. Its errors quote nothing.
func (c *Conn) Receive() (Message, error) {
	line, err := c.in.ReadBytes('\n')
	if err != nil {
		return Message{}, err
	}
	var h header
	if data.Unmarshal(line, &h) != nil || h.Size < 0 || h.Size > largestBlob {
		return Message{}, fmt.Errorf("a message of %d bytes is malformed", len(line))
	}
	if h.Size > 0 {
		h.Blob = make([]byte, h.Size)
		_, err = io.ReadFull(c.in, h.Blob)
	}
	return h.Message, err
}
