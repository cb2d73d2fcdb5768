package kops

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/localfs"
)

// scratchStore makes a scratch store that holds m, or nothing if m is nil. It writes
// the files itself, because kops would fill in defaults and insist on validity.
func (n *node) scratchStore(m *manifest) (store, error) {
	dir, err := os.MkdirTemp(n.scratch, "store-")
	st := n.storeAt("file://" + dir)
	if err != nil || m == nil {
		return st, err
	}
	files := map[string][]object{"config": {m.cluster}}
	for name, group := range m.groups {
		files["instancegroup/"+name] = []object{group}
	}
	if len(m.objects) > 0 {
		files[objectsFile] = m.objects
	}
	for name, objects := range files {
		text, err := encodeObjects(objects)
		if err == nil {
			err = localfs.Write(filepath.Join(dir, n.in.Name, name), []byte(text))
		}
		if err != nil {
			return st, err
		}
	}
	return st, nil
}

// dryRun has kops validate and normalise the composed manifest, as it will
// when that is stored. It returns a store that holds the result.
//
// An existing cluster's spec leads kops to the real keys, which it only reads.
func (c composer) dryRun(ctx context.Context, composed *manifest) (store, error) {
	if c.stored == nil {
		return c.dryRunCreation(ctx, composed)
	}
	before := c.stored.clone()
	for _, name := range c.removed {
		delete(before.groups, name)
	}
	before.objects = composed.objects
	st, err := c.scratchStore(before)
	changed := composed.changedFrom(before)
	if c.desired = composed; err != nil || len(changed) == 0 {
		return st, err
	}
	return st, c.normalize(ctx, st, composed, changed)
}

// dryRunCreation keeps the keys in the scratch store too: some clouds need
// the SSH key for a preview, and it must not reach the real store yet.
func (c composer) dryRunCreation(ctx context.Context, composed *manifest) (store, error) {
	st, err := c.scratchStore(nil)
	if err != nil {
		return st, err
	}
	if composed, err = c.withStorageAccount(ctx, composed); err != nil {
		return st, err
	}
	locations := object{}
	for _, name := range storeFields() {
		locations[name] = at(composed.cluster, "spec", name)
	}
	if err := c.checkSpelling(ctx, composed); err != nil {
		return st, err
	}
	if err := st.create(ctx, composed.withoutStores()); err != nil {
		return st, c.asRefusal(err)
	}
	if err := c.readBack(ctx, st, composed); err != nil {
		return st, err
	}
	c.desired.cluster = merge(withoutHistory(c.desired.cluster), object{"spec": locations}, nil)
	for name, group := range c.desired.groups {
		c.desired.groups[name] = withoutHistory(group)
	}
	return st, nil
}

// storeFields are those of a cluster's spec that lead kops to its keys and files.
func storeFields() []string { return []string{"configBase", "keyStore", "secretStore"} }

// withoutStores returns a manifest for which kops keeps everything in the store that holds it.
func (m *manifest) withoutStores() *manifest {
	local := m.clone()
	for _, name := range storeFields() {
		local.cluster = without(local.cluster, "spec", name)
	}
	return local
}

// withStorageAccount has kops derive an Azure cluster's storage account from the real
// store's name, which the dry run of a creation does not use.
func (c composer) withStorageAccount(ctx context.Context, m *manifest) (*manifest, error) {
	account := []string{"spec", "cloudConfig", "azure", "storageAccountID"}
	if m.cloud() != "azure" || text(m.cluster, account...) != "" {
		return m, nil
	}
	st, err := c.scratchStore(nil)
	if err != nil {
		return nil, err
	}
	if err := st.replace(ctx, []object{m.cluster}); err != nil {
		return nil, c.asRefusal(err)
	}
	assigned, err := st.mustRead(ctx)
	if err != nil {
		return nil, err
	}
	m.cluster = with(m.cluster, text(assigned.cluster, account...), account...)
	return m, nil
}

func (c composer) normalize(ctx context.Context, st store, composed *manifest, changed []object) error {
	if err := c.checkSpelling(ctx, composed); err != nil {
		return err
	}
	if err := st.replace(ctx, changed); err != nil {
		return c.asRefusal(err)
	}
	return c.readBack(ctx, st, composed)
}

func (c composer) readBack(ctx context.Context, st store, composed *manifest) (err error) {
	if c.desired, err = st.mustRead(ctx); err == nil {
		c.desired.sshKeys = composed.sshKeys
	}
	return err
}

var (
	// invalid matches kops's complaints about a spec, as opposed to the cloud.
	invalid = regexp.MustCompile(`Invalid \w+: |Required value|Unsupported value|Duplicate value|` +
		`Forbidden: |Not found: |cannot unmarshal|error parsing|cannot parse|unknown flag|` +
		`unable to determine default image|upgrade is required|kops version older`)
	// scratchFile is how kops names a file that the user never sees.
	scratchFile = regexp.MustCompile(`error parsing [^\n]*?: json: `)
	specPath    = regexp.MustCompile(`\bspec(\.\w+|\[\d+\])+`)
)

// asRefusal turns kops's complaint about the spec into a Refusal at the field.
func (c *composition) asRefusal(err error) error {
	var f *failure
	if !errors.As(err, &f) || !invalid.MatchString(f.reason) {
		return err
	}
	reason := scratchFile.ReplaceAllString(f.reason, "")
	path := strings.FieldsFunc(specPath.FindString(reason), func(r rune) bool { return strings.ContainsRune(".[]", r) })
	// kops names fields as in its internal API, and seldom says of which group.
	if len(path) > 2 && path[1] == "networking" && at(c.patch.cluster, "spec", path[2]) != nil {
		path = slices.Delete(path, 1, 2)
	}
	group := ""
	if len(path) > 1 && at(c.patch.cluster, path[:2]...) == nil {
		for _, name := range slices.Sorted(maps.Keys(c.groupPatches)) {
			if at(c.groupPatches[name], path[:2]...) != nil && (group == "" || strings.Contains(reason, "/"+name+`"`)) {
				group = name
			}
		}
	}
	return c.patch.refuse(group, path, "kops rejects the spec: %s", reason)
}
