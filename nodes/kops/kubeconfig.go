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

// A kubeconfig is the file through which a node's cluster is reached.
type kubeconfig struct{ *node }

func (n *node) kubeconfig() kubeconfig { return kubeconfig{n} }

// dir is named after the cluster, so that one being replaced and its
// successor can both be reached.
func (k kubeconfig) dir() string { return filepath.Join(k.req.WorkDir, "access", k.in.Name) }

func (k kubeconfig) path() string { return filepath.Join(k.dir(), "kubeconfig") }

// write writes a kubeconfig whose user is kops's own credential
// plugin, and returns a digest of the cluster's CA.
func (k kubeconfig) write(ctx context.Context) (ca string, err error) {
	// --admin picks the port that takes certificates; --auth-plugin drops the one issued.
	const exported = "exported-kubeconfig"
	flags := k.apiFlags("--kubeconfig="+exported, "--admin=1m", "--auth-plugin")
	if _, err := k.store().run(ctx, "export kubeconfig", flags...); err != nil {
		return "", err
	}
	config, err := clientcmd.LoadFromFile(filepath.Join(k.scratch, exported))
	if err == nil && (config.Clusters[k.in.Name] == nil || config.Contexts[k.in.Name] == nil) {
		err = errors.New("it lacks the cluster")
	}
	if err != nil {
		return "", unrecognised("export kubeconfig", err)
	}
	ca = data.Digest(config.Clusters[k.in.Name].CertificateAuthorityData)
	plugin, err := k.credentialPlugin(ca)
	if err != nil {
		return "", err
	}
	config.AuthInfos = map[string]*clientapi.AuthInfo{k.in.Name: {Exec: plugin}}
	config.Contexts[k.in.Name].AuthInfo, config.CurrentContext = k.in.Name, k.in.Name
	content, err := clientcmd.Write(*config)
	if err != nil {
		return "", err
	}
	return ca, localfs.Replace(k.path(), content)
}

func (k kubeconfig) credentialPlugin(ca string) (*clientapi.ExecConfig, error) {
	env := k.store().settings()
	home := filepath.Join(k.dir(), "home-"+data.Digest([]string{ca, k.in.CredentialLifetime})[:12])
	if err := linkHome(cmp.Or(env["HOME"], os.Getenv("HOME")), home); err != nil {
		return nil, err
	}
	env["HOME"] = home
	plugin := &clientapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1beta1",
		Command:    k.program,
		Args: []string{
			"helpers", "kubectl-auth", "--cluster=" + k.in.Name, "--lifetime=" + k.in.CredentialLifetime,
		},
		InteractiveMode: clientapi.NeverExecInteractiveMode,
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		plugin.Env = append(plugin.Env, clientapi.ExecEnvVar{Name: name, Value: env[name]})
	}
	return plugin, nil
}

// linkHome makes a home directory that links to the settings in the user's,
// where clouds keep their credentials, but has a .kube of its own. The plugin
// caches its certificate there by the cluster's name alone, and would go on
// offering it to a cluster that was rebuilt with another CA.
func linkHome(from, to string) error {
	if err := os.MkdirAll(filepath.Join(to, ".kube", "cache", "kops-authentication"), 0o700); err != nil {
		return err
	}
	entries, _ := os.ReadDir(from) // A user may have no home.
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, ".") && name != "Library" || name == ".cache" {
			continue
		}
		err := os.Symlink(filepath.Join(from, name), filepath.Join(to, name))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// client connects through the file that write left. It leaves the credential
// plugin to package kube, because client-go's own runner cannot be interrupted and
// lets the plugin write to our stderr unmasked.
func (k kubeconfig) client() (kubernetes.Interface, error) {
	connection, err := k.pool.ConnectTo(k.req, k.connection(), nil)
	if err != nil {
		// A file of ours that cannot be read is no reason to refuse the user's run.
		return nil, errors.New(err.Error())
	}
	return connection.Typed, nil
}

// server returns the API's URL from the file that write left, or "" if there is none.
func (k kubeconfig) server() string {
	if config, err := clientcmd.LoadFromFile(k.path()); err == nil && config.Clusters[k.in.Name] != nil {
		return config.Clusters[k.in.Name].Server
	}
	return ""
}

// connection is the value of the output cluster.
func (k kubeconfig) connection() object { return object{"kubeconfig": k.path(), "context": k.in.Name} }
