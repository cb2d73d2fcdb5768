package kube

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

// Field is the input that names a node's cluster.
const Field = "cluster"

const forms = "give another node's outputs.cluster, {kubeconfig: PATH}, {context: NAME}, " +
	"{current: true}, or {host, caCertificate} with a credential"

// spec is a value of #Cluster.
type spec struct {
	Kubeconfig        string `json:"kubeconfig"`
	Context           string `json:"context"`
	Current           bool   `json:"current"`
	Host              string `json:"host"`
	CACertificate     string `json:"caCertificate"`
	Token             string `json:"token"`
	ClientCertificate string `json:"clientCertificate"`
	ClientKey         string `json:"clientKey"`
	Exec              *struct {
		Command    string            `json:"command"`
		Args       []string          `json:"args"`
		Env        map[string]string `json:"env"`
		APIVersion string            `json:"apiVersion"`
	} `json:"exec"`
}

// Validate checks a node's cluster offline. It accepts one that is not known
// yet, and reads no kubeconfig, which an upstream node may still have to write.
func Validate(req *nodes.Request) error { return ValidateAt(req.Inputs, nodes.Path{Field}) }

// ValidateAt is Validate for the value of #Cluster at a path.
func ValidateAt(inputs nodes.Values, at nodes.Path) error {
	if err := RefuseSecretArguments(inputs, at); err != nil || !inputs.IsKnown(at...) {
		return err
	}
	value, _ := inputs.Get(at...)
	_, err := parseSpec(value, at)
	return err
}

// RefuseSecretArguments refuses the value of #Cluster at a path if a secret would
// be on its credential plugin's command line, which any local process can read.
func RefuseSecretArguments(values nodes.Values, cluster nodes.Path) error {
	for _, field := range []string{"command", "args"} {
		path := data.Below(cluster, "exec", field)
		_, given := values.Get(path...)
		if given && values.IsSecret(path...) || slices.ContainsFunc(values.Secret, path.Covers) {
			return nodes.Refuse(path, "cluster.exec.%s holds a secret, which would show in the process list; "+
				"pass it in `cluster.exec.env`", field)
		}
	}
	return nil
}

func parseSpec(value any, at nodes.Path) (spec, error) {
	var s spec
	fields, _ := value.(map[string]any)
	if len(fields) == 0 {
		return s, nodes.Refuse(at, "cluster is empty: %s", forms)
	}
	if err := (nodes.Values{Data: fields}).Decode(&s); err != nil {
		return s, nodes.Refuse(at, "cluster is malformed: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if text, ok := fields[name].(string); ok && strings.TrimSpace(text) == "" {
			return s, nodes.Refuse(data.Below(at, name), "cluster.%s is empty: give it a value or leave it out", name)
		}
	}
	byFile := s.Kubeconfig != "" || s.Context != ""
	direct := s.Host+s.CACertificate+s.Token+s.ClientCertificate+s.ClientKey != "" || s.Exec != nil
	switch count(byFile, s.Current, direct) {
	case 0:
		return s, nodes.Refuse(at, "cluster names no cluster: %s", forms)
	case 1:
	default:
		return s, nodes.Refuse(at, "cluster is ambiguous, as it mixes forms: %s", forms)
	}
	if direct {
		return s, s.normalizeDirect(at)
	}
	return s, nil
}

// normalizeDirect checks the form with a host, and turns base64 into PEM.
func (s *spec) normalizeDirect(at nodes.Path) error {
	switch {
	case s.Host == "":
		return nodes.Refuse(at, "cluster has credentials but no host")
	case (s.ClientCertificate == "") != (s.ClientKey == ""):
		return nodes.Refuse(at, "cluster needs clientCertificate and clientKey together")
	case count(s.Token != "", s.ClientKey != "", s.Exec != nil) != 1:
		return nodes.Refuse(at, "cluster needs exactly one credential: token, clientCertificate with clientKey, or exec")
	case s.Exec != nil && s.Exec.Command == "":
		return nodes.Refuse(data.Below(at, "exec"), "cluster.exec.command is empty")
	}
	if !strings.Contains(s.Host, "://") {
		s.Host = "https://" + s.Host
	}
	s.Token = strings.TrimSpace(s.Token)
	for _, field := range []struct {
		name string
		text *string
	}{{"caCertificate", &s.CACertificate}, {"clientCertificate", &s.ClientCertificate}, {"clientKey", &s.ClientKey}} {
		if *field.text == "" {
			continue
		}
		decoded, ok := DecodePEM(*field.text)
		if !ok {
			return nodes.Refuse(data.Below(at, field.name), "cluster.%s is neither PEM nor base64 of PEM", field.name)
		}
		*field.text = string(decoded)
	}
	return nil
}

// DecodePEM returns the PEM in a text that is either PEM or base64 of PEM.
func DecodePEM(text string) ([]byte, bool) {
	content := []byte(text)
	if decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text)); err == nil {
		content = decoded
	}
	block, _ := pem.Decode(content)
	return content, block != nil
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}

// config resolves the spec, reading whatever files it names.
func (s spec) config(dir string) (*rest.Config, error) {
	if s.Host == "" {
		return s.fromKubeconfig(dir)
	}
	config := &rest.Config{Host: s.Host, BearerToken: s.Token, TLSClientConfig: rest.TLSClientConfig{
		CAData: []byte(s.CACertificate), CertData: []byte(s.ClientCertificate), KeyData: []byte(s.ClientKey),
	}}
	if s.Exec != nil {
		config.ExecProvider = &clientcmdapi.ExecConfig{Command: s.Exec.Command, Args: s.Exec.Args, APIVersion: s.Exec.APIVersion}
		for _, name := range slices.Sorted(maps.Keys(s.Exec.Env)) {
			config.ExecProvider.Env = append(config.ExecProvider.Env, clientcmdapi.ExecEnvVar{Name: name, Value: s.Exec.Env[name]})
		}
	}
	return config, nil
}

// fromKubeconfig avoids clientcmd's default loader, which migrates old files
// and falls back to localhost or to the cluster that the process runs in.
func (s spec) fromKubeconfig(dir string) (*rest.Config, error) {
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: ambientKubeconfigs()}
	source := "the kubeconfig (" + strings.Join(rules.Precedence, ", ") + ")"
	if s.Kubeconfig != "" {
		rules.ExplicitPath = localfs.ResolveHome(dir, s.Kubeconfig)
		source = "kubeconfig " + s.Kubeconfig
	}
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", source, err)
	}
	name := s.Context
	if name == "" {
		name = file.CurrentContext
	}
	context := file.Contexts[name]
	switch {
	case name == "":
		return nil, fmt.Errorf("%s has no current context: name one with cluster.context", source)
	case context == nil:
		return nil, fmt.Errorf("%s has no context %q; it has %q", source, name, slices.Sorted(maps.Keys(file.Contexts)))
	case file.Clusters[context.Cluster] == nil || file.Clusters[context.Cluster].Server == "":
		return nil, fmt.Errorf("context %q of %s has no server", name, source)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err == nil {
		err = rest.LoadTLSFiles(config)
	}
	if err != nil {
		return nil, fmt.Errorf("context %q of %s: %w", name, source, err)
	}
	if config.AuthProvider != nil {
		return nil, fmt.Errorf("context %q of %s uses an auth-provider, which would have to rewrite the file: use an exec plugin", name, source)
	}
	return config, nil
}

func ambientKubeconfigs() []string {
	if list := os.Getenv(clientcmd.RecommendedConfigPathEnvVar); list != "" {
		return filepath.SplitList(list)
	}
	return []string{localfs.ResolveHome("", "~/.kube/config")}
}

// WithClusterOutput returns outputs with the node's cluster passed through as
// the output "cluster", its credentials marked secret and volatile.
func WithClusterOutput(outputs nodes.Values, req *nodes.Request) nodes.Values {
	root := nodes.Path{Field}
	outputs.Data = data.With(outputs.Data, root, req.Inputs.Data[Field])
	outputs.Secret, outputs.Volatile = slices.Clone(outputs.Secret), slices.Clone(outputs.Volatile)
	for _, name := range []string{"clientCertificate", "clientKey", "exec", "kubeconfig", "token"} {
		if _, ok := req.Inputs.Get(Field, name); !ok {
			continue
		}
		outputs.Volatile = append(outputs.Volatile, data.Below(root, name))
		if name == "token" || name == "clientKey" {
			outputs.Secret = append(outputs.Secret, data.Below(root, name))
		}
	}
	for _, path := range req.Inputs.Secret {
		if root.Covers(path) && !slices.ContainsFunc(outputs.Secret, func(p nodes.Path) bool { return p.Covers(path) }) {
			outputs.Secret = append(outputs.Secret, path)
		}
	}
	return outputs
}
