package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/orchestrate/orchestrate/test/sandbox"
)

// A world is what one environment makes: a directory of things, and a namespace.
// Nothing here reads orchestrate's state or output.
type world struct {
	name, things string
	typed        kubernetes.Interface
	dynamic      dynamic.Interface
	// identities has the ID of each lasting object that was seen since the last down.
	identities map[string]string
}

func newWorld(t *testing.T, name string, cluster *sandbox.Cluster) *world {
	config := cluster.Config()
	config.QPS = -1
	w := &world{
		name: name, things: t.TempDir(), identities: map[string]string{},
		typed: kubernetes.NewForConfigOrDie(config), dynamic: dynamic.NewForConfigOrDie(config),
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if _, err := w.typed.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	return w
}

// An object is a file of Terraform's, or an Instance.
type object struct{ id, value string }

// look returns the objects by name, such as "root.thing" or "first.instance". It
// fails if a name has two.
func (w *world) look(ctx context.Context) (map[string]object, error) {
	objects := map[string]object{}
	entries, err := os.ReadDir(w.things)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(w.things, entry.Name()))
		if errors.Is(err, fs.ErrNotExist) {
			continue // An apply that outlived the kill has just removed it.
		} else if err != nil {
			return nil, err
		}
		id := filepath.Ext(entry.Name())
		name := strings.TrimSuffix(entry.Name(), id)
		if other, twice := objects[name]; twice {
			return nil, fmt.Errorf("%s exists twice: %s and %s", name, other.id, id[1:])
		}
		objects[name] = object{id[1:], string(content)}
	}
	instances, err := w.list(ctx, "instances")
	for _, instance := range instances {
		value, _, _ := unstructured.NestedString(instance.Object, "spec", "parameters", "VALUE")
		objects[instance.GetName()+".instance"] = object{string(instance.GetUID()), value}
	}
	return objects, err
}

func (w *world) list(ctx context.Context, resource string) ([]unstructured.Unstructured, error) {
	kudo := schema.GroupVersionResource{Group: "kudo.dev", Version: "v1beta1", Resource: resource}
	list, err := w.dynamic.Resource(kudo).Namespace(w.name).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// checkNoDuplicates is what must hold even just after a kill.
func (w *world) checkNoDuplicates(ctx context.Context, s step) error {
	objects, err := w.look(ctx)
	if err != nil || s == down {
		clear(w.identities)
		return err
	}
	return w.checkIdentities(objects)
}

// checkIdentities fails if an object was destroyed and made again.
func (w *world) checkIdentities(objects map[string]object) error {
	for _, name := range []string{"root.thing", "side.thing", "leaf.thing", "first.instance", "second.instance"} {
		now := objects[name].id
		if before := w.identities[name]; before != "" && before != now {
			return fmt.Errorf("%s was %s and is now %q", name, before, now)
		}
		w.identities[name] = now
	}
	return nil
}

// checkUp requires exactly the file's objects, each with the value that the live
// object before it gives.
func (w *world) checkUp(ctx context.Context, revision int) error {
	objects, err := w.look(ctx)
	if err != nil {
		return err
	}
	want, got := map[string]string{}, map[string]string{}
	thing := func(name, input string) (output string) {
		want[name+".thing"], want[name+".setting"] = "", input
		return input + "/" + name + "-" + objects[name+".setting"].id
	}
	root := thing("root", fmt.Sprint("r", revision))
	thing("side", root)
	want["first.instance"], want["second.instance"] = root, root+"/first"
	thing("leaf", root+"/first/second")
	if revision%2 == 1 {
		want["third.instance"] = thing("extra", root)
	}
	for name, object := range objects {
		got[name] = object.value
	}
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("after up, the world differs from the file (-want +got):\n%s", diff)
	}
	for name, value := range want {
		if name, ok := strings.CutSuffix(name, ".instance"); ok {
			err = errors.Join(err, w.checkDeployed(ctx, name, value))
		}
	}
	return errors.Join(err, w.checkIdentities(objects))
}

// checkDeployed fails if up returned before KUDO had carried out an instance's plan.
func (w *world) checkDeployed(ctx context.Context, name, value string) error {
	note, err := w.typed.CoreV1().ConfigMaps(w.name).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	deployment, err := w.typed.AppsV1().Deployments(w.name).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if note.Data["value"] != value || deployment.Spec.Template.Annotations["value"] != value ||
		deployment.Status.ReadyReplicas == 0 {
		return fmt.Errorf("%s should run with %q; its ConfigMap has %q, its pods have %q, and %d are ready",
			name, value, note.Data["value"], deployment.Spec.Template.Annotations["value"], deployment.Status.ReadyReplicas)
	}
	return nil
}

func (w *world) checkEmpty(ctx context.Context) error {
	clear(w.identities)
	objects, err := w.look(ctx)
	left := slices.Sorted(maps.Keys(objects))
	for _, resource := range []string{"operatorversions", "operators"} {
		items, listErr := w.list(ctx, resource)
		err = errors.Join(err, listErr)
		for _, item := range items {
			left = append(left, resource+"/"+item.GetName())
		}
	}
	if len(left) > 0 {
		return fmt.Errorf("down left %v", left)
	}
	return err
}

// checksCanFail plants each kind of fault that the checks are there to find.
func checksCanFail(t *testing.T, w *world) {
	ctx := t.Context()
	want := func(err error, text string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
	first, second := filepath.Join(w.things, "root.thing.1"), filepath.Join(w.things, "root.thing.2")
	if err := errors.Join(os.WriteFile(first, nil, 0o600), w.checkNoDuplicates(ctx, create),
		os.Rename(first, second)); err != nil {
		t.Fatal(err)
	}
	want(w.checkNoDuplicates(ctx, create), `root.thing was 1 and is now "2"`)
	want(w.checkUp(ctx, 1), "differs from the file")
	want(w.checkEmpty(ctx), "down left [root.thing]")
	if err := os.WriteFile(first, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	want(w.checkNoDuplicates(ctx, create), "exists twice")
	aboutAnother := "side: an apply did not finish, and may have created local_file.thing"
	err := w.removeUntracked(&damage{suspects: []string{"root.thing.1"}, said: aboutAnother}, create)
	want(err, "no run said so")
}
