// Package identity decides whether something that state records is the same,
// has moved, is gone, or is unknown. It does no I/O: callers ask, and it judges.
//
// An address is where a thing is looked for: an API server's URL, an object's
// name in a cluster, a backend location. An ID tells a thing from any other
// that may come to have its address: a UID, a lineage. An Answer is what one
// address said when it was asked what is there.
//
// Say that state records cluster u1 at https://blue:
//
//	the file names  it says  blue says  verdict
//	blue            u1                  Same
//	blue            u2                  Gone if we rebuilt it, and otherwise Unknown
//	green           u1                  Same
//	green           u2       u1         Moved
//	green           u2       a timeout  Unknown
//
// Only Gone lets a record be dropped without a deletion, so only a well-formed
// answer from the recorded address gives it.
package identity

import "errors"

// A Verdict says what became of a recorded thing.
type Verdict int

const (
	// Unknown means that nothing may be written, deleted or forgotten. It always
	// comes with an error, and is the zero value so that it is never overlooked.
	Unknown Verdict = iota
	// Same means that the address in the file leads to the recorded thing.
	Same
	// Moved means that the file leads elsewhere, and that the recorded thing is
	// still at its own address.
	Moved
	// Gone means that the recorded thing no longer exists.
	Gone
)

func (v Verdict) String() string {
	switch v {
	case Same:
		return "same"
	case Moved:
		return "moved"
	case Gone:
		return "gone"
	}
	return "unknown"
}

// An Answer comes from Found, Absent or Failed. The zero value is a failure.
type Answer struct {
	id           string
	found, empty bool
	err          error
}

// Found is the answer of an address that holds a thing with this ID.
func Found(id string) Answer { return Answer{id: id, found: true} }

// Absent is the answer of an address that holds nothing. Use it only when the
// authority for that address said so about that very thing. A timeout, a refused
// credential, a stale cache and a gateway's 404 are all Failed.
func Absent() Answer { return Answer{empty: true} }

// Failed is the answer of an address that could not be asked, or that said
// something malformed.
func Failed(err error) Answer { return Answer{err: err} }

var errNoAnswer = errors.New("there was no answer")

// failure is nil for a well-formed answer.
func (a Answer) failure() error {
	switch {
	case a.found || a.empty:
		return nil
	case a.err == nil:
		return errNoAnswer
	}
	return a.err
}

// ErrSwapped is Judge's error when the recorded address leads to another thing
// and nothing explains it. The recorded one may be alive somewhere else.
var ErrSwapped = errors.New("the recorded address leads to something else")

// Evidence is what is known about one recorded thing.
type Evidence struct {
	// Recorded is the ID in state. If it is empty, whatever is found is the Same.
	Recorded string
	// Named is the answer of the address that the file names now.
	Named Answer
	// AskRecorded asks the recorded address. It is nil if the file still names that
	// address, and is called only if Named is well-formed and not the recorded thing.
	AskRecorded func() Answer
	// Rebuilt is set if another thing at the recorded address proves the recorded
	// one destroyed: we have written what makes it, or it can have no other address.
	Rebuilt bool
}

// Judge returns the verdict. The error is set exactly when that is Unknown, and
// is the one of the answer that failed, or ErrSwapped.
func Judge(e Evidence) (Verdict, error) {
	if err := e.Named.failure(); err != nil {
		return Unknown, err
	}
	if e.matches(e.Named) {
		return Same, nil
	}
	old := e.Named
	if e.AskRecorded != nil {
		old = e.AskRecorded()
	}
	switch err := old.failure(); {
	case err != nil:
		return Unknown, err
	case e.matches(old):
		return Moved, nil
	case old.empty || e.Rebuilt:
		return Gone, nil
	}
	return Unknown, ErrSwapped
}

func (e Evidence) matches(a Answer) bool {
	return a.found && (e.Recorded == "" || e.Recorded == a.id)
}
