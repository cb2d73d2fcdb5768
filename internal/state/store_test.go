package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/nodes"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func open(t testing.TB, dir string) *Store { return openWith(t, dir, graph.Encryption{}) }

func openWith(t testing.TB, dir string, encryption graph.Encryption) *Store {
	t.Helper()
	store, err := Open(t.Context(), Config{Dir: dir, Name: "env", State: graph.State{Encryption: encryption}})
	check(t, err)
	return store
}

func begin(t testing.TB, store *Store) *Session {
	t.Helper()
	session, err := store.Lock(t.Context(), "orchestrate up")
	check(t, err)
	return session
}

func read(t *testing.T, store *Store) *State {
	t.Helper()
	state, err := store.Read(t.Context())
	check(t, err)
	return state
}

// crash ends a session as the kernel would.
func crash(t *testing.T, session *Session) { check(t, session.lock.flock.Close()) }

func record(id, value string) *Record {
	return &Record{ID: id, Name: id, Kind: "terraform", Phase: Healthy, Inputs: nodes.Values{Data: map[string]any{"value": value}}}
}

// save puts records in a session of their own.
func save(t *testing.T, store *Store, records ...*Record) {
	t.Helper()
	session := begin(t, store)
	for _, r := range records {
		check(t, session.Put(t.Context(), r))
	}
	check(t, session.Close(t.Context()))
}

func wantIDs(t *testing.T, store *Store, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(read(t, store).Records)); !slices.Equal(got, want) {
		t.Fatalf("the records are %v, want %v", got, want)
	}
}

func files(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all[path] = contents(t, path)
		}
		return err
	}))
	return all
}

func contents(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func overwrite(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.WriteFile(path, []byte(content), 0o600))
}

func TestReadingWritesNothing(t *testing.T) {
	dir := t.TempDir()
	if state := read(t, open(t, dir)); state.Lineage != "" || state.Records == nil || len(state.Records) > 0 {
		t.Errorf("got %+v, want an empty state", state)
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("found %v", entries)
	}
}

func TestRandomWritesAndCrashesMatchAModel(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	random := rand.New(rand.NewPCG(6, 6))
	model := &State{Records: map[string]*Record{}}
	for range 30 {
		store := open(t, dir)
		session := begin(t, store)
		for range random.IntN(8) {
			id := fmt.Sprint("n", random.IntN(6))
			if model.Serial++; random.IntN(3) == 0 {
				delete(model.Records, id)
				check(t, session.Remove(ctx, id))
			} else {
				r := record(id, fmt.Sprint("<\n\u2028\"", random.Int()))
				r.Memo = json.RawMessage(`{"a":"<&>"}`)
				r.Provided.Data = map[string]any{"exact": json.Number("12345678901234567890.10")}
				model.Records[id] = r
				check(t, session.Put(ctx, r))
			}
			got := read(t, store)
			if model.Lineage == "" {
				model.Lineage = got.Lineage
			}
			if diff := cmp.Diff(model, got); diff != "" {
				t.Fatal(diff)
			}
		}
		if random.IntN(2) == 0 {
			crash(t, session)
		} else {
			check(t, session.Close(ctx))
		}
	}
}

func TestReadersSeeWholeStatesBesideConcurrentWriters(t *testing.T) {
	dir := t.TempDir()
	session := begin(t, open(t, dir))
	var writers sync.WaitGroup
	for worker := range 8 {
		writers.Go(func() {
			for i := range 20 {
				if err := session.Put(t.Context(), record(fmt.Sprint(worker, "-", i), "v")); err != nil {
					t.Error(err)
				}
			}
		})
	}
	closed := make(chan error)
	go func() {
		writers.Wait()
		closed <- session.Close(t.Context())
	}()
	for state := read(t, open(t, dir)); state.Serial < 160 && !t.Failed(); state = read(t, open(t, dir)) {
		if int(state.Serial) != len(state.Records) {
			t.Errorf("serial %d has %d records", state.Serial, len(state.Records))
		}
	}
	check(t, <-closed)
	if len(session.State().Records) != 0 {
		t.Error("State changed after Lock")
	}
}

func TestAWriteAppendsOnlyItsRecord(t *testing.T) {
	store := open(t, t.TempDir())
	save(t, store, record("big", strings.Repeat("x", 100_000)))
	before := contents(t, store.local.locate(stateFile))
	check(t, begin(t, store).Put(t.Context(), record("small", "v")))
	added, kept := strings.CutPrefix(contents(t, store.local.locate(stateFile)), before)
	if !kept || len(added) > 500 {
		t.Errorf("kept the snapshot: %v; added %d bytes", kept, len(added))
	}
}

func TestALongJournalIsCompactedDuringTheSession(t *testing.T) {
	store := open(t, t.TempDir())
	session := begin(t, store)
	for range 8 {
		check(t, session.Put(t.Context(), record("a", strings.Repeat("x", 1<<20))))
	}
	if size := len(contents(t, store.local.locate(stateFile))); size > 6<<20 {
		t.Errorf("the file has grown to %d bytes", size)
	}
}

func TestASessionWithoutAWriteChangesNoFile(t *testing.T) {
	dir := t.TempDir()
	save(t, open(t, dir), record("a", "1"))
	before := files(t, dir)
	save(t, open(t, dir))
	if diff := cmp.Diff(before, files(t, dir)); diff != "" {
		t.Error(diff)
	}
}

func TestFilesArePrivateAndIgnoredByGit(t *testing.T) {
	dir := t.TempDir()
	session := begin(t, open(t, dir))
	_, err := session.PutSource(t.Context(), []byte("module"))
	check(t, errors.Join(err, session.Put(t.Context(), record("a", "1")), session.Close(t.Context())))
	check(t, filepath.Walk(filepath.Join(dir, ".orchestrate"), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	if got := contents(t, filepath.Join(dir, ".orchestrate", ".gitignore")); got != "*\n" {
		t.Errorf(".gitignore has %q", got)
	}
	wantError(t, session.Put(t.Context(), record("b", "1")), "closed")
}

func TestAnyNameHasADirectoryOfItsOwn(t *testing.T) {
	dir := t.TempDir()
	long := strings.Repeat("n", 300)
	for _, name := range []string{"prod", "", ".", "..", "../x", "a/b", "a_b", "a\\b", "/etc", ".gitignore", "é\x00\n", long, long + "2"} {
		store, err := Open(t.Context(), Config{Dir: dir, Name: name})
		check(t, err)
		if filepath.Dir(store.String()) != filepath.Join(dir, ".orchestrate") {
			t.Errorf("%q is kept in %s", name, store)
		}
		wantIDs(t, store)
		save(t, store, record("a", name))
	}
}

func TestNamesThatDifferInCaseNeverShareState(t *testing.T) {
	store := open(t, t.TempDir())
	save(t, store, record("a", "1"))
	store.name = "ENV" // What a file system that ignores case leads to.
	_, err := store.Read(t.Context())
	wantError(t, err, "only in case")
}

func TestTheLockNamesItsHolderAndDiesWithIt(t *testing.T) {
	dir := t.TempDir()
	first := begin(t, open(t, dir))
	_, err := open(t, dir).Lock(t.Context(), "orchestrate down")
	wantError(t, err, "is locked by", "orchestrate up", fmt.Sprint("pid ", os.Getpid()), "still running")
	wantError(t, open(t, dir).Unlock(t.Context(), first.lock.holder.ID), "still running")
	crash(t, first)
	save(t, open(t, dir), record("a", "1"))
}

func TestAHolderWhoseLockFileWasDeletedCannotWrite(t *testing.T) {
	store := open(t, t.TempDir())
	first := begin(t, store)
	check(t, os.Remove(store.local.locate(lockFile)))
	save(t, store, record("second", "1"))
	wantError(t, first.Put(t.Context(), record("first", "1")), "the lock was lost")
	check(t, first.Close(t.Context()))
	wantIDs(t, store, "second")
}

func TestAFullDiskKeepsWhatWasRecorded(t *testing.T) {
	const room = 1 << 20
	var original syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: original.Max}))
	defer func() { check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &original)) }()

	store := open(t, t.TempDir())
	save(t, store, record("a", "1"))
	// The first fails in an append, and the second, after a torn tail, in a snapshot.
	for range 2 {
		session := begin(t, store)
		wantError(t, session.Put(t.Context(), record("big", strings.Repeat("x", room))), "cannot write state", "Free some disk space")
		wantError(t, session.Put(t.Context(), record("small", "1")), "cannot write state")
		check(t, session.Close(t.Context()))
		wantIDs(t, store, "a")
	}
	if left, _ := filepath.Glob(store.local.locate(tempPrefix + "*")); len(left) > 0 {
		t.Errorf("left %v", left)
	}
	save(t, store, record("b", "1"))
	wantIDs(t, store, "a", "b")
}

func TestASourceStaysAsLongAsAVersionNeedsIt(t *testing.T) {
	store, ctx := open(t, t.TempDir()), t.Context()
	var keys []string
	for i := range keptVersions + 3 {
		session := begin(t, store)
		r := record("a", "1")
		var err error
		r.Source, err = session.PutSource(ctx, fmt.Append(nil, "module ", i))
		check(t, errors.Join(err, session.Put(ctx, r), session.Close(ctx)))
		keys = append(keys, r.Source)
	}
	for i, key := range keys {
		got, err := store.Source(ctx, key)
		if kept := i >= 3; kept != (err == nil) || kept && string(got) != fmt.Sprint("module ", i) {
			t.Errorf("source %d: %q, %v", i, got, err)
		}
	}
	if versions, _ := store.versions(ctx); len(versions) != keptVersions || versions[0] != "00000004.json" {
		t.Errorf("kept %v", versions)
	}
	overwrite(t, store.local.locate(sourcesDir+"/"+keys[5]), "other")
	_, err := store.Source(ctx, keys[5])
	wantError(t, err, "is damaged")
	_, err = store.Source(ctx, "../lock")
	wantError(t, err, "not the key")
}

func BenchmarkPut(b *testing.B) {
	for _, size := range []int{100, 10_000} {
		b.Run(fmt.Sprint(size, "records"), func(b *testing.B) {
			session := begin(b, open(b, b.TempDir()))
			value := strings.Repeat("x", 1000)
			for i := range size {
				check(b, session.Put(b.Context(), record(fmt.Sprint(i), value)))
			}
			for b.Loop() {
				check(b, session.Put(b.Context(), record("0", value)))
			}
		})
	}
}

func TestATombstoneLastsUntilItsIDIsUsedAgain(t *testing.T) {
	store := open(t, t.TempDir())
	save(t, store, record("a", "1"), record("b", "1"))
	session := begin(t, store)
	check(t, session.Forget(t.Context(), "a", "first"))
	check(t, session.Forget(t.Context(), "b", "second"))
	check(t, session.Put(t.Context(), record("b", "2")))
	// Once from the journal, and once from the snapshot.
	for range 2 {
		found, err := store.Read(t.Context())
		check(t, err)
		if len(found.Tombstones) != 1 || found.Tombstones["a"].Name != "first" || found.Records["a"] != nil {
			t.Errorf("got %v and %v", found.Tombstones, found.Records)
		}
		check(t, session.Close(t.Context()))
	}
}
