package kops

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

// accessDir is named after the cluster, so that one being replaced and its
// successor can both be reached.
func (s *session) accessDir() string { return filepath.Join(s.req.WorkDir, "access", s.in.Name) }

func (s *session) kubeconfigPath() string { return filepath.Join(s.accessDir(), "kubeconfig") }

// writeKubeconfig writes a kubeconfig whose user is kops's own credential
// plugin, and returns a digest of the cluster's CA.
func (s *session) writeKubeconfig(ctx context.Context) (authority string, err error) {
	// --admin picks the port that takes certificates; --auth-plugin drops the one issued.
	const exported = "exported-kubeconfig"
	if _, err := s.real().run(ctx, "export kubeconfig", s.apiFlags("--kubeconfig="+exported, "--admin=1m", "--auth-plugin")...); err != nil {
		return "", err
	}
	config, err := clientcmd.LoadFromFile(filepath.Join(s.scratch, exported))
	if err == nil && (config.Clusters[s.in.Name] == nil || config.Contexts[s.in.Name] == nil) {
		err = errors.New("it lacks the cluster")
	}
	if err != nil {
		return "", unrecognised("export kubeconfig", err)
	}
	authority = data.Digest(config.Clusters[s.in.Name].CertificateAuthorityData)
	plugin, err := s.credentialPlugin(authority)
	if err != nil {
		return "", err
	}
	config.AuthInfos = map[string]*clientapi.AuthInfo{s.in.Name: {Exec: plugin}}
	config.Contexts[s.in.Name].AuthInfo, config.CurrentContext = s.in.Name, s.in.Name
	content, err := clientcmd.Write(*config)
	if err != nil {
		return "", err
	}
	return authority, localfs.Replace(s.kubeconfigPath(), content)
}

func (s *session) credentialPlugin(authority string) (*clientapi.ExecConfig, error) {
	env := s.real().settings()
	home := filepath.Join(s.accessDir(), "home-"+data.Digest([]string{authority, s.in.CredentialLifetime})[:12])
	if err := borrowHome(cmp.Or(env["HOME"], os.Getenv("HOME")), home); err != nil {
		return nil, err
	}
	env["HOME"] = home
	plugin := &clientapi.ExecConfig{
		APIVersion:      "client.authentication.k8s.io/v1beta1",
		Command:         s.program,
		Args:            []string{"helpers", "kubectl-auth", "--cluster=" + s.in.Name, "--lifetime=" + s.in.CredentialLifetime},
		InteractiveMode: clientapi.NeverExecInteractiveMode,
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		plugin.Env = append(plugin.Env, clientapi.ExecEnvVar{Name: name, Value: env[name]})
	}
	return plugin, nil
}

// borrowHome makes a home directory that links to the settings in the user's,
// where clouds keep their credentials, but has a .kube of its own. The plugin
// caches its certificate there by the cluster's name alone, and would go on
// offering it to a cluster that was rebuilt with another CA.
func borrowHome(from, to string) error {
	if err := os.MkdirAll(filepath.Join(to, ".kube", "cache", "kops-authentication"), 0o700); err != nil {
		return err
	}
	entries, _ := os.ReadDir(from) // A user may have no home.
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, ".") && name != "Library" || name == ".cache" {
			continue
		}
		if err := os.Symlink(filepath.Join(from, name), filepath.Join(to, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// kubernetes connects through the kubeconfig that writeKubeconfig left.
func (s *session) kubernetes() (kubernetes.Interface, error) {
	content, err := os.ReadFile(s.kubeconfigPath())
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(content)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}
