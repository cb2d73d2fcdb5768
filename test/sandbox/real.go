package sandbox

import (
	"os"

	corev1 "k8s.io/api/core/v1"
)

// A Machine describes a real node beside the control plane. The API server then
// listens on every address, so the caller must be in a network namespace of its
// own. Package machine provides both.
type Machine struct {
	// Address is where pods reach the API server.
	Address string
	// ServiceRange is the CIDR of Services' addresses.
	ServiceRange string
}

func (m *Machine) apiServerFlags() []string {
	return []string{"--bind-address=0.0.0.0", "--advertise-address=" + m.Address, "--service-cluster-ip-range=" + m.ServiceRange}
}

// Credentials are the paths of the files with which a Machine's programs join.
type Credentials struct {
	// Kubeconfig is an administrator's, whose requests are not audited.
	Kubeconfig string
	// CA signed the API server's client certificate.
	CA string
	// Cert and Key serve for the cluster's DNSNames.
	Cert, Key string
}

// Credentials returns what a Machine's programs need.
func (c *Cluster) Credentials() Credentials {
	return Credentials{
		Kubeconfig: c.path("system.kubeconfig"),
		CA:         c.path("ca.crt"),
		Cert:       c.path("server.crt"),
		Key:        c.path("server.key"),
	}
}

// giveDirectory puts a new directory behind a volume. Like a cloud's disk, it
// belongs to root until a pod's fsGroup applies, which hostPath would ignore.
func (c *Cluster) giveDirectory(volume *corev1.PersistentVolume) error {
	dir := c.path("volumes", volume.Name)
	volume.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: dir}}
	volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpExists}},
		}},
	}}
	return os.MkdirAll(dir, 0o755)
}
