package state

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/nodes"
)

// journalled returns a store with "a" in its snapshot and "b" and "c" in its
// journal, and the file's lines.
func journalled(t *testing.T) (*Store, []string) {
	store := open(t, t.TempDir())
	save(t, store, record("a", "1"))
	session := begin(t, store)
	check(t, session.Put(t.Context(), record("b", "2")))
	check(t, session.Put(t.Context(), record("c", "3")))
	crash(t, session)
	return store, strings.SplitAfter(contents(t, store.local.locate(stateFile)), "\n")[:3]
}

func TestATornTailIsHarmless(t *testing.T) {
	store, lines := journalled(t)
	tails := []string{strings.Repeat("\x00", 40) + lines[2][40:]}
	for n := range len(lines[2]) - 1 {
		tails = append(tails, lines[2][:n])
	}
	for _, tail := range tails {
		overwrite(t, store.local.locate(stateFile), lines[0]+lines[1]+tail)
		wantIDs(t, store, "a", "b")
	}
	session := begin(t, store)
	check(t, session.Put(t.Context(), record("d", "4")))
	check(t, session.Put(t.Context(), record("e", "5")))
	wantIDs(t, store, "a", "b", "d", "e")
}

func TestNoFlippedBitPassesForAnotherState(t *testing.T) {
	store, lines := journalled(t)
	want, whole := read(t, store), strings.Join(lines, "")
	// Without its final newline, the last line cannot be told from a torn one.
	for i := range len(whole) - 1 {
		content := []byte(whole)
		content[i] ^= 1
		if doc, err := decode(content, &cipher{}); err == nil && !cmp.Equal(want, doc.state) {
			t.Fatalf("a flipped bit in byte %d went unnoticed:\n%s", i, content)
		}
	}
}

func TestDamageIsRefusedAndTheLastGoodCopyNamed(t *testing.T) {
	store, lines := journalled(t)
	path, good := store.local.locate(stateFile), store.local.locate("history/00000001.json")
	overwrite(t, store.local.locate("history/00000002.json"), "damaged too")
	for name, content := range map[string]string{
		"empty":            "",
		"not JSON":         "<html>\n",
		"other JSON":       "{}\n",
		"short snapshot":   lines[0][:len(lines[0])/2],
		"edited snapshot":  strings.Replace(lines[0], `"value":"1"`, `"value":"9"`, 1),
		"edited last line": lines[0] + lines[1] + strings.Replace(lines[2], `"3"`, `"9"`, 1),
		"missing line":     lines[0] + lines[2],
		"repeated line":    lines[0] + lines[1] + lines[1],
		"deep nesting":     strings.Repeat("[", 1_000_000),
	} {
		t.Run(name, func(t *testing.T) {
			overwrite(t, path, content)
			_, err := store.Lock(t.Context(), "up")
			wantError(t, err, "is damaged", "cp "+good+" "+path)
			if contents(t, path) != content {
				t.Error("the file was changed")
			}
		})
	}
	check(t, os.Remove(path))
	_, err := store.Read(t.Context())
	wantError(t, err, "it is missing", "cp "+good)
	overwrite(t, path, contents(t, good))
	wantIDs(t, store, "a")
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	save(t, store, record("a", "1"))
	for _, content := range []string{`{"version":2,"data":7}` + "\nanything", "{\n  \"keys\": {},\n  \"version\": 12\n}"} {
		overwrite(t, store.local.locate(stateFile), content)
		before := files(t, dir)
		_, err := store.Lock(t.Context(), "up")
		wantError(t, err, "is newer", "upgrade orchestrate")
		if diff := cmp.Diff(before, files(t, dir)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestLimits(t *testing.T) {
	store := open(t, t.TempDir())
	save(t, store, record("a", strings.Repeat(`\"[`, 2*maxDepth)))
	deep, large := record("deep", ""), record("large", strings.Repeat("x", maxRecordSize))
	deep.Memo = json.RawMessage(strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth))
	for r, want := range map[*Record]string{deep: "nested more than 1000 deep", large: "the limit is 32 MiB"} {
		session := begin(t, store)
		wantError(t, session.Put(t.Context(), r), want)
		// The record fails alone.
		check(t, session.Put(t.Context(), record("beside", "1")))
		check(t, session.Remove(t.Context(), "beside"))
		check(t, session.Close(t.Context()))
	}
	session := begin(t, store)
	session.recordBytes = maxStateSize
	wantError(t, session.Put(t.Context(), record("b", "1")), "256 MiB")
	check(t, session.Remove(t.Context(), "b"))
	check(t, session.Close(t.Context()))
	wantIDs(t, store, "a")

	check(t, os.Truncate(store.local.locate(stateFile), maxFileSize+1))
	_, err := store.Read(t.Context())
	wantError(t, err, "larger than the limit of 1024 MiB")
}

const goldenSource = "the files of a module\n"

func goldenRecords() map[string]*Record {
	return map[string]*Record{
		"db-1": {ID: "db-1", Name: "db", Kind: "terraform", Phase: Applying, Deposed: true},
		"app-2": {
			ID: "app-2", Name: "app", Kind: "kudo", Phase: Healthy,
			Inputs: nodes.Values{
				Data:   map[string]any{"count": json.Number("3"), "cluster": map[string]any{"token": nil}},
				Secret: []nodes.Path{{"cluster", "token"}}, Volatile: []nodes.Path{{"cluster"}},
			},
			Provided: nodes.Values{Data: map[string]any{"hosts": []any{"a", "b"}}},
			Derived:  nodes.Values{Data: map[string]any{"uri": "a,b"}},
			Needs:    []string{"db-1"}, Hosts: []string{"db-1"},
			Origins: []Origin{{Input: nodes.Path{"cluster", "token"}, From: "db-1", Output: nodes.Path{"token"}}},
			Memo:    json.RawMessage(`{"version":1}`), Source: digest([]byte(goldenSource)), Digest: "d", Claims: []string{"Instance app"},
			Adopted: true, Protect: true, OnDelete: "keep", Timeout: "5m", Written: 2, Confirmed: 1,
		},
	}
}

// The files in testdata/v1 are never written again: every release must open them.
func TestVersion1StillOpens(t *testing.T) {
	key, err := filepath.Abs("testdata/v1/identity.txt")
	check(t, err)
	for name, encryption := range map[string]graph.Encryption{"plain": {}, "encrypted": {Identity: &graph.Secret{File: key}}} {
		t.Run(name, func(t *testing.T) {
			store := openWith(t, t.TempDir(), encryption)
			check(t, os.CopyFS(store.String(), os.DirFS("testdata/v1/"+name)))
			got := read(t, store)
			if diff := cmp.Diff(&State{Lineage: got.Lineage, Serial: 4, Records: goldenRecords()}, got); diff != "" {
				t.Error(diff)
			}
			if source, err := store.Source(t.Context(), got.Records["app-2"].Source); string(source) != goldenSource {
				t.Errorf("the source is %q, %v", source, err)
			}
		})
	}
	h, err := parseHead([]byte(contents(t, "testdata/v1/head.json")))
	check(t, err)
	if h.Lock.String() != "ci@runner (orchestrate up, pid 42, since 2026-01-02T03:04:05Z)" || len(h.Parts) != 1 || len(h.tail) == 0 {
		t.Errorf("the head is %+v", h)
	}
}

// FuzzDecode also signs its input, so that it gets past the checksums.
func FuzzDecode(f *testing.F) {
	for _, name := range []string{"plain/state.json", "encrypted/state.json", "head.json"} {
		f.Add([]byte(contents(f, "testdata/v1/"+name)), []byte("[]"))
	}
	f.Add([]byte(`{"lineage":"l","records":{"a":{"id":"a","inputs":{"data":{"n":1e999}}}}}`), []byte(`[{"serial":1,"id":"a"}]`))
	f.Add([]byte(`{"lineage":"l","records":{"a":null}}`), []byte(`[{"serial":1,"id":"b","record":null}]`))
	f.Add([]byte(`{"lineage":"l","records":null}`), []byte(`[{"serial":1,"id":"b","record":{}}]`))
	f.Add([]byte(`{"version":1,"head":null}`), []byte(`null`))
	f.Add([]byte(`{"version":1,"head":{"parts":["../x"]}}`), []byte(`{}`))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		if h, err := parseHead(first); err == nil && strings.Contains(strings.Join(h.Parts, ""), "/") {
			t.Errorf("accepted the parts %q", h.Parts)
		}
		snapshot, _ := encodeFrame(firstFrame(nil), json.RawMessage(first), nil)
		journal, _ := encodeFrame(frame{}, json.RawMessage(second), nil)
		for _, content := range [][]byte{first, append(snapshot, journal...)} {
			doc, err := decode(content, &cipher{})
			if err != nil {
				continue
			}
			compacted, err := doc.encode(nil)
			check(t, err)
			again, err := decode(compacted, &cipher{})
			check(t, err)
			if diff := cmp.Diff(doc.state, again.state); diff != "" {
				t.Error(diff)
			}
		}
	})
}
