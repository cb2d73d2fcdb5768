package kudo

import (
	"context"
	"errors"
	"slices"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kudopkg"
)

// A sweepScope says which unused parts of a catalog a sweep may delete.
type sweepScope int

const (
	// allOfOurs is whatever the environment made.
	allOfOurs sweepScope = iota
	// thisNodes is only what the node made or uses, which its deletion has listed.
	thisNodes
)

// sweepable returns the catalog's versions and Operators that may go once nothing
// uses them, and all of its versions.
func (c catalog) sweepable(ctx context.Context, scope sweepScope) (
	versions, all []*kudoapi.OperatorVersion, operators []*kudoapi.Operator, err error,
) {
	if all, err = c.versions().list(ctx); err != nil {
		return nil, nil, nil, err
	}
	used := withDependencies(all, c.memo.OperatorVersion)
	usedOperators := map[string]bool{c.memo.Operator: true}
	for _, version := range all {
		if c.maySweep(version, scope, used[version.Name], c.memo.OperatorVersion) {
			versions, usedOperators[version.Spec.Operator.Name] = append(versions, version), true
		}
	}
	operators, err = c.operators().list(ctx)
	return versions, all, slices.DeleteFunc(operators, func(operator *kudoapi.Operator) bool {
		return !c.maySweep(operator, scope, usedOperators[operator.Name], c.memo.Operator)
	}), err
}

// maySweep reports whether an object was made by this environment, or by another and
// then shared with this node, whose name for it is given.
func (c catalog) maySweep(object metav1.Object, scope sweepScope, used bool, name string) bool {
	labels := object.GetLabels()
	made := c.inEnvironment(object) || object.GetName() == name && labels[kube.EnvironmentKey] != ""
	inScope := scope == allOfOurs || used || labels[kube.NodeKey] == kube.LabelValue(c.req.ID)
	return made && inScope && !kube.MarkedKeep(object)
}

// sweep deletes the OperatorVersions and Operators that we made and that nothing uses.
func (c catalog) sweep(ctx context.Context, scope sweepScope) error {
	c.inUse.Lock()
	defer c.inUse.Unlock()
	versions, all, operators, err := c.sweepable(ctx, scope)
	if err != nil {
		return err
	}
	instances, err := c.allInstances(ctx)
	if err != nil {
		return err
	}
	var staying []string
	for _, version := range all {
		inUse := slices.ContainsFunc(instances, func(i *kudoapi.Instance) bool { return uses(i, version) })
		if inUse || !slices.Contains(versions, version) {
			staying = append(staying, version.Name)
		}
	}
	needed, neededOperators := withDependencies(all, staying...), map[string]bool{}
	for _, version := range all {
		if needed[version.Name] {
			neededOperators[version.Spec.Operator.Name] = true
		} else if err := c.versions().remove(ctx, version); err != nil {
			return err
		}
	}
	for _, operator := range operators {
		if !neededOperators[operator.Name] {
			err = errors.Join(err, c.operators().remove(ctx, operator))
		}
	}
	return err
}

// withDependencies returns the names, and those of all that these versions depend on.
func withDependencies(versions []*kudoapi.OperatorVersion, queue ...string) map[string]bool {
	dependencies := map[string][]string{}
	for _, version := range versions {
		dependencies[version.Name] = kudopkg.Dependencies(&version.Spec)
	}
	found := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if !found[queue[0]] {
			found[queue[0]] = true
			queue = append(queue, dependencies[queue[0]]...)
		}
	}
	return found
}
