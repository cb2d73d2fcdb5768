package event

import (
	"sync"
	"time"
)

// An Emitter delivers events one at a time, masked and stamped.
type Emitter struct {
	Mask    func(string) string
	Deliver func(Event)

	mu sync.Mutex
}

// Emit delivers an event.
func (e *Emitter) Emit(event Event) {
	event.Message = e.Mask(event.Message)
	e.mu.Lock()
	defer e.mu.Unlock()
	event.Time = time.Now()
	e.Deliver(event)
}

// About returns a Subject whose events have the node, kind and action of this one.
func (e *Emitter) About(about Event) Subject { return Subject{e, about} }

// A Subject is what a series of events is about: a node, or a deposed object.
type Subject struct {
	emitter *Emitter
	about   Event
}

// Queued announces the subject, and the nodes that must end first.
func (s Subject) Queued(needs []string) {
	s.about.Event, s.about.Needs = Queued, needs
	s.emitter.Emit(s.about)
}

// Reached reports a stage of the subject's action, such as Started.
func (s Subject) Reached(stage Type) {
	s.about.Event = stage
	s.emitter.Emit(s.about)
}

// Say reports something that is no stage of the action, such as a Warning.
func (s Subject) Say(what Type, message string) {
	s.about.Event, s.about.Action, s.about.Message = what, "", message
	s.emitter.Emit(s.about)
}

// Progress reports the current step.
func (s Subject) Progress(step string) { s.Say(Progress, step) }

// Warn reports a Warning.
func (s Subject) Warn(text string) { s.Say(Warning, text) }

// Skipped ends a subject that did not run.
func (s Subject) Skipped(reason SkipReason, why string) {
	s.about.Event, s.about.Reason, s.about.Message = Skipped, reason, why
	s.emitter.Emit(s.about)
}

// Failed ends a subject with an error, and the path of its log if it has one.
func (s Subject) Failed(err error, log string) {
	s.about.Event, s.about.Message, s.about.Log = Failed, err.Error(), log
	s.emitter.Emit(s.about)
}
