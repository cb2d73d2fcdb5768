package conformance_test

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// A listing is one type of object in which a fixture looks.
type listing struct {
	apiVersion, kind string
	// value is the field that tells the editions apart, if one does.
	value string
	// selector picks the node's objects of a type that has no namespace.
	selector string
}

func configMaps() listing { return listing{apiVersion: "v1", kind: "ConfigMap", value: "data.value"} }
func secrets() listing    { return listing{apiVersion: "v1", kind: "Secret"} }

// inCluster returns a fixture, without want, for a node in a new namespace. The
// gateway signs requests as the administrator, or else passes on the node's
// token, which the API server rejects.
func inCluster(t *testing.T, s *servers, namespace string, listings ...listing) fixture {
	t.Helper()
	cluster, err := s.cluster()
	must(t, err)
	admin, err := rest.TransportFor(cluster.Config())
	must(t, err)
	anonymous, err := rest.TransportFor(rest.AnonymousClientConfig(cluster.Config()))
	must(t, err)
	g := newGateway(t, upstream{
		serve: proxy(t, cluster.Host(), admin), reject: proxy(t, cluster.Host(), anonymous), tls: true,
		isWrite: func(r *http.Request) bool {
			return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") &&
				!strings.HasSuffix(r.URL.Path, "reviews")
		},
	})
	_, err = kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().Namespaces().
		Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
	must(t, err)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.server.Certificate().Raw})
	client := dynamic.NewForConfigOrDie(cluster.Config())
	return fixture{
		gateway: g,
		tags: []string{"host=" + g.server.URL, "ca=" + base64.StdEncoding.EncodeToString(ca),
			"namespace=" + namespace},
		look: func(ctx context.Context) (objects, error) {
			found := objects{}
			for _, l := range listings {
				if err := l.addTo(ctx, found, client, namespace); err != nil {
					return nil, err
				}
			}
			return found, nil
		},
	}
}

func (l listing) addTo(ctx context.Context, found objects, client dynamic.Interface, namespace string) error {
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(l.apiVersion, l.kind))
	if l.selector != "" {
		namespace = ""
	}
	list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: l.selector})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	for _, item := range list.Items {
		name, labels := item.GetName(), item.GetLabels()
		switch {
		case name == "kube-root-ca.crt" || name == "default": // Every namespace has these.
		case labels["owner"] == "helm":
			found["Helm release "+namespace+"/"+labels["name"]] = object{}
		default:
			found[l.kind+" "+strings.TrimPrefix(namespace+"/"+name, "/")] = object{
				ID: string(item.GetUID()), Value: l.valueOf(&item), Implied: metav1.GetControllerOf(&item) != nil,
			}
		}
	}
	return nil
}

func (l listing) valueOf(item *unstructured.Unstructured) string {
	if l.kind == "StatefulSet" {
		containers, _, _ := unstructured.NestedSlice(item.Object, "spec", "template", "spec", "containers")
		return fmt.Sprint(containers[0].(map[string]any)["image"])
	}
	value, _, _ := unstructured.NestedString(item.Object, strings.Split(l.value, ".")...)
	return value
}

// threeMaps are the ConfigMaps of an edition: one stays, one changes, one is swapped.
func threeMaps(namespace string, edition int) map[string]string {
	prefix := "ConfigMap " + namespace + "/"
	return map[string]string{
		prefix + "constant":                     "always",
		prefix + "setting":                      fmt.Sprint(edition),
		fmt.Sprint(prefix, "only-in-", edition): "always",
	}
}

func kubernetesFixture(t *testing.T, s *servers) fixture { return objectsIn(t, s, "objects") }

func objectsIn(t *testing.T, s *servers, namespace string) fixture {
	f := inCluster(t, s, namespace, configMaps())
	f.want = func(edition int) map[string]string { return threeMaps(namespace, edition) }
	return f
}

func helmFixture(t *testing.T, s *servers) fixture {
	f := inCluster(t, s, "helm", configMaps(), secrets())
	f.want = func(edition int) map[string]string {
		want := threeMaps("helm", edition)
		want["Helm release helm/subject"] = ""
		return want
	}
	return f
}

func kudoFixture(t *testing.T, s *servers) fixture {
	controller := newNode(t, "kudo-controller", kudoIn(t, s, "kudo-for-instances"))
	must(t, controller.up(t.Context(), 1, nil))
	t.Cleanup(func() { must(t, controller.down(context.Background(), nil)) })

	const api = "kudo.dev/v1beta1"
	f := inCluster(t, s, "kudo", configMaps(),
		listing{apiVersion: api, kind: "Instance", value: "spec.parameters.VALUE"},
		listing{apiVersion: api, kind: "OperatorVersion"},
		listing{apiVersion: api, kind: "Operator"},
	)
	f.want = func(edition int) map[string]string {
		return map[string]string{
			"Instance kudo/subject":           fmt.Sprint(edition),
			"ConfigMap kudo/subject":          fmt.Sprint(edition),
			"OperatorVersion kudo/note-1.0.0": "",
			"Operator kudo/note":              "",
		}
	}
	return f
}

func kudoControllerFixture(t *testing.T, s *servers) fixture { return kudoIn(t, s, "kudo-system") }

func kudoIn(t *testing.T, s *servers, namespace string) fixture {
	s.kudo.Lock()
	t.Cleanup(s.kudo.Unlock)
	const marked = "orchestrate/node"
	f := inCluster(t, s, namespace, secrets(),
		listing{apiVersion: "v1", kind: "Service"},
		listing{apiVersion: "v1", kind: "ServiceAccount"},
		listing{apiVersion: "apps/v1", kind: "StatefulSet"},
		listing{apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", selector: "!none"},
		listing{apiVersion: "admissionregistration.k8s.io/v1", kind: "MutatingWebhookConfiguration", selector: "!none"},
		listing{apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRoleBinding", selector: marked},
	)
	f.want = func(edition int) map[string]string {
		return map[string]string{
			"CustomResourceDefinition instances.kudo.dev":                                 "",
			"CustomResourceDefinition operators.kudo.dev":                                 "",
			"CustomResourceDefinition operatorversions.kudo.dev":                          "",
			"ClusterRoleBinding kudo-manager-rolebinding":                                 "",
			"MutatingWebhookConfiguration kudo-manager-instance-admission-webhook-config": "",

			"Secret " + namespace + "/kudo-webhook-server-secret":       "",
			"Service " + namespace + "/kudo-controller-manager-service": "",
			"ServiceAccount " + namespace + "/kudo-manager":             "",
			"StatefulSet " + namespace + "/kudo-controller-manager":     fmt.Sprint("controller:", edition),
		}
	}
	return f
}
