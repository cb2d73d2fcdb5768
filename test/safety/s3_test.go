package safety_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
	"github.com/orchestrate/orchestrate/test/harness"
)

// A remote is one bucket on moto, behind a proxy that can inject faults.
type remote struct {
	*testing.T
	bucket, direct string

	// mu also serialises requests: moto tests a condition and writes in two steps.
	mu    sync.Mutex
	fault func(w http.ResponseWriter, r *http.Request, moto http.Handler)
}

func newRemote(t *testing.T, server *harness.S3Server) *remote {
	bucket, err := server.NewBucket(t.Context())
	check(t, err)
	target, err := url.Parse(server.URL)
	check(t, err)
	r, moto := &remote{T: t, bucket: bucket, direct: server.URL}, httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.fault == nil {
			moto.ServeHTTP(w, request)
		} else {
			r.fault(w, request, moto)
		}
	}))
	t.Cleanup(proxy.Close)
	for _, pair := range append(server.Env(), "AWS_ENDPOINT_URL_S3="+proxy.URL, "AWS_PROFILE=", "AWS_SESSION_TOKEN=",
		"AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	return r
}

func (r *remote) inject(fault func(http.ResponseWriter, *http.Request, http.Handler)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = fault
}

func (r *remote) openAt(dir, url string) *state.Store {
	r.Helper()
	store, err := state.Open(r.Context(), state.Config{Dir: dir, Name: "env", State: graph.State{URL: url}})
	check(r, err)
	return store
}

func (r *remote) open(dir string) *state.Store { return r.openAt(dir, "s3://"+r.bucket+"/team") }

func (r *remote) lock(store *state.Store) *state.Session {
	r.Helper()
	session, err := store.Lock(r.Context(), "orchestrate up")
	check(r, err)
	return session
}

func (r *remote) put(session *state.Session, id, value string) error {
	return session.Put(r.Context(), &state.Record{ID: id, Name: id, Inputs: nodes.Values{Data: map[string]any{"v": value}}})
}

func (r *remote) save(store *state.Store, id string) {
	r.Helper()
	session := r.lock(store)
	check(r, errors.Join(r.put(session, id, "1"), session.Close(r.Context())))
}

func (r *remote) wantIDs(want ...string) {
	r.Helper()
	got, err := r.open(r.TempDir()).Read(r.Context())
	check(r, err)
	if ids := slices.Sorted(maps.Keys(got.Records)); !slices.Equal(ids, want) {
		r.Fatalf("the records are %v, want %v", ids, want)
	}
}

func (r *remote) object(method, name, body string) string {
	r.Helper()
	text, err := harness.CallS3(r.Context(), method, r.direct+"/"+r.bucket+name, body)
	check(r, err)
	return text
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *remote) wantError(err error, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			r.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

const stateObject = "/team/env/state.json"

func TestStoreOnS3(t *testing.T) {
	server := harness.StartS3(t)
	for name, test := range map[string]func(*remote){
		"a write costs its record":               writeCostsItsRecord,
		"one of many gets the lock":              oneOfManyGetsTheLock,
		"who lost the lock cannot write":         lostLockCannotWrite,
		"a lost answer is not a lost lock":       lostAnswer,
		"a store without conditions is refused":  withoutConditions,
		"unreachable is not empty":               unreachableIsNotEmpty,
		"newer and damaged states are untouched": newerAndDamaged,
		"a failed move can be repeated":          failedMove,
	} {
		t.Run(name, func(t *testing.T) { test(newRemote(t, server)) })
	}
}

func writeCostsItsRecord(r *remote) {
	store := r.open(r.TempDir())
	session := r.lock(store)
	check(r, errors.Join(r.put(session, "big", strings.Repeat("x", 1<<20)), r.put(session, "a", "1")))
	var largest int64
	r.inject(func(w http.ResponseWriter, request *http.Request, moto http.Handler) {
		largest = max(largest, request.ContentLength)
		moto.ServeHTTP(w, request)
	})
	for range 12 {
		check(r, r.put(session, "b", strings.Repeat("x", 20_000)))
	}
	r.inject(nil)
	if largest > 100_000 {
		r.Errorf("one request had %d bytes", largest)
	}
	r.wantIDs("a", "b", "big")
	check(r, session.Close(r.Context()))
	r.wantIDs("a", "b", "big")
	if listing := r.object("GET", "", ""); strings.Contains(listing, "parts/") || !strings.Contains(listing, "history/") {
		r.Errorf("after Close the bucket has %s", listing)
	}
	before := r.object("GET", stateObject, "")
	check(r, r.lock(store).Close(r.Context()))
	if r.object("GET", stateObject, "") != before {
		r.Error("a session without a write changed the state")
	}
}

func oneOfManyGetsTheLock(r *remote) {
	sessions := make(chan *state.Session, 6)
	var wg sync.WaitGroup
	for range cap(sessions) {
		store := r.open(r.TempDir())
		wg.Go(func() {
			if session, err := store.Lock(r.Context(), "orchestrate up"); err == nil {
				sessions <- session
			} else if _, locked := errors.AsType[*state.LockedError](err); !locked {
				r.Error(err)
			}
		})
	}
	if wg.Wait(); len(sessions) != 1 {
		r.Fatalf("%d got the lock", len(sessions))
	}
	check(r, (<-sessions).Close(r.Context()))
}

func lostLockCannotWrite(r *remote) {
	dir := r.TempDir()
	first, other := r.lock(r.open(dir)), r.open(r.TempDir())
	check(r, r.put(first, "a", "1"))
	_, err := other.Holder(r.Context())
	r.wantError(err, "still running")

	// Hide the holder's local lock, as being on another machine would.
	check(r, os.Rename(filepath.Join(dir, ".orchestrate"), filepath.Join(dir, "hidden")))
	holder, err := other.Holder(r.Context())
	check(r, err)
	_, err = other.Lock(r.Context(), "orchestrate down")
	r.wantError(err, "locked by", "orchestrate up", "state unlock --id "+holder.ID)
	r.wantError(other.Unlock(r.Context(), "another"), "nothing was unlocked")
	check(r, other.Unlock(r.Context(), holder.ID))

	second := r.lock(other)
	r.wantError(r.put(first, "stale", "1"), "the lock was lost to")
	check(r, first.Close(r.Context()))
	check(r, errors.Join(r.put(second, "b", "1"), second.Close(r.Context())))
	r.wantIDs("a", "b")
}

func lostAnswer(r *remote) {
	session := r.lock(r.open(r.TempDir()))
	lost := false
	r.inject(func(w http.ResponseWriter, request *http.Request, moto http.Handler) {
		if request.Method != http.MethodPut || lost {
			moto.ServeHTTP(w, request)
			return
		}
		lost = true
		moto.ServeHTTP(httptest.NewRecorder(), request)
		w.WriteHeader(http.StatusInternalServerError)
	})
	check(r, errors.Join(r.put(session, "a", "1"), r.put(session, "b", "1"), session.Close(r.Context())))
	r.wantIDs("a", "b")
}

func withoutConditions(r *remote) {
	for _, header := range []string{"If-Match", "If-None-Match"} {
		r.inject(func(w http.ResponseWriter, request *http.Request, moto http.Handler) {
			request.Header.Del(header)
			moto.ServeHTTP(w, request)
		})
		_, err := r.open(r.TempDir()).Lock(r.Context(), "orchestrate up")
		r.wantError(err, "ignores conditional writes")
	}
}

func refuse(w http.ResponseWriter, request *http.Request, _ http.Handler) {
	answer(w, request, http.StatusForbidden, "AccessDenied")
}

func unreachableIsNotEmpty(r *remote) {
	store := r.open(r.TempDir())
	r.inject(refuse)
	_, err := store.Read(r.Context())
	r.wantError(err, "cannot read state", "AccessDenied")

	r.inject(nil)
	r.object("DELETE", "", "")
	_, err = store.Read(r.Context())
	r.wantError(err, "NoSuchBucket")
	for url, want := range map[string]string{
		"s3://" + r.bucket: "does not exist", "s3://": "must have the form", "gs://b/p": "must have the form",
		"s3://b/../p": "must have the form", "s3://b/p?region=x": "must have the form",
	} {
		_, err = state.Open(r.Context(), state.Config{Dir: r.TempDir(), Name: "env", State: graph.State{URL: url}})
		r.wantError(err, want)
	}
}

func newerAndDamaged(r *remote) {
	store := r.open(r.TempDir())
	r.save(store, "a")
	var err error
	for _, c := range [][2]string{{`{"version":2}`, "is newer"}, {"", "is damaged"}, {`{"version":1,"sha`, "is damaged"}} {
		r.object("PUT", stateObject, c[0])
		_, err = store.Lock(r.Context(), "orchestrate up")
		r.wantError(err, c[1])
		if got := r.object("GET", stateObject, ""); got != c[0] {
			r.Errorf("%q became %q", c[0], got)
		}
	}
	advice := regexp.MustCompile(`aws s3 cp s3://[^/]+(\S+) s3://[^/]+(\S+)`).FindStringSubmatch(err.Error())
	if advice == nil {
		r.Fatalf("no way back in: %v", err)
	}
	r.object("PUT", advice[2], r.object("GET", advice[1], ""))
	r.wantIDs("a")
}

// failedMove lets each attempt get one write further than the last.
func failedMove(r *remote) {
	dir, ctx := r.TempDir(), r.Context()
	local := r.openAt(dir, "")
	session := r.lock(local)
	key, err := session.PutSource(ctx, []byte("module"))
	check(r, errors.Join(err, session.Put(ctx, &state.Record{ID: "a", Source: key}), session.Close(ctx)))
	nested := filepath.Join(local.Storage("a").Dir, "sub")
	check(r, errors.Join(os.MkdirAll(nested, 0o700), os.WriteFile(filepath.Join(nested, "file"), []byte("resources"), 0o600)))

	store := r.open(dir)
	for allowed, done := 0, false; !done; allowed++ {
		writes := 0
		r.inject(func(w http.ResponseWriter, request *http.Request, moto http.Handler) {
			if request.Method == http.MethodPut {
				if writes++; writes > allowed {
					refuse(w, request, moto)
					return
				}
			}
			moto.ServeHTTP(w, request)
		})
		_, err := store.Move(ctx)
		if done = err == nil; !done {
			r.wantError(err, "AccessDenied")
		}
		r.inject(nil)
		if got, err := store.Read(ctx); err != nil {
			r.wantError(err, "run `orchestrate state move`")
		} else if len(got.Records) != 1 {
			r.Fatalf("after %d writes the state reads as %+v", allowed, got)
		}
	}
	r.wantIDs("a")
	if source, err := r.open(r.TempDir()).Source(ctx, key); string(source) != "module" {
		r.Errorf("the source is %q, %v", source, err)
	}
	if got := r.object("GET", fmt.Sprintf("/%ssub/file", store.Storage("a").Prefix), ""); got != "resources" {
		r.Errorf("the node's file is %q", got)
	}
	_, err = local.Lock(ctx, "orchestrate up")
	r.wantError(err, "it was moved to s3://"+r.bucket+"/team/env")
	_, err = r.openAt(dir, "s3://"+r.bucket+"/taem").Read(ctx)
	r.wantError(err, "correct state.url")

	stranger := r.TempDir()
	r.save(r.openAt(stranger, ""), "b")
	_, err = r.open(stranger).Move(ctx)
	r.wantError(err, "already holds another state")
	r.wantIDs("a")
}
