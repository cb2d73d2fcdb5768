package kops

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// scratchStore makes a scratch store that holds m, or nothing if m is nil. It writes
// the files itself, because kops would fill in defaults and insist on validity.
func (n *node) scratchStore(m *manifest) (store, error) {
	dir, err := os.MkdirTemp(n.scratch, "store-")
	st := store{n, "file://" + dir}
	if err != nil || m == nil {
		return st, err
	}
	files := map[string][]object{"config": {m.cluster}}
	for name, group := range m.groups {
		files["instancegroup/"+name] = []object{group}
	}
	if len(m.addons) > 0 {
		files["clusteraddons/default"] = m.addons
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
	locations := object{}
	local := composed.clone()
	for _, name := range []string{"configBase", "keyStore", "secretStore"} {
		locations[name] = at(composed.cluster, "spec", name)
		local.cluster = without(local.cluster, "spec", name)
	}
	if err := c.normalize(ctx, st, composed, append(local.changedFrom(nil), local.sshKeyObjects()...)); err != nil {
		return st, err
	}
	c.desired.cluster = merge(withoutHistory(c.desired.cluster), object{"spec": locations}, nil)
	for name, group := range c.desired.groups {
		c.desired.groups[name] = withoutHistory(group)
	}
	return st, nil
}

func (c composer) normalize(ctx context.Context, st store, composed *manifest, changed []object) error {
	if err := c.checkSpelling(ctx, composed); err != nil {
		return err
	}
	if err := st.replace(ctx, changed); err != nil {
		return c.asRefusal(err)
	}
	var err error
	if c.desired, err = st.mustRead(ctx); err == nil {
		c.desired.sshKeys = composed.sshKeys
	}
	return err
}

// checkSpelling finds the fields that kops would drop without a word, by having
// it read the manifest and print it again.
func (c composer) checkSpelling(ctx context.Context, composed *manifest) error {
	filled := composed.clone()
	filled.cluster, _ = fill(filled.cluster, c.patch.cluster).(object)
	for name, want := range c.groupPatches {
		filled.groups[name], _ = fill(filled.groups[name], want).(object)
	}
	st, err := c.scratchStore(filled)
	if err != nil {
		return err
	}
	printed, err := st.mustRead(ctx)
	if err != nil {
		return c.asRefusal(err)
	}
	var errs []error
	check := func(group string, want, got object) {
		dropped(nil, want, got, func(path nodes.Path, siblings []string) {
			errs = append(errs, c.patch.refuse(group, path, "kops has no field %s in %s%s; correct or remove it",
				path, describe(group), suggest.DidYouMean(path[len(path)-1], siblings)))
		})
	}
	check("", c.patch.cluster, printed.cluster)
	for _, name := range slices.Sorted(maps.Keys(c.groupPatches)) {
		check(name, c.groupPatches[name], printed.groups[name])
	}
	return errors.Join(errs...)
}

func describe(group string) string {
	if group == "" {
		return "a Cluster"
	}
	return "an InstanceGroup"
}

// fill replaces each empty value that want sets with one that is not empty and
// has the same type. kops prints no empty field, whether or not it knows it.
func fill(value, want any) any {
	switch value := value.(type) {
	case object:
		wanted, _ := want.(object)
		if len(value) == 0 {
			return object{"x": nil}
		}
		filled := maps.Clone(value)
		for name, inner := range wanted {
			if inner != nil {
				filled[name] = fill(value[name], inner)
			}
		}
		return filled
	case []any:
		wanted, _ := want.([]any)
		if len(value) == 0 {
			return []any{nil}
		}
		filled := slices.Clone(value)
		for i := range min(len(value), len(wanted)) {
			filled[i] = fill(value[i], wanted[i])
		}
		return filled
	case bool:
		return true
	case string:
		if value == "" {
			return "x"
		}
	case json.Number:
		if data.Equal(value, json.Number("0")) {
			return json.Number("1")
		}
	}
	return value
}

// dropped visits each field of want that got lacks, with the fields beside it.
func dropped(path nodes.Path, want, got any, visit func(path nodes.Path, siblings []string)) {
	switch want := want.(type) {
	case object:
		fields, _ := got.(object)
		for _, name := range slices.Sorted(maps.Keys(want)) {
			if inner, ok := fields[name]; ok {
				dropped(data.Below(path, name), want[name], inner, visit)
			} else if want[name] != nil {
				visit(data.Below(path, name), slices.Collect(maps.Keys(fields)))
			}
		}
	case []any:
		elements, _ := got.([]any)
		for i := range min(len(want), len(elements)) {
			dropped(data.Below(path, strconv.Itoa(i)), want[i], elements[i], visit)
		}
	}
}

var (
	// invalid matches kops's complaints about a spec, as opposed to the cloud.
	invalid = regexp.MustCompile(`Invalid \w+: |Required value|Unsupported value|Duplicate value|` +
		`Forbidden: |Not found: |cannot unmarshal|error parsing|cannot parse|unknown flag|` +
		`unable to determine default image`)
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
