package objects

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/orchestrate/orchestrate/nodes"
)

// planInMissingNamespaces settles the steps about which the server has nothing to say,
// and returns the rest. In a namespace that does not exist there is no object, and a dry
// run gets no further than decoding, which the client's own types can do.
func (p *Plan) planInMissingNamespaces(ctx context.Context) (rest []*step, err error) {
	exists := map[string]bool{"": true}
	for _, st := range p.steps {
		name, isNew := st.ref.Namespace, st.entry.Name == ""
		if _, asked := exists[name]; isNew && !asked {
			if exists[name], err = p.set.Cluster.HasNamespace(ctx, name); err != nil {
				return nil, err
			}
		}
		if !isNew || exists[name] || !decodes(st.wanted) {
			rest = append(rest, st)
			continue
		}
		st.op, st.clientSide = nodes.Add, p.set.newRequest(st, nil).clientSide
		st.rejection = apierrors.NewNotFound(corev1.Resource("namespaces"), name)
	}
	return rest, nil
}

// decodes reports whether an object is of a built-in kind, and has only that kind's fields.
func decodes(object *Object) bool {
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	return err == nil && runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true) == nil
}
