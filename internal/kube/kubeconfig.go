package kube

import (
	"cmp"
	"net/http"
	"strings"

	"k8s.io/client-go/pkg/apis/clientauthentication"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

// Kubeconfig returns a file that leads to a node's cluster and to no other, and needs
// no other file but for a token's. Its one context has the node's name.
func Kubeconfig(req *nodes.Request, namespace string) ([]byte, error) {
	s, err := parseSpec(req.Inputs.Data[Field], nodes.Path{Field})
	if err != nil {
		return nil, err
	}
	config, err := s.config(req.Dir)
	if err != nil {
		return nil, nodes.Refuse(nodes.Path{Field}, "%v", err)
	}
	cluster := &clientcmdapi.Cluster{
		Server: config.Host, CertificateAuthorityData: config.CAData,
		InsecureSkipTLSVerify: config.Insecure, TLSServerName: config.ServerName,
	}
	if config.Proxy != nil {
		// A kubeconfig's proxy is the same for every request.
		if proxy, err := config.Proxy(&http.Request{}); err == nil && proxy != nil {
			cluster.ProxyURL = proxy.String()
		}
	}
	user := &clientcmdapi.AuthInfo{
		Token: config.BearerToken, TokenFile: config.BearerTokenFile, Username: config.Username, Password: config.Password,
		ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Exec: config.ExecProvider.DeepCopy(),
		Impersonate: config.Impersonate.UserName, ImpersonateUID: config.Impersonate.UID,
		ImpersonateGroups: config.Impersonate.Groups, ImpersonateUserExtra: config.Impersonate.Extra,
	}
	if plugin := user.Exec; plugin != nil {
		if strings.Contains(plugin.Command, "/") {
			plugin.Command = localfs.Resolve(req.Dir, plugin.Command)
		}
		plugin.APIVersion = cmp.Or(plugin.APIVersion, clientauthentication.GroupName+"/v1beta1")
		plugin.InteractiveMode = cmp.Or(plugin.InteractiveMode, clientcmdapi.IfAvailableExecInteractiveMode)
	}
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: req.Node,
		Clusters:       map[string]*clientcmdapi.Cluster{req.Node: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{req.Node: user},
		Contexts:       map[string]*clientcmdapi.Context{req.Node: {Cluster: req.Node, AuthInfo: req.Node, Namespace: namespace}},
	})
}
