package worker

import (
	"encoding/json"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/orchestrate/orchestrate/internal/job/wire"
)

// mostWaiting is how many messages are held for a command that is not attached.
const mostWaiting = 10_000

// A link is the worker's side of the connection, through any number of breaks. Whatever a command
// must not miss is said again to each one that attaches.
type link struct {
	receive func(wire.Message)
	// changed is called when the command attaches or is lost.
	changed func()

	// sending keeps messages in order, and is taken before mu.
	sending sync.Mutex
	mu      sync.Mutex
	// peer is nil since alone.
	peer      *peer
	alone     time.Time
	welcome   wire.Message
	waiting   []wire.Message
	log       backlog
	result    *wire.Message
	questions int
	answers   map[int]chan wire.Message
}

// A peer is one connection.
type peer struct {
	*wire.Conn
	socket net.Conn
	lost   chan struct{}
}

// A patientConn gives up on a silent command.
type patientConn struct{ net.Conn }

func (c patientConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(wire.LongestSilence)) // Reading fails too, if this does.
	return c.Conn.Read(p)
}

func newLink(receive func(wire.Message), changed func()) *link {
	return &link{
		receive: receive, changed: changed, alone: time.Now(),
		welcome: wire.Message{Type: wire.Welcome}, answers: map[int]chan wire.Message{},
	}
}

// accept lets each new connection take the place of the last.
func (l *link) accept(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		if old := l.current(); old != nil {
			_ = old.socket.Close()
		}
		p := &peer{Conn: wire.NewConn(patientConn{socket}, socket), socket: socket, lost: make(chan struct{})}
		go l.listen(p)
		l.greet(p)
		go p.beat()
	}
}

func (l *link) current() *peer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.peer
}

func (l *link) greet(p *peer) {
	l.sending.Lock()
	defer l.sending.Unlock()
	l.mu.Lock()
	messages := slices.Concat([]wire.Message{l.welcome}, l.waiting, l.log.messages())
	if l.result != nil {
		messages = append(messages, *l.result)
	}
	select {
	case <-p.lost:
		messages = nil
	default:
		l.peer, l.waiting, l.log = p, nil, backlog{}
	}
	l.mu.Unlock()
	for _, m := range messages {
		_ = p.Send(m) // listen notices a failure.
	}
}

func (p *peer) beat() {
	for {
		select {
		case <-p.lost:
			return
		case <-time.After(wire.HeartbeatInterval):
			_ = p.Send(wire.Message{Type: wire.Heartbeat}) // listen notices a failure.
		}
	}
}

func (l *link) listen(p *peer) {
	for {
		m, err := p.Receive()
		if err != nil {
			break
		}
		if m.Type != wire.Answer {
			l.receive(m)
			continue
		}
		l.mu.Lock()
		if answer := l.answers[m.Number]; answer != nil {
			answer <- m
			delete(l.answers, m.Number)
		}
		l.mu.Unlock()
	}
	_ = p.socket.Close()
	l.mu.Lock()
	if close(p.lost); l.peer == p {
		l.peer, l.alone = nil, time.Now()
	}
	l.mu.Unlock()
	l.changed()
}

// aloneFor is 0 while a command is attached.
func (l *link) aloneFor() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.peer != nil {
		return 0
	}
	return max(time.Since(l.alone), 1)
}

// take reports whether an order is the next one. A command repeats one that may not have arrived.
func (l *link) take(number int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if number != l.welcome.Number+1 {
		return false
	}
	l.welcome.Number, l.result = number, nil
	return true
}

// send calls note, and then sends the log and some messages if a command is attached. It returns that one.
func (l *link) send(note func(attached bool), messages ...wire.Message) *peer {
	l.sending.Lock()
	defer l.sending.Unlock()
	l.mu.Lock()
	p := l.peer
	if note(p != nil); p == nil {
		l.mu.Unlock()
		return nil
	}
	messages, l.log = append(l.log.messages(), messages...), backlog{}
	l.mu.Unlock()
	for _, m := range messages {
		_ = p.Send(m) // listen notices a failure.
	}
	return p
}

// write adds to the log. That goes out in batches, since a message for each line is slow.
func (l *link) write(text []byte) {
	flush := func() { l.send(func(bool) {}) }
	l.mu.Lock()
	first := len(l.log.text) == 0
	l.log.text = append(l.log.text, text...)
	full := len(l.log.text) > logBatch
	if l.peer == nil {
		l.log.trim()
	}
	l.mu.Unlock()
	if full {
		flush()
	} else if first {
		time.AfterFunc(logDelay, flush)
	}
}

// unsaid adds to an outcome what no command may have heard.
func (l *link) unsaid(outcome wire.Outcome) wire.Outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	outcome.Secrets, outcome.Log = l.welcome.Secrets, l.log.bytes()
	return outcome
}

// say sends what can be missed.
func (l *link) say(m wire.Message) {
	l.send(func(attached bool) {
		if !attached {
			l.waiting = append(l.waiting[max(0, len(l.waiting)+1-mostWaiting):], m)
		}
	}, m)
}

func (l *link) conceal(secrets ...string) {
	l.send(func(bool) { l.welcome.Secrets = slices.Concat(l.welcome.Secrets, secrets) }, wire.Message{Type: wire.Conceal, Secrets: secrets})
}

func (l *link) finish(result wire.Message) { l.send(func(bool) { l.result = &result }, result) }

// ask returns false if no command is attached, or if that is lost before it answers.
func (l *link) ask(question wire.Message) (wire.Message, bool) {
	answer := make(chan wire.Message, 1)
	l.mu.Lock()
	l.questions++
	question.Number, l.answers[l.questions] = l.questions, answer
	if question.Type == wire.Save {
		l.welcome.Memo = question.Memo
	}
	l.mu.Unlock()
	p := l.send(func(bool) {}, question)
	if p == nil {
		return wire.Message{}, false
	}
	select {
	case m := <-answer:
		return m, true
	case <-p.lost:
		return wire.Message{}, false
	}
}

func (l *link) memo() json.RawMessage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.welcome.Memo
}
