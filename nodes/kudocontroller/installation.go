package kudocontroller

import (
	"encoding/base64"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	"k8s.io/apimachinery/pkg/util/version"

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
)

func crdRef(kind string) kube.Ref {
	name := plural(kind) + "." + kudoapi.SchemeGroupVersion.Group
	return kube.Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: name}
}

// An installation names the objects that KUDO has when it runs in a namespace.
type installation struct{ account, binding, secret, service, config, manager kube.Ref }

func installationIn(namespace string) installation {
	ref := func(apiVersion, kind, namespace, name string) kube.Ref {
		return kube.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
	}
	return installation{
		account: ref("v1", "ServiceAccount", namespace, accountName),
		binding: ref("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", bindingName),
		secret:  ref("v1", "Secret", namespace, secretName),
		service: ref("v1", "Service", namespace, serviceName),
		config:  ref("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "", configName),
		manager: ref("apps/v1", "StatefulSet", namespace, managerName),
	}
}

// refs lists all the objects.
func (i installation) refs() []kube.Ref {
	var refs []kube.Ref
	for _, t := range kudoTypes() {
		refs = append(refs, crdRef(t.Name()))
	}
	return append(refs, i.account, i.binding, i.secret, i.service, i.config, i.manager)
}

// desired returns the content of each object, without its metadata. With a nil
// certificate, the Secret and the webhook's trust are left to cert-manager.
func (given inputs) desired(cert *certificate, kubernetes *version.Version) map[kube.Ref]fields {
	in := installationIn(given.Namespace)
	objects := map[kube.Ref]fields{
		in.service: {"spec": fields{
			"selector": managerLabels(),
			"ports":    []any{fields{"name": "kudo", "port": 443, "targetPort": "webhook-server"}},
		}},
		in.config:  {"webhooks": []any{given.webhook(cert)}},
		in.manager: {"spec": given.manager(cert, kubernetes)},
	}
	for _, t := range kudoTypes() {
		objects[crdRef(t.Name())] = fields{"spec": definition(t)}
	}
	if cert != nil {
		objects[in.secret] = fields{"data": fields{"ca.crt": encode(cert.authorities), "tls.crt": encode(cert.chain), "tls.key": encode(cert.key)}}
	}
	if given.ServiceAccount == "" {
		objects[in.account] = fields{}
		objects[in.binding] = fields{
			"roleRef":  fields{"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
			"subjects": []any{fields{"kind": "ServiceAccount", "name": accountName, "namespace": given.Namespace}},
		}
	}
	return objects
}

func encode(content []byte) string { return base64.StdEncoding.EncodeToString(content) }

func managerLabels() fields {
	return fields{"app": "kudo-manager", "control-plane": "controller-manager"}
}

func (given inputs) webhook(cert *certificate) fields {
	client := fields{"service": fields{
		"namespace": given.Namespace, "name": serviceName, "port": 443, "path": "/admit-kudo-dev-v1beta1-instance",
	}}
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

func (given inputs) manager(cert *certificate, kubernetes *version.Version) fields {
	metadata := fields{"labels": managerLabels()}
	if cert != nil {
		metadata["annotations"] = fields{certificateKey: data.Digest(cert.chain)[:16]}
	}
	return fields{
		"replicas": 1, "serviceName": serviceName, "selector": fields{"matchLabels": managerLabels()},
		"template": fields{"metadata": metadata, "spec": given.pod(kubernetes)},
	}
}
