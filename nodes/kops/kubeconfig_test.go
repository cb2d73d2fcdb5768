package kops

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

// withPlugin returns a cluster whose credential plugin is a shell script, since
// kops's own cannot be made to hang.
func withPlugin(t *testing.T, script string) cluster {
	t.Helper()
	server := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	n, err := decode(&nodes.Request{Dir: t.TempDir(), WorkDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	const name = "a.k8s.local"
	n.in.Name = name
	err = clientcmd.WriteToFile(clientapi.Config{
		CurrentContext: name,
		Clusters:       map[string]*clientapi.Cluster{name: {Server: server.URL}},
		Contexts:       map[string]*clientapi.Context{name: {Cluster: name, AuthInfo: name}},
		AuthInfos: map[string]*clientapi.AuthInfo{name: {Exec: &clientapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1beta1", InteractiveMode: clientapi.NeverExecInteractiveMode,
			Command: "/bin/sh", Args: []string{"-c", script},
		}}},
	}, n.kubeconfig().path())
	if err != nil {
		t.Fatal(err)
	}
	return n.cluster()
}

func TestWhatThePluginSaysGoesIntoTheErrorToBeMasked(t *testing.T) {
	_, err := withPlugin(t, "echo no access to the store >&2; exit 1").controlPlaneVersions(t.Context())
	if err == nil || !strings.Contains(err.Error(), "no access to the store") {
		t.Errorf("got %v", err)
	}
}

func TestAPluginThatHangsIsInterrupted(t *testing.T) {
	marks := t.TempDir()
	script := fmt.Sprintf("cd '%s'; touch begun; for i in $(seq 200); do sleep 0.1; done; touch ended", marks)
	c := withPlugin(t, script)
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		for !localfs.Exists(filepath.Join(marks, "begun")) && await.Sleep(ctx, 10*time.Millisecond) {
		}
		interrupt()
	}()
	_, err := c.controlPlaneVersions(ctx)
	if ended := localfs.Exists(filepath.Join(marks, "ended")); err == nil || ended {
		t.Errorf("got %v; the plugin ran to its end: %v", err, ended)
	}
}
