package kudocontroller

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
)

// The names are those of KUDO's own installer.
const (
	managerName = "kudo-controller-manager"
	serviceName = "kudo-controller-manager-service"
	secretName  = "kudo-webhook-server-secret" //nolint:gosec // A name, not a credential.
	accountName = "kudo-manager"
	bindingName = "kudo-manager-rolebinding"
	configName  = "kudo-manager-instance-admission-webhook-config"
	webhookName = "instance-admission.kudo.dev"

	managerSelector = "app=kudo-manager,control-plane=controller-manager"
	crdKind         = "CustomResourceDefinition"
	configKind      = "MutatingWebhookConfiguration"
)

// A ref names one object of an installation.
type ref struct{ apiVersion, kind, namespace, name string }

func (r ref) String() string { return kube.Claim(r.kind, r.namespace, r.name) }

func (r ref) groupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(r.apiVersion, r.kind)
}

func (r ref) watch() kube.Watch {
	return kube.Watch{Kind: r.groupVersionKind(), Namespace: r.namespace, Name: r.name}
}

func crdRef(kind string) ref {
	return ref{"apiextensions.k8s.io/v1", crdKind, "", plural(kind) + "." + kudoapi.SchemeGroupVersion.Group}
}

// An installation names the objects that KUDO has when it runs in a namespace.
type installation struct{ account, binding, secret, service, config, manager ref }

func installationIn(namespace string) installation {
	return installation{
		account: ref{"v1", "ServiceAccount", namespace, accountName},
		binding: ref{"rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", bindingName},
		secret:  ref{"v1", "Secret", namespace, secretName},
		service: ref{"v1", "Service", namespace, serviceName},
		config:  ref{"admissionregistration.k8s.io/v1", configKind, "", configName},
		manager: ref{"apps/v1", "StatefulSet", namespace, managerName},
	}
}

// refs lists the objects in the order in which they are made.
func (i installation) refs() []ref {
	var refs []ref
	for _, t := range kudoTypes() {
		refs = append(refs, crdRef(t.Name()))
	}
	return append(refs, i.account, i.binding, i.secret, i.service, i.config, i.manager)
}

func (n *node) client(r ref) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(r.groupVersionKind())
	return n.cluster.Dynamic.Resource(resource).Namespace(r.namespace)
}

// get returns nil if there is no such object.
func (n *node) get(ctx context.Context, r ref) (*unstructured.Unstructured, error) {
	object, err := n.client(r).Get(ctx, r.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", r, err)
	}
	return object, nil
}

// desired returns the content of each object, without its metadata. With a nil
// certificate, the Secret and the webhook's trust are left to cert-manager.
func (n *node) desired(cert *certificate) map[ref]fields {
	in := installationIn(n.inputs.Namespace)
	objects := map[ref]fields{
		in.service: {"spec": fields{
			"selector": managerLabels(),
			"ports":    []any{fields{"name": "kudo", "port": 443, "targetPort": "webhook-server"}},
		}},
		in.config:  {"webhooks": []any{n.webhook(cert)}},
		in.manager: {"spec": n.manager(cert)},
	}
	for _, t := range kudoTypes() {
		objects[crdRef(t.Name())] = fields{"spec": definition(t)}
	}
	if cert != nil {
		objects[in.secret] = fields{"data": fields{"ca.crt": encode(cert.authorities), "tls.crt": encode(cert.chain), "tls.key": encode(cert.key)}}
	}
	if n.inputs.ServiceAccount == "" {
		objects[in.account] = fields{}
		objects[in.binding] = fields{
			"roleRef":  fields{"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
			"subjects": []any{fields{"kind": "ServiceAccount", "name": accountName, "namespace": n.inputs.Namespace}},
		}
	}
	return objects
}

func encode(content []byte) string { return base64.StdEncoding.EncodeToString(content) }

func managerLabels() fields {
	return fields{"app": "kudo-manager", "control-plane": "controller-manager"}
}

func (n *node) webhook(cert *certificate) fields {
	client := fields{"service": fields{"namespace": n.inputs.Namespace, "name": serviceName, "port": 443, "path": "/admit-kudo-dev-v1beta1-instance"}}
	if cert != nil {
		client["caBundle"] = encode(cert.authorities)
	}
	return fields{
		"name": webhookName, "clientConfig": client,
		"failurePolicy": "Fail", "matchPolicy": "Equivalent", "sideEffects": "None",
		// The controller's answer to a v1 review is one that the API server rejects.
		"admissionReviewVersions": []any{"v1beta1"},
		"rules": []any{fields{
			"apiGroups": []any{kudoapi.SchemeGroupVersion.Group}, "apiVersions": []any{kudoapi.SchemeGroupVersion.Version},
			"resources": []any{"instances"}, "operations": []any{"CREATE", "UPDATE"}, "scope": "Namespaced",
		}},
	}
}

// certificateKey is the annotation that restarts the controller on a new certificate.
const certificateKey = "orchestrate/certificate"

func (n *node) manager(cert *certificate) fields {
	metadata := fields{"labels": managerLabels()}
	if cert != nil {
		metadata["annotations"] = fields{certificateKey: data.Digest(cert.chain)[:16]}
	}
	container := fields{
		"name": "manager", "image": n.inputs.Image, "command": []any{"/root/manager"},
		"env": []any{
			fields{"name": "POD_NAMESPACE", "valueFrom": fields{"fieldRef": fields{"fieldPath": "metadata.namespace"}}},
			fields{"name": "SECRET_NAME", "value": secretName},
		},
		"ports":          []any{fields{"name": "webhook-server", "containerPort": 443, "protocol": "TCP"}},
		"readinessProbe": fields{"tcpSocket": fields{"port": 443}},
		"resources":      fields{"requests": fields{"cpu": "100m", "memory": "50Mi"}},
		"volumeMounts":   []any{fields{"name": "cert", "mountPath": "/tmp/cert", "readOnly": true}},
	}
	return fields{
		"replicas": 1, "serviceName": serviceName, "selector": fields{"matchLabels": managerLabels()},
		"template": fields{"metadata": metadata, "spec": fields{
			"serviceAccountName":            cmp.Or(n.inputs.ServiceAccount, accountName),
			"terminationGracePeriodSeconds": 10,
			"containers":                    []any{container},
			"volumes":                       []any{fields{"name": "cert", "secret": fields{"secretName": secretName}}},
		}},
	}
}
