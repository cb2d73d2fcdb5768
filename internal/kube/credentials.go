package kube

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/pkg/apis/clientauthentication"
	authv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	dialTimeout   = 10 * time.Second
	pluginTimeout = time.Minute
)

// A credentialError is a failure to obtain credentials. Retrying rarely helps.
type credentialError struct{ error }

// renewingTransport authenticates requests, and loads its credentials again
// when they expire or the server rejects them.
type renewingTransport struct {
	host, dir string
	load      func() (*rest.Config, error)
	conceal   func(...string)

	mu      sync.Mutex
	current *login
}

// A login is a transport with one set of credentials.
type login struct {
	transport http.RoundTripper
	config    *rest.Config
	expires   time.Time
}

// Login returns the present credentials, for a client that makes its own connection.
func (c *Cluster) Login(ctx context.Context) (*rest.Config, error) {
	current, err := c.transport.login(ctx, nil)
	if err != nil {
		return nil, err
	}
	return rest.CopyConfig(current.config), nil
}

func (t *renewingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	first, err := t.login(request.Context(), nil)
	if err != nil {
		return nil, err
	}
	response, err := first.transport.RoundTrip(request)
	replayable := request.Body == nil || request.Body == http.NoBody || request.GetBody != nil
	if err != nil || response.StatusCode != http.StatusUnauthorized || !replayable {
		return response, err
	}
	_ = response.Body.Close() // Nothing was read, so nothing can be lost.
	second, err := t.login(request.Context(), first)
	if err != nil {
		return nil, err
	}
	again := request.Clone(request.Context())
	if request.GetBody != nil {
		if again.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return second.transport.RoundTrip(again)
}

// login returns the present login, unless it has expired or is the rejected one.
func (t *renewingTransport) login(ctx context.Context, rejected *login) (*login, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.current
	if old != nil && old != rejected && (old.expires.IsZero() || time.Now().Before(old.expires)) {
		return old, nil
	}
	fresh, err := t.newLogin(ctx)
	if err != nil {
		return nil, credentialError{err}
	}
	if old != nil {
		utilnet.CloseIdleConnectionsFor(old.transport)
	}
	t.current = fresh
	return fresh, nil
}

func (t *renewingTransport) newLogin(ctx context.Context) (*login, error) {
	config, err := t.load()
	if err != nil {
		return nil, err
	}
	if config.Host != t.host {
		return nil, fmt.Errorf("the kubeconfig changed during the run, and now leads to %s", config.Host)
	}
	var fresh login
	if config.ExecProvider != nil {
		status, err := runPlugin(ctx, config, t.dir)
		if err != nil {
			return nil, fmt.Errorf("credential plugin %s: %w", config.ExecProvider.Command, err)
		}
		config.ExecProvider, config.BearerToken = nil, status.Token
		if status.ClientKeyData != "" {
			config.CertData, config.KeyData = []byte(status.ClientCertificateData), []byte(status.ClientKeyData)
			config.CertFile, config.KeyFile = "", ""
		}
		if status.ExpirationTimestamp != nil {
			fresh.expires = status.ExpirationTimestamp.Time
		}
	}
	for _, secret := range []string{config.BearerToken, config.Password, string(config.KeyData), base64.StdEncoding.EncodeToString(config.KeyData)} {
		if secret != "" && t.conceal != nil {
			t.conceal(secret)
		}
	}
	config.Dial = (&net.Dialer{Timeout: dialTimeout, KeepAlive: 30 * time.Second}).DialContext
	fresh.config = config
	fresh.transport, err = rest.TransportFor(config)
	return &fresh, err
}

func (t *renewingTransport) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil {
		utilnet.CloseIdleConnectionsFor(t.current.transport)
	}
}

// runPlugin obtains a credential. client-go's own runner cannot be interrupted,
// and lets the plugin write to our stderr, past the masking of secrets.
func runPlugin(ctx context.Context, config *rest.Config, dir string) (*authv1.ExecCredentialStatus, error) {
	plugin := config.ExecProvider
	if plugin.InteractiveMode == clientcmdapi.AlwaysExecInteractiveMode {
		return nil, errors.New("it needs a terminal: log in first, and set its interactiveMode to IfAvailable")
	}
	question, err := pluginQuestion(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, pluginTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, plugin.Command, plugin.Args...)
	command.Dir, command.WaitDelay = dir, time.Second
	command.Env = append(os.Environ(), "KUBERNETES_EXEC_INFO="+string(question))
	for _, variable := range plugin.Env {
		command.Env = append(command.Env, variable.Name+"="+variable.Value)
	}
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		return nil, errors.New(strings.TrimSpace(fmt.Sprintf("%v\n%s%s", err, &stderr, plugin.InstallHint)))
	}
	var answer authv1.ExecCredential
	if json.Unmarshal(stdout, &answer) != nil || answer.Status == nil || answer.Status.Token+answer.Status.ClientKeyData == "" {
		return nil, errors.New("it printed no ExecCredential with a token or a client key")
	}
	return answer.Status, nil
}

// pluginQuestion uses the v1 types for v1beta1 as well: their JSON is the same.
func pluginQuestion(config *rest.Config) ([]byte, error) {
	var question authv1.ExecCredential
	question.Kind, question.APIVersion = "ExecCredential", config.ExecProvider.APIVersion
	if question.APIVersion == "" {
		question.APIVersion = clientauthentication.GroupName + "/v1beta1"
	}
	if config.ExecProvider.ProvideClusterInfo {
		cluster, err := rest.ConfigToExecCluster(config)
		if err != nil {
			return nil, err
		}
		question.Spec.Cluster = &authv1.Cluster{}
		if err := authv1.Convert_clientauthentication_Cluster_To_v1_Cluster(cluster, question.Spec.Cluster, nil); err != nil {
			return nil, err
		}
	}
	return json.Marshal(question)
}
