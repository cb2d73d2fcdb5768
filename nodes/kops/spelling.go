package kops

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// respell writes a cluster's patch as kops would store it. Left as it is, it would be
// merged in beside its other spelling, and which of the two won would be chance.
func respell(cluster object) object {
	for _, policies := range policyFields() {
		if value, ok := child(cluster, "spec", policies)["control-plane"]; ok {
			cluster = with(without(cluster, "spec", policies, "control-plane"), value, "spec", policies, "master")
		}
	}
	switch dns := child(cluster, "spec", "externalDns"); {
	case dns["provider"] == "none":
		cluster = with(with(cluster, nil, "spec", "externalDns", "provider"), true, "spec", "externalDns", "disable")
	case dns["provider"] != nil && dns["disable"] == nil:
		cluster = with(cluster, nil, "spec", "externalDns", "disable")
	}
	return cluster
}

func policyFields() []string { return []string{"additionalPolicies", "externalPolicies"} }

// asWritten returns the other path from which respell may have moved a field, or nil.
func asWritten(path nodes.Path) nodes.Path {
	if len(path) < 3 || !slices.Contains(policyFields(), path[1]) || path[2] != "master" {
		return nil
	}
	return slices.Concat(path[:2], nodes.Path{"control-plane"}, path[3:])
}

// checkSpelling finds the fields that kops would drop without a word, by having
// it read the manifest and print it again.
func (c composer) checkSpelling(ctx context.Context, composed *manifest) error {
	filled := composed.clone()
	filled.cluster, _ = fill(filled.cluster, c.patch.cluster).(object)
	for name, want := range c.groupPatches {
		filled.groups[name], _ = fill(filled.groups[name], want).(object)
	}
	printed, err := c.reprint(ctx, filled)
	if err != nil {
		return c.asRefusal(err)
	}
	var errs []error
	check := func(group string, want, got object) {
		dropped(nil, want, got, func(path nodes.Path, siblings []string) {
			switch known, err := c.knows(ctx, composed, group, path); {
			case err != nil:
				errs = append(errs, err)
			case known:
				c.notes = append(c.notes, fmt.Sprintf(
					"kops does not store %s of %s as written: it is retired, or has another spelling", path, describe(group)))
			default:
				errs = append(errs, c.unknownField(group, path, siblings))
			}
		})
	}
	check("", c.patch.cluster, printed.cluster)
	for _, name := range slices.Sorted(maps.Keys(c.groupPatches)) {
		check(name, c.groupPatches[name], printed.groups[name])
	}
	return errors.Join(errs...)
}

// unknownField refuses a field of the environment's. One of a manifest's gets a warning,
// because kops takes that manifest, and clusters run from many such.
func (c composer) unknownField(group string, path nodes.Path, siblings []string) error {
	err := c.patch.refuse(group, path, "kops has no field %s in %s%s; correct or remove it",
		path, describe(group), suggest.DidYouMean(path[len(path)-1], siblings))
	if _, inEnvironment := field(c.patch.values, group, path); inEnvironment || c.patch.file == nil {
		return err
	}
	c.warnings = append(c.warnings, err.Error())
	return nil
}

// reprint has kops read a manifest and print it, without judging it.
func (n *node) reprint(ctx context.Context, m *manifest) (*manifest, error) {
	st, err := n.scratchStore(m)
	if err != nil {
		return nil, err
	}
	return st.mustRead(ctx)
}

// knows reports whether kops reads a field that it does not print. It is given a
// value there that fits no type, and minds that only in a field that it has.
func (c composer) knows(ctx context.Context, composed *manifest, group string, path nodes.Path) (bool, error) {
	misfit, m := []any{[]any{[]any{}}}, composed.clone()
	if group == "" {
		m.cluster = with(m.cluster, misfit, path...)
	} else {
		m.groups[group] = with(m.groups[group], misfit, path...)
	}
	_, err := c.reprint(ctx, m)
	if failedWith(err, "cannot unmarshal") {
		return true, nil
	}
	return false, err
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
