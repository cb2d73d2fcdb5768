package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/orchestrate/orchestrate/internal/identity"
	"github.com/orchestrate/orchestrate/nodes"
)

// Get returns an object, or nil if it is gone: the API server said so of that very
// object, or showed that it has no such kind. Any other answer is an error.
func (c *Cluster) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	return c.getSame(ctx, ref, "")
}

// getSame is Get for which an object with another UID than the given one is gone too.
func (c *Cluster) getSame(ctx context.Context, ref Ref, uid types.UID) (*unstructured.Unstructured, error) {
	var live *unstructured.Unstructured
	answer := identity.Absent()
	err := c.withResource(ctx, ref.GVK(), func(r Resource) error {
		found, err := c.Dynamic.Resource(r.GroupVersionResource).Namespace(r.scope(ref.Namespace)).
			Get(ctx, ref.Name, metav1.GetOptions{})
		switch {
		case saysAbsent(err, ref.Name, r.Resource, ref.Kind):
			return nil
		case err != nil:
			return err
		case found.GetName() != ref.Name:
			return inconclusive("%s answered with something else", c.Config.Host)
		}
		live, answer = found, identity.Found(string(found.GetUID()))
		return nil
	})
	if err != nil {
		answer = identity.Failed(fmt.Errorf("reading %s: %w", ref, err))
	}
	// An object cannot move, so another under its name proves it deleted.
	verdict, err := identity.Judge(identity.Evidence{Recorded: string(uid), Named: answer, Rebuilt: true})
	if verdict != identity.Same {
		return nil, err
	}
	return live, nil
}

// List returns the objects of a kind, in every namespace if that is empty. As with
// Get, none means that the cluster said so.
func (c *Cluster) List(
	ctx context.Context, kind schema.GroupVersionKind, namespace string, options metav1.ListOptions,
) (all []*unstructured.Unstructured, err error) {
	err = c.withResource(ctx, kind, func(r Resource) error {
		list, err := c.Dynamic.Resource(r.GroupVersionResource).Namespace(r.scope(namespace)).List(ctx, options)
		if err != nil {
			return err
		}
		if !strings.HasSuffix(list.GetKind(), "List") {
			return inconclusive("%s answered with something else", c.Config.Host)
		}
		for i := range list.Items {
			all = append(all, &list.Items[i])
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing kind %s: %w", kind.Kind, err)
	}
	return all, nil
}

// ListMetadata is List that fetches only each object's metadata.
func (c *Cluster) ListMetadata(
	ctx context.Context, kind schema.GroupVersionKind, namespace string, options metav1.ListOptions,
) (all []*unstructured.Unstructured, err error) {
	err = c.withResource(ctx, kind, func(r Resource) error {
		list, err := c.metadata.Resource(r.GroupVersionResource).Namespace(r.scope(namespace)).List(ctx, options)
		if err != nil {
			return err
		}
		for i := range list.Items {
			object := &unstructured.Unstructured{}
			if object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&list.Items[i]); err != nil {
				return err
			}
			object.SetGroupVersionKind(r.GroupVersion().WithKind(kind.Kind))
			all = append(all, object)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing kind %s: %w", kind.Kind, err)
	}
	return all, nil
}

// Delete asks for the deletion of the object with that UID, and of no successor.
// What is gone already is a success. It does not wait.
func (c *Cluster) Delete(ctx context.Context, ref Ref, uid types.UID, policy metav1.DeletionPropagation) error {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}, PropagationPolicy: &policy}
	err := c.withResource(ctx, ref.GVK(), func(r Resource) error {
		err := c.Dynamic.Resource(r.GroupVersionResource).Namespace(r.scope(ref.Namespace)).
			Delete(ctx, ref.Name, options)
		if saysAbsent(err, ref.Name, r.Resource, ref.Kind) {
			return nil
		}
		return err
	})
	if apierrors.IsConflict(err) {
		if live, readErr := c.getSame(ctx, ref, uid); live == nil {
			return readErr
		}
	}
	if err != nil {
		return fmt.Errorf("deleting %s: %w", ref, err)
	}
	return nil
}

// AwaitGone returns once the very objects that were seen are gone.
func (c *Cluster) AwaitGone(
	ctx context.Context, req *nodes.Request, watches []Watch, seen ...*unstructured.Unstructured,
) error {
	return c.Wait(ctx, req, watches, func(ctx context.Context) (string, error) {
		for ; len(seen) > 0; seen = seen[1:] {
			live, err := c.getSame(ctx, RefOf(seen[0]), seen[0].GetUID())
			if err != nil {
				return "", err
			}
			if live == nil {
				continue
			}
			pending := RefOf(live).String() + " to be deleted"
			if finalizers := live.GetFinalizers(); len(finalizers) > 0 {
				pending += " (finalizers: " + strings.Join(finalizers, ", ") + ")"
			}
			return pending, nil
		}
		return "", nil
	})
}

// withResource calls do with the place where a kind is served, and does not call it
// if no object of the kind can exist. A 404 that do returns is never passed on: the
// kind is looked up afresh, as its CRD may have gone or its version been retired.
func (c *Cluster) withResource(ctx context.Context, kind schema.GroupVersionKind, do func(Resource) error) error {
	mapping, err := c.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err == nil {
		err = do(Resource{mapping.Resource, mapping.Scope.Name() == meta.RESTScopeNameNamespace})
	}
	if !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return err
	}
	return untilConclusive(ctx, func() error {
		resource, err := c.discover(ctx, kind)
		if resource == nil {
			return err
		}
		return c.doubt(do(*resource))
	})
}

// doubt makes a 404 that saysAbsent did not accept inconclusive.
func (c *Cluster) doubt(err error) error {
	if apierrors.IsNotFound(err) {
		return inconclusive("%s answered 404, but not as its API server does for what is missing: "+
			"check any proxy or gateway in between", c.Config.Host)
	}
	return err
}

// saysAbsent reports whether an error is the API server's own Status for a missing
// object of that name and one of those kinds. client-go makes up such a Status for
// any other 404, but marks it.
func saysAbsent(err error, name string, kinds ...string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Reason != metav1.StatusReasonNotFound || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.ErrStatus.Details
	return details != nil && details.Name == name &&
		slices.ContainsFunc(kinds, func(kind string) bool { return strings.EqualFold(kind, details.Kind) })
}
