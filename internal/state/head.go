package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
)

const (
	partsDir = "parts"
	// maxTail bounds what an append uploads besides its own line.
	maxTail = 64 << 10
	// attempts bounds the retries after another process got in between two requests.
	attempts = 5
)

var (
	errChanged = errors.New("another process keeps changing it; try again")
	errNoMatch = errors.New("the store refuses If-Match with an object's own ETag, so it cannot be locked; " +
		"use one that has conditional writes")
)

// A head is the state object on S3. It holds the lock and the end of the state
// file together, so that one conditional write both proves the lock and records
// a change. S3 cannot append, so earlier bytes are set aside in immutable parts.
// With no lock and no parts, the object is just the state file.
type head struct {
	Lock  *Holder  `json:"lock,omitempty"`
	Parts []string `json:"parts,omitempty"`

	tail []byte
	// etag is empty if there is no object.
	etag string
}

type headLine struct {
	Version int   `json:"version"`
	Head    *head `json:"head"`
}

func (h head) encode() ([]byte, error) {
	if h.Lock == nil && len(h.Parts) == 0 && len(h.tail) > 0 {
		return h.tail, nil
	}
	line, err := marshal(headLine{formatVersion, &h})
	return append(line, h.tail...), err
}

func parseHead(content []byte) (head, error) {
	if err := checkVersion(content); err != nil {
		return head{}, err
	}
	if !bytes.HasPrefix(content, fmt.Appendf(nil, `{"version":%d,"head":`, formatVersion)) {
		return head{tail: content}, nil
	}
	first, tail, _ := bytes.Cut(content, []byte("\n"))
	var line headLine
	if json.Unmarshal(first, &line) != nil || line.Head == nil ||
		slices.ContainsFunc(line.Head.Parts, func(part string) bool { return SafeName(part) != part }) {
		return head{}, damage("its first line is malformed")
	}
	line.Head.tail = tail
	return *line.Head, nil
}

func (b *bucket) readHead(ctx context.Context) (head, error) {
	content, etag, err := b.getTagged(ctx, stateFile)
	if errors.Is(err, fs.ErrNotExist) {
		return head{}, nil
	}
	if err != nil {
		return head{}, err
	}
	h, err := parseHead(content)
	h.etag = etag
	return h, err
}

// writeHead stores h if the object still has h.etag, and otherwise returns errChanged.
func (b *bucket) writeHead(ctx context.Context, h head) (head, error) {
	content, err := h.encode()
	if err != nil {
		return h, err
	}
	etag, err := b.putIf(ctx, stateFile, content, h.etag)
	if err == nil {
		h.etag = etag
		return h, nil
	}
	now, etag, errRead := b.getTagged(ctx, stateFile)
	switch {
	case bytes.Equal(now, content):
		// Only the answer was lost, and the retry was refused because of our own write.
		h.etag = etag
		return h, nil
	case !conditionFailed(err) || errRead != nil && !errors.Is(errRead, fs.ErrNotExist):
		return h, err
	case etag != h.etag || etag == "":
		return h, errChanged
	case b.bareTags.CompareAndSwap(false, true):
		// The condition holds, and was refused all the same.
		if h, err = b.writeHead(ctx, h); err != nil {
			b.bareTags.Store(false)
		}
		return h, err
	}
	return h, errNoMatch
}

func conditionFailed(err error) bool {
	status := statusOf(err)
	return status == http.StatusPreconditionFailed || status == http.StatusNotFound
}

func (b *bucket) load(ctx context.Context) ([]byte, error) {
	lastTag := ""
	for range attempts {
		h, err := b.readHead(ctx)
		if err != nil {
			return nil, err
		}
		if len(h.Parts) == 0 && len(h.tail) == 0 {
			return nil, fs.ErrNotExist
		}
		content, err := b.join(ctx, h)
		if !errors.Is(err, fs.ErrNotExist) {
			return content, err
		}
		// A part vanishes when the writer compacts, and then the head has changed.
		if h.etag == lastTag {
			return nil, damage("a part of it is missing: %v", err)
		}
		lastTag = h.etag
	}
	return nil, errChanged
}

func (b *bucket) join(ctx context.Context, h head) ([]byte, error) {
	var content []byte
	for _, name := range h.Parts {
		part, err := b.get(ctx, partsDir+"/"+name)
		if err != nil {
			return nil, err
		}
		if content = append(content, part...); len(content) > maxFileSize {
			return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxFileSize>>20)
		}
	}
	return append(content, h.tail...), nil
}

func (b *bucket) acquire(ctx context.Context, lock *fileLock) (writer, error) {
	for range attempts {
		h, err := b.readHead(ctx)
		if err != nil {
			return nil, err
		}
		if h.Lock != nil {
			if fate := lock.fateOf(h.Lock); fate != dead {
				return nil, &LockedError{Holder: *h.Lock, Running: fate == running}
			}
		}
		// The lock is always taken with If-Match, so that a store which refuses that,
		// and so would refuse the release, is left with none.
		if h.etag == "" {
			h, err = b.writeHead(ctx, h)
		}
		if h.Lock = &lock.holder; err == nil {
			h, err = b.writeHead(ctx, h)
		}
		if errors.Is(err, errChanged) {
			continue
		} else if err != nil {
			return nil, err
		}
		w := &headWriter{bucket: b, head: h}
		if err := w.checkConditions(ctx); err != nil {
			return nil, errors.Join(err, w.release(ctx))
		}
		return w, nil
	}
	return nil, errChanged
}

// unlock returns the holder, and clears the lock if id is given.
func (b *bucket) unlock(ctx context.Context, lock *fileLock, id string) (*Holder, error) {
	for range attempts {
		h, err := b.readHead(ctx)
		holder := h.Lock
		switch {
		case err != nil:
			return nil, fmt.Errorf("cannot read state %s: %w", b.locate(stateFile), err)
		case holder == nil:
			return nil, nil
		case id == "" && lock.fateOf(holder) == running:
			return nil, &LockedError{Holder: *holder, Running: true, where: b.locate("")}
		case id == "":
			return holder, nil
		case id != holder.ID:
			return nil, fmt.Errorf("the lock has the ID %q and not %q, and is held by %s; nothing was unlocked", holder.ID, id, holder)
		}
		h.Lock = nil
		if _, err := b.writeHead(ctx, h); !errors.Is(err, errChanged) {
			return holder, err
		}
	}
	return nil, errChanged
}

type headWriter struct {
	bucket *bucket
	head   head
}

// checkConditions makes two writes that must be refused. Some compatible stores
// accept the conditions and ignore them, which would make the lock a pretence.
func (w *headWriter) checkConditions(ctx context.Context) error {
	content, err := w.head.encode()
	if err != nil {
		return err
	}
	for _, etag := range []string{"", `"00000000000000000000000000000000"`} {
		_, err := w.bucket.putIf(ctx, stateFile, content, etag)
		if err == nil {
			return errors.New("the store ignores conditional writes (If-Match, If-None-Match), so it cannot be locked; use one that has them")
		}
		if !conditionFailed(err) {
			return err
		}
	}
	return nil
}

func (w *headWriter) store(ctx context.Context, h head) error {
	h, err := w.bucket.writeHead(ctx, h)
	if errors.Is(err, errChanged) {
		now, _ := w.bucket.readHead(ctx)
		return lostTo(now.Lock)
	}
	if err == nil {
		w.head = h
	}
	return err
}

func lostTo(holder *Holder) error {
	if holder == nil {
		return fmt.Errorf("%w: someone unlocked or replaced the state", errLostLock)
	}
	return fmt.Errorf("%w to %s", errLostLock, holder)
}

func (w *headWriter) append(ctx context.Context, line []byte) error {
	h := w.head
	if len(h.tail) > maxTail {
		name := h.Lock.ID + "-" + digest(h.tail)[:16]
		if err := w.bucket.put(ctx, partsDir+"/"+name, h.tail); err != nil {
			return err
		}
		h.Parts, h.tail = append(slices.Clip(h.Parts), name), nil
	}
	h.tail = slices.Concat(h.tail, line)
	return w.store(ctx, h)
}

func (w *headWriter) replace(ctx context.Context, content []byte) error {
	// Parts listed before a successful write cannot be a later holder's.
	obsolete, err := w.bucket.list(ctx, partsDir)
	if err != nil {
		return err
	}
	h := w.head
	h.Parts, h.tail = nil, content
	if err := w.store(ctx, h); err != nil {
		return err
	}
	for _, name := range obsolete {
		if err := w.bucket.remove(ctx, partsDir+"/"+name); err != nil {
			return err
		}
	}
	return nil
}

// release reads the head afresh, since a write that failed may have landed.
func (w *headWriter) release(ctx context.Context) error {
	h, err := w.bucket.readHead(ctx)
	if err != nil {
		return err
	}
	if h.Lock == nil || h.Lock.ID != w.head.Lock.ID {
		return lostTo(h.Lock)
	}
	h.Lock = nil
	return w.store(ctx, h)
}
