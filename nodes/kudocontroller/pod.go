package kudocontroller

import (
	"cmp"
	"maps"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
)

const (
	// webhookPort is fixed in KUDO's program, which has no flag for it.
	webhookPort = 443
	// managerUser is any user but root. KUDO's images hold one static program and no accounts.
	managerUser = 65532
	// lowPortsSysctl lets that user listen on webhookPort. Adding NET_BIND_SERVICE would
	// not: a process that is not root loses its capabilities when it starts.
	lowPortsSysctl = "net.ipv4.ip_unprivileged_port_start"
)

// allowsLowPorts reports whether a cluster's kubelets accept lowPortsSysctl without being
// told to. That came with the same release as Pod Security.
func allowsLowPorts(kubernetes *version.Version) bool {
	return kubernetes.AtLeast(version.MajorMinor(1, 22))
}

// publishedArchitecture is empty unless the image has a name that KUDO publishes, in
// whichever registry. Each of those names has one architecture.
func publishedArchitecture(image string) string {
	image, _, _ = strings.Cut(image, "@")
	name, _, _ := strings.Cut(path.Base(image), ":")
	if path.Base(path.Dir(image)) != "kudobuilder" {
		return ""
	}
	return map[string]string{"controller": "amd64", "controller-arm64": "arm64"}[name]
}

// isRestricted reports whether the pod is to run without root. Another image's /root,
// where the program is, may be closed to other users, so that is for its user to say.
func (given inputs) isRestricted(kubernetes *version.Version) bool {
	return ptr.Deref(given.Restricted, publishedArchitecture(given.Image) != "" && allowsLowPorts(kubernetes))
}

// pod returns the spec of the manager's pod. It has no field that is not needed, since
// each one that it has is taken from whoever else has set it.
func (given inputs) pod(kubernetes *version.Version) fields {
	container := fields{
		"name": "manager", "image": given.Image, "command": []any{"/root/manager"},
		"env": []any{
			fields{"name": "POD_NAMESPACE", "valueFrom": fields{"fieldRef": fields{"fieldPath": "metadata.namespace"}}},
			fields{"name": "SECRET_NAME", "value": secretName},
		},
		"ports":          []any{fields{"name": "webhook-server", "containerPort": webhookPort, "protocol": "TCP"}},
		"readinessProbe": fields{"tcpSocket": fields{"port": webhookPort}},
		"resources":      fields{"requests": fields{"cpu": "100m", "memory": "50Mi"}},
		"volumeMounts":   []any{fields{"name": "cert", "mountPath": "/tmp/cert", "readOnly": true}},
		// The program says only in its log why it cannot start.
		"terminationMessagePolicy": "FallbackToLogsOnError",
	}
	spec := fields{
		"serviceAccountName":            cmp.Or(given.ServiceAccount, accountName),
		"terminationGracePeriodSeconds": 10,
		"containers":                    []any{container},
		"volumes":                       []any{fields{"name": "cert", "secret": fields{"secretName": secretName}}},
	}
	if given.isRestricted(kubernetes) {
		spec["securityContext"] = fields{
			"runAsNonRoot": true, "runAsUser": managerUser, "runAsGroup": managerUser,
			"seccompProfile": fields{"type": "RuntimeDefault"},
			"sysctls":        []any{fields{"name": lowPortsSysctl, "value": "0"}},
		}
		container["securityContext"] = fields{"allowPrivilegeEscalation": false, "capabilities": fields{"drop": []any{"ALL"}}}
	}
	if selector := given.nodeSelector(); len(selector) > 0 {
		spec["nodeSelector"] = selector
	}
	if len(given.Tolerations) > 0 {
		spec["tolerations"] = given.Tolerations
	}
	var secrets []any
	for _, name := range given.ImagePullSecrets {
		secrets = append(secrets, fields{"name": name})
	}
	if len(secrets) > 0 {
		spec["imagePullSecrets"] = secrets
	}
	return spec
}

func (given inputs) nodeSelector() map[string]string {
	selector := map[string]string{}
	if architecture := publishedArchitecture(given.Image); architecture != "" {
		selector[corev1.LabelArchStable] = architecture
	}
	maps.Copy(selector, given.NodeSelector)
	return selector
}
