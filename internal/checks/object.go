package checks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

type objectCheck struct {
	Cluster    any             `json:"cluster"`
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Name       string          `json:"name"`
	Namespace  string          `json:"namespace"`
	Condition  string          `json:"condition"`
	Status     string          `json:"status"`
	Field      string          `json:"field"`
	Equals     json.RawMessage `json:"equals"`

	pool *kube.Pool
	path *jsonpath.JSONPath
}

func (c *objectCheck) String() string { return kube.Claim(c.Kind, c.Namespace, c.Name) }

func (c *objectCheck) validate() error {
	switch {
	case c.APIVersion == "" || c.Kind == "" || c.Name == "":
		return refuse("a kubernetes check needs apiVersion, kind and name")
	case c.Status != "" && c.Condition == "":
		return refuse("a kubernetes check with status needs a condition")
	case c.Equals != nil && c.Field == "":
		return refuse("a kubernetes check with equals needs a field")
	case c.Field == "":
		return nil
	}
	c.path = jsonpath.New("field").AllowMissingKeys(true)
	if err := c.path.Parse("{." + strings.TrimLeft(strings.Trim(c.Field, "{}"), "$.") + "}"); err != nil {
		return refuse("the check's field %q is not a JSONPath: %v", c.Field, err)
	}
	return nil
}

func (c *objectCheck) try(ctx context.Context, req *nodes.Request) error {
	cluster, err := c.connect(req)
	if err != nil {
		return err
	}
	inherited, _ := req.Inputs.Data["namespace"].(string)
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(c.APIVersion)
	object.SetKind(c.Kind)
	key := client.ObjectKey{Namespace: cmp.Or(c.Namespace, inherited, "default"), Name: c.Name}
	err = cluster.Client.Get(ctx, key, object)
	if apierrors.IsNotFound(err) && c.Cluster == nil {
		if job := objects.ExpiredJob(req, kube.NewRef(object.GroupVersionKind(), key.Namespace, key.Name)); job != nil {
			object, err = job, nil
		}
	}
	if err != nil {
		return err
	}
	err = errors.Join(c.checkCondition(object), c.checkField(object))
	if err != nil && objects.HasFinished(object) {
		return refuse("%s has ended, and will not change: %v", c, err)
	}
	return err
}

func (c *objectCheck) connect(req *nodes.Request) (*kube.Cluster, error) {
	if c.Cluster != nil {
		return c.pool.ConnectTo(req, c.Cluster, nodes.Path{"checks"})
	}
	if _, ok := req.Inputs.Get(kube.Field); !ok {
		return nil, refuse("this node has no cluster input, so its kubernetes check needs a cluster of its own")
	}
	return c.pool.Connect(req)
}

func (c *objectCheck) checkCondition(object *unstructured.Unstructured) error {
	if c.Condition == "" {
		return nil
	}
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, item := range conditions {
		condition, _ := item.(map[string]any)
		text := func(name string) string { value, _ := condition[name].(string); return value }
		if !strings.EqualFold(text("type"), c.Condition) {
			continue
		}
		observed, stated := condition["observedGeneration"].(int64)
		if !stated {
			observed, stated, _ = unstructured.NestedInt64(object.Object, "status", "observedGeneration")
		}
		if stated && observed < object.GetGeneration() {
			return fmt.Errorf("condition %s is about generation %d, and the object is at %d", c.Condition, observed, object.GetGeneration())
		}
		if want := cmp.Or(c.Status, "True"); text("status") != want {
			answer := fmt.Sprintf("condition %s is %s, want %s: %s", c.Condition, text("status"), want, cmp.Or(text("message"), text("reason")))
			return errors.New(strings.TrimSuffix(answer, ": "))
		}
		return nil
	}
	return fmt.Errorf("it has no condition %s", c.Condition)
}

func (c *objectCheck) checkField(object *unstructured.Unstructured) error {
	if c.path == nil {
		return nil
	}
	// An index past the end of a list is an error, and means "not there yet".
	groups, _ := c.path.FindResults(object.Object)
	var found []any
	for _, result := range slices.Concat(groups...) {
		if value := result.Interface(); value != nil {
			found = append(found, value)
		}
	}
	if len(found) == 0 {
		return fmt.Errorf("it has no %s", c.Field)
	}
	if c.Equals == nil {
		return nil
	}
	var want any
	if err := data.Unmarshal(c.Equals, &want); err != nil {
		return err
	}
	for _, value := range found {
		switch {
		case data.Text(value) == data.Text(want):
		case c.APIVersion == "v1" && c.Kind == "Secret":
			return fmt.Errorf("%s has another value", c.Field)
		default:
			return fmt.Errorf("%s is %s, want %s", c.Field, excerpt(data.Text(value)), data.Text(want))
		}
	}
	return nil
}
