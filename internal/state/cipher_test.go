package state

import (
	"bytes"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/orchestrate/orchestrate/graph"
)

// newKey returns an encryption for one new identity.
func newKey(t *testing.T) graph.Encryption {
	identity, err := age.GenerateX25519Identity()
	check(t, err)
	path := filepath.Join(t.TempDir(), "key")
	overwrite(t, path, "# a comment\n"+identity.String()+"\n")
	return graph.Encryption{Recipients: []string{identity.Recipient().String()}, Identity: &graph.Secret{File: path}}
}

// saveSecret records "hunter2" as an input and in a source.
func saveSecret(t *testing.T, store *Store, id string) {
	session, r := begin(t, store), record(id, "hunter2")
	var err error
	r.Source, err = session.PutSource(t.Context(), []byte("hunter2 "+id))
	check(t, errors.Join(err, session.Put(t.Context(), r), session.Close(t.Context())))
}

func wantSecrets(t *testing.T, store *Store, ids ...string) {
	t.Helper()
	wantIDs(t, store, ids...)
	for id, r := range read(t, store).Records {
		if source, err := store.Source(t.Context(), r.Source); string(source) != "hunter2 "+id {
			t.Fatalf("the source of %s is %q, %v", id, source, err)
		}
	}
}

func plainCopies(t *testing.T, dir string) (paths []string) {
	for path, content := range files(t, dir) {
		if strings.Contains(content, "hunter2") {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestTurningEncryptionOnLeavesNoPlainCopy(t *testing.T) {
	dir, key := t.TempDir(), newKey(t)
	saveSecret(t, open(t, dir), "a")
	saveSecret(t, open(t, dir), "b")
	store := openWith(t, dir, key)
	overwrite(t, store.local.locate(tempPrefix+"1"), "hunter2")
	serial := read(t, store).Serial
	save(t, store)
	if paths := plainCopies(t, dir); len(paths) > 0 {
		t.Errorf("in the clear: %v", paths)
	}
	wantSecrets(t, openWith(t, dir, key), "a", "b")
	if read(t, store).Serial != serial {
		t.Error("the serial changed")
	}

	_, err := open(t, dir).Lock(t.Context(), "up")
	wantError(t, err, "it is encrypted; set state.encryption.identity")
	_, err = openWith(t, dir, newKey(t)).Read(t.Context())
	wantError(t, err, "encrypted with another key")

	overwrite(t, store.local.locate(stateFile), contents(t, store.local.locate("history/00000001.json")))
	wantSecrets(t, openWith(t, dir, key), "a")
}

func TestEncryptingResumesAfterACrash(t *testing.T) {
	dir, key := t.TempDir(), newKey(t)
	saveSecret(t, open(t, dir), "a")
	session, err := openWith(t, dir, key).begin(t.Context(), "up", nil)
	check(t, err)
	session.doc.Resealing = true
	_, err = session.compact(t.Context())
	check(t, err)
	crash(t, session)

	wantSecrets(t, openWith(t, dir, key), "a")
	save(t, openWith(t, dir, key))
	if paths := plainCopies(t, dir); len(paths) > 0 {
		t.Errorf("in the clear: %v", paths)
	}
}

func TestASourceFromAKilledFirstRunIsWrittenAgain(t *testing.T) {
	dir, key := t.TempDir(), newKey(t)
	session := begin(t, openWith(t, dir, key))
	_, err := session.PutSource(t.Context(), []byte("hunter2 a"))
	check(t, err)
	crash(t, session)
	saveSecret(t, openWith(t, dir, key), "a")
	wantSecrets(t, openWith(t, dir, key), "a")
}

func TestRecipientsComeAndGo(t *testing.T) {
	dir, first, second := t.TempDir(), newKey(t), newKey(t)
	saveSecret(t, openWith(t, dir, first), "a")
	oldRing := begin(t, openWith(t, dir, first))
	check(t, oldRing.Close(t.Context()))

	both := first
	both.Recipients = append([]string{second.Recipients[0]}, first.Recipients...)
	save(t, openWith(t, dir, both))
	store := openWith(t, dir, second)
	saveSecret(t, store, "b")
	wantSecrets(t, store, "a", "b")

	_, err := openWith(t, dir, first).Read(t.Context())
	wantError(t, err, "another key")
	f, _ := parseFrame([]byte(contents(t, store.local.locate(stateFile))))
	if _, err := oldRing.ring.decrypt(f.Sealed); err == nil {
		t.Error("a keyring that the removed recipient saw opens the new state")
	}

	save(t, openWith(t, dir, graph.Encryption{Identity: second.Identity}))
	wantSecrets(t, open(t, dir), "a", "b")
}

func TestAPassphraseAndRecipientsCanTakeOverFromEachOther(t *testing.T) {
	dir, key, passphrase := t.TempDir(), newKey(t), &graph.Secret{Env: "PASSPHRASE"}
	t.Setenv("PASSPHRASE", "correct horse")
	saveSecret(t, openWith(t, dir, key), "a")

	store := openWith(t, dir, graph.Encryption{Passphrase: passphrase, Identity: key.Identity})
	store.cipher.recipients[0].(*age.ScryptRecipient).SetWorkFactor(4)
	save(t, store)
	wantSecrets(t, openWith(t, dir, graph.Encryption{Passphrase: passphrase}), "a")

	both := key
	both.Passphrase = passphrase
	save(t, openWith(t, dir, both))
	wantSecrets(t, openWith(t, dir, key), "a")
}

func TestKeysThatCouldNotReadTheStateBackAreRefused(t *testing.T) {
	dir, key := t.TempDir(), newKey(t)
	t.Setenv("NOT_A_KEY", "AGE-SECRET-KEY-1HUNTER2")
	for want, encryption := range map[string]graph.Encryption{
		"no identity":                    {Recipients: key.Recipients},
		"matches none of the recipients": {Recipients: key.Recipients, Identity: newKey(t).Identity},
		"recipients[0] is not an age":    {Recipients: []string{"HUNTER2"}, Identity: key.Identity},
		"not an age private key":         {Recipients: key.Recipients, Identity: &graph.Secret{Env: "NOT_A_KEY"}},
		"passphrase: environment":        {Passphrase: &graph.Secret{Env: "NEVER_SET"}},
	} {
		store, err := Open(t.Context(), Config{Dir: dir, Name: "env", State: graph.State{Encryption: encryption}})
		if err == nil {
			_, err = store.Lock(t.Context(), "up")
		}
		wantError(t, err, want)
		if strings.Contains(err.Error(), "HUNTER2") {
			t.Errorf("the error quotes a key: %v", err)
		}
	}
}

// counting notes each use of the passphrase.
type counting struct {
	*age.ScryptRecipient
	age.Identity
	uses int
}

func (c *counting) WrapWithLabels(key []byte) ([]*age.Stanza, []string, error) {
	c.uses++
	return c.ScryptRecipient.WrapWithLabels(key)
}

func (c *counting) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	c.uses++
	return c.Identity.Unwrap(stanzas)
}

func TestACommandRunsScryptOnce(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PASSPHRASE", "correct horse")
	command := func(run func(*Store)) {
		store := openWith(t, dir, graph.Encryption{Passphrase: &graph.Secret{Env: "PASSPHRASE"}})
		c := &counting{ScryptRecipient: store.cipher.recipients[0].(*age.ScryptRecipient), Identity: store.cipher.identities[0]}
		c.SetWorkFactor(4)
		store.cipher.recipients, store.cipher.identities = []age.Recipient{c}, []age.Identity{c}
		if run(store); c.uses != 1 {
			t.Errorf("scrypt ran %d times", c.uses)
		}
	}
	for _, id := range []string{"a", "b"} {
		var plan []byte
		command(func(store *Store) {
			read(t, store)
			var err error
			plan, err = store.Seal([]byte("plan hunter2"))
			check(t, err)
		})
		if bytes.Contains(plan, []byte("hunter2")) {
			t.Error("the plan is in the clear")
		}
		_, err := open(t, dir).Unseal(plan)
		wantError(t, err, "set state.encryption.passphrase")
		command(func(store *Store) {
			if plain, err := store.Unseal(plan); string(plain) != "plan hunter2" {
				t.Errorf("unsealed %q, %v", plain, err)
			}
			_, err := store.Unseal(plan[:len(plan)/2])
			wantError(t, err, "cut short")
			saveSecret(t, store, id)
		})
	}
	command(func(store *Store) { wantSecrets(t, store, "a", "b") })
}
